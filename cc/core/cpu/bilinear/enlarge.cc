#include "cc/core/cpu/bilinear/enlarge.h"

namespace tf_dynpool {
namespace {

constexpr int kElements = LineShuffles::kElements;

// Turns a vector's positions in a row of `length` into lanes. False if they lie too far apart.
bool FindLanes(int32_t* positions, int lanes, int64_t length, int32_t* start) {
  *start = static_cast<int32_t>(length - lanes);
  for (int i = 0; i < lanes; ++i) *start = std::min(*start, positions[i]);
  int32_t used_bits = 0;
  for (int i = 0; i < lanes; ++i) used_bits |= positions[i] -= *start;
  return used_bits < lanes;
}

bool Tabulate(const Lerp<float>* lerps, const Images& input, int lanes, int64_t length,
              LineShuffles* line) {
  const auto channels = static_cast<int32_t>(input.channels);
  const int64_t inputs = input.width * channels;
  for (int64_t next = 0; next < length; next += kElements, ++line) {
    const auto first = static_cast<int32_t>(std::min(next, length - kElements));
    int32_t col = first / channels, channel = first % channels;
    for (int i = 0; i < kElements; ++i) {
      line->low_lanes[i] = lerps[col].low * channels + channel;
      line->high_lanes[i] = lerps[col].high * channels + channel;
      line->weights[i] = lerps[col].weight;
      if (++channel == channels) channel = 0, ++col;
    }
    for (int i = 0; i < kElements / lanes; ++i) {
      if (!FindLanes(line->low_lanes + i * lanes, lanes, inputs, line->low_starts + i) ||
          !FindLanes(line->high_lanes + i * lanes, lanes, inputs, line->high_starts + i)) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

std::optional<Status> TryToEnlarge(const Lerp<float>* rows, const Lerp<float>* cols,
                                   const Images& input, const Images& result, Host& host) {
  Layout layout(input, result);
  const int64_t length = result.width * result.channels;
  const int lanes = VectorBytesOf(layout.instruction_set) / sizeof(float);
  // The baseline has no shuffle that takes its lanes from a register. The table of a long row
  // would leave the cache, and a few rows do not repay it.
  if (!Allows(Path::kEnlargeInBands) || layout.instruction_set == InstructionSet::kBaseline ||
      input.dtype != DType::kFloat32 || result.dtype != DType::kFloat32 ||
      input.channels >= lanes || input.width > result.width || input.height > 2 * result.height ||
      input.width * input.channels < lanes || length < kElements || length > 1 << 16 ||
      input.count * input.height < 16) {
    return {};
  }
  Scratch scratch(host);
  LineShuffles* table;
  DYNPOOL_RETURN_IF_ERROR(scratch.Borrow(CeilDiv(length, kElements), &table));
  if (!Tabulate(cols, input, lanes, length, table)) return {};
  // Each tile widens one row that its neighbour does too.
  layout.min_rows = CeilDiv(24 * result.height, input.height);
  layout.min_cols = result.width;
  layout.needs_whole_pixels = true;
  const EnlargePlan plan = {input, result, rows, table};
  return Allows(Path::kEnlargeByRows) && result.outgrows_cache
             ? RunTiles(EnlargeByRows{plan}, layout, host)
             : RunTiles(EnlargeInBands{plan}, layout, host);
}

}  // namespace tf_dynpool
