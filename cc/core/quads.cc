#include "cc/core/quads.h"

namespace tf_dynpool {
namespace {

// Turns four positions in a row of `length` into lanes. False if they lie too far apart.
bool FindLanes(int32_t* positions, int64_t length, int32_t* start) {
  *start = std::min(*std::min_element(positions, positions + 4), static_cast<int32_t>(length - 4));
  bool is_near = true;
  for (int i = 0; i < 4; ++i) is_near &= (positions[i] -= *start) < 4;
  return is_near;
}

}  // namespace

Status TabulateQuads(const Lerp<float>* lerps, const Images& input, const Images& result,
                     Scratch& scratch, const Quads** table) {
  const int64_t channels = input.channels, length = result.width * channels;
  // Short rows have no padding in a plane, long ones are cut, and a few do not repay the table.
  if (input.dtype != DType::kFloat32 || channels > 3 || input.width > result.width ||
      input.width < 4 || length < 4 * Quads::kElements || length > 1 << 16 ||
      input.count * input.height < 16) {
    return {};
  }
  Quads* all;
  const int64_t count = CeilDiv(length, Quads::kElements);
  DYNPOOL_RETURN_IF_ERROR(scratch.Borrow(count, &all));
  int64_t col = 0, channel = 0;
  for (Quads* quads = all; quads < all + count; ++quads) {
    for (int i = 0; i < Quads::kElements; ++i) {
      const Lerp<float> lerp = lerps[std::min(col, result.width - 1)];
      quads->low_lanes[i] = static_cast<int32_t>(lerp.low * channels + channel);
      quads->high_lanes[i] = static_cast<int32_t>(lerp.high * channels + channel);
      quads->weights[i] = lerp.weight;
      if (++channel == channels) channel = 0, ++col;
    }
    for (int i = 0; i < Quads::kCount; ++i) {
      if (!FindLanes(quads->low_lanes + 4 * i, input.width * channels, quads->low_starts + i) ||
          !FindLanes(quads->high_lanes + 4 * i, input.width * channels, quads->high_starts + i)) {
        return {};
      }
    }
  }
  *table = all;
  return {};
}

}  // namespace tf_dynpool
