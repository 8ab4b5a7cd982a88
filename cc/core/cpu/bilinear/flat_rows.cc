#include "cc/core/cpu/bilinear/flat_rows.h"

namespace tf_dynpool {
namespace {

constexpr int kElements = LineShuffles::kElements;

// The start of a run of `span` elements that lies in a row of `length`, and may hold `positions`.
int32_t StartOfRun(const int32_t* positions, int lanes, int span, int64_t length) {
  return Min(*std::min_element(positions, positions + lanes), static_cast<int32_t>(length - span));
}

// Makes `positions` count from `start`. False if they do not fit `span`, a power of two.
bool CountFrom(int32_t start, int span, int32_t* positions, int lanes) {
  int32_t used_bits = 0;
  for (int i = 0; i < lanes; ++i) used_bits |= positions[i] -= start;
  return used_bits < span;
}

bool FillLines(const Lerp<float>* lerps, const Images& input, int lanes, int64_t length,
               bool picks_from_both, LineShuffles* line) {
  const auto channels = static_cast<int32_t>(input.channels);
  const int64_t inputs = input.width * channels;
  const int span = picks_from_both ? 2 * lanes : lanes;
  if (inputs < span) return false;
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
      int32_t *const low = line->low_lanes + i * lanes, *const high = line->high_lanes + i * lanes;
      const int32_t left = StartOfRun(low, lanes, span, inputs),
                    right = picks_from_both ? left : StartOfRun(high, lanes, span, inputs);
      line->low_starts[i] = left;
      line->high_starts[i] = right + (picks_from_both ? lanes : 0);
      if (!CountFrom(left, span, low, lanes) || !CountFrom(right, span, high, lanes)) return false;
    }
  }
  return true;
}

}  // namespace

Status TabulateFlatRows(const Lerp<float>* cols, const Images& input, const Layout& layout,
                        Scratch& scratch, FlatRows* table) {
  const Images& result = layout.result;
  const int64_t length = result.width * result.channels;
  const int lanes = VectorBytesOf(layout.instruction_set) / sizeof(float);
  // The baseline has no shuffle that takes its lanes from a register. The table of a long row
  // would leave the cache, and a few rows do not repay it.
  if (!Allows(Path::kLerpFlatRows) || layout.instruction_set == InstructionSet::kBaseline ||
      input.channels >= lanes || input.width > 2 * result.width || length < kElements ||
      length > 1 << 16 || input.count * std::min(input.height, 2 * result.height) < 16) {
    return {};
  }
  LineShuffles* lines;
  DYNPOOL_RETURN_IF_ERROR(scratch.Borrow(CeilDiv(length, kElements), &lines));
  for (const bool picks_from_both : {false, true}) {
    if (!FillLines(cols, input, lanes, length, picks_from_both, lines)) continue;
    *table = {lines, picks_from_both};
    break;
  }
  return {};
}

}  // namespace tf_dynpool
