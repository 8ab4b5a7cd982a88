// Lets the kernels take planes of one channel as the channels of wide pixels, which fill vectors.
#pragma once

#include "cc/core/cpu/tiling/tiling.h"

namespace tf_dynpool {

// Moves some planes of each example to the channels of `pixels`, or back.
struct Transposition {
  static constexpr Path kPath = Path::kTranspose;
  // The pixels in one row of a tile.
  static constexpr int64_t kBlock = kMaxVectorBytes;

  void Carve(const TileSize&, Carver&) {}

  Status Run(Host& host) const {
    Images blocks = pixels;
    blocks.height = CeilDiv(pixels.height * pixels.width, kBlock);
    blocks.width = 1;
    blocks.channels *= kBlock;
    Layout layout(pixels, blocks);
    layout.needs_whole_pixels = true;
    layout.instruction_set = WidestFor(layout.traffic);
    return RunTiles(*this, layout, host);
  }

  // `planar` starts at the first of those planes. Neither has padding within an image.
  Images planar, pixels;
  int64_t planes_per_example;
  bool gives_pixels;
};

inline bool AreDensePlanes(const Images& images) {
  return images.channels == 1 && images.row_stride == images.width && images.Bytes() > 0;
}

// Calls `body(images, host)` for each group of the `planes` of an example, with a channels-last
// copy of them. A group has `group` planes, and the last has the rest too.
template <typename Body>
Status WithChannelsLast(const Flow<Images>& planar, bool reads_input, int64_t planes, int64_t group,
                        Host& host, Body body) {
  const int64_t groups = std::max<int64_t>(planes / group, 1);
  const int64_t traffic = planar.values.Bytes() + planar.result.Bytes();
  return RunParts(groups, traffic, host, [&](int64_t index, Host& share) {
    const Range own = {index * group, index + 1 < groups ? (index + 1) * group : planes};
    Flow<Images> wide = planar.Map([&](Images images) {
      images.count /= planes;
      images.channels = own.size();
      return images;
    });
    const auto move = [&](const Images& given, const Images& pixels, bool gives_pixels) {
      return Transposition{given.Slice(own), pixels, planes, gives_pixels}.Run(share);
    };
    Scratch input_scratch(share), value_scratch(share), result_scratch(share);
    if (reads_input) {
      DYNPOOL_RETURN_IF_ERROR(wide.input.MoveTo(input_scratch, wide.input.dtype));
      DYNPOOL_RETURN_IF_ERROR(move(planar.input, wide.input, true));
    }
    DYNPOOL_RETURN_IF_ERROR(wide.values.MoveTo(value_scratch, wide.values.dtype));
    DYNPOOL_RETURN_IF_ERROR(move(planar.values, wide.values, true));
    DYNPOOL_RETURN_IF_ERROR(wide.result.MoveTo(result_scratch, wide.result.dtype));
    DYNPOOL_RETURN_IF_ERROR(body(wide, share));
    return move(planar.result, wide.result, false);
  });
}

// Rows of more pixels than this fill vectors well enough as they are.
inline int64_t WidestSmallPlane(DType dtype) { return SizeOf(dtype) == 8 ? 12 : 20; }

// For an op that treats all planes alike: how many make a group, or 0 if they should stay. The
// channels decide the order of some sums, so only the geometry may decide this.
inline int64_t GroupOfSmallPlanes(const Flow<Images>& planar, int64_t widest) {
  const auto& [input, values, result] = planar;
  const int64_t pixels = std::max(values.height * values.width, result.height * result.width);
  const bool suits = Allows(Path::kTranspose) && result.count >= kChannelGroup && pixels <= 4096 &&
                     std::max(values.width, result.width) <= widest && AreDensePlanes(input) &&
                     AreDensePlanes(values) && AreDensePlanes(result);
  // A group fills whole vectors, and stays in the cache.
  const int64_t lanes = std::max(kMaxVectorBytes / SizeOf(values.dtype), kChannelGroup);
  return suits ? Min<int64_t>(RoundUp(32768 / pixels, lanes), 512) : 0;
}

}  // namespace tf_dynpool
