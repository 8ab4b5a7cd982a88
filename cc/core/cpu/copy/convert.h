// Copies images, and changes their element type on the way.
#pragma once

#include "cc/core/cpu/tiling/tiling.h"

namespace tf_dynpool {

struct ConvertJob {
  static constexpr Path kPath = Path::kConvert;

  void Carve(const TileSize& size, Carver& carver) { plane = carver.TakePlane(size, SizeOf(real)); }

  Images input, result;
  DType real;
  Buffer plane = {};
};

// Elements pass through the float type `real`, unless both types are the same. With
// float64, one 64-bit integer type becomes the other exactly. An integer result rounds to nearest
// even and saturates.
inline Status Convert(const Images& input, const Images& result, DType real, Host& host) {
  return RunTiles(ConvertJob{input, result, real}, Layout(input, result), host);
}

// The kernels that sum to a float64 result take no other type, so `images` may become a copy.
inline Status WidenFor(DType result, Scratch& scratch, Host& host, Images* images) {
  if (result != DType::kFloat64 || images->dtype == result) return {};
  const Images narrow = *images;
  DYNPOOL_RETURN_IF_ERROR(images->MoveTo(scratch, result));
  return Convert(narrow, *images, result, host);
}

}  // namespace tf_dynpool
