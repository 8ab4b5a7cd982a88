// The paths of the warps. Each takes the output's pixels in blocks, in the order of memory. It
// first tabulates the taps of a block, a vector of pixels at a time, and then follows them.
#pragma once

#include "cc/core/cpu/tiling/tiling.h"
#include "cc/core/geometry/warp_geometry.h"
#include "cc/core/geometry/warp_sampler.h"

namespace tf_dynpool {

// The pixels in a block are a multiple of this.
inline constexpr int64_t kWarpLanes = kMaxVectorBytes / sizeof(float);
// The most channels of a pixel that is read in cells.
inline constexpr int kMostNarrowChannels = 4;

struct WarpPlan {
  int64_t Pixels() const { return size[0] * size[1] * size[2]; }
  // A cell is the 2 x 2 pixels around a position. Its two rows are read in words of eight bytes.
  bool HasCells() const {
    return rule.IsPlain() && positions.dtype == DType::kFloat32 && Allows(Path::kWarpByCells) &&
           (images.dtype == DType::kFloat32 || images.dtype == DType::kUInt8) && channels >= 1 &&
           channels <= kMostNarrowChannels && images.steps[0] == channels && extents[0] >= 2 &&
           extents[1] >= 2 && images.steps[1] * SizeOf(images.dtype) >= 8;
  }
  int64_t Blocks() const { return CeilDiv(Pixels(), block); }

  // Room for `count` numbers of each pixel of a block, and for one more vector.
  Buffer TakeRows(Carver& carver, int64_t count, int64_t bytes) const {
    return carver.Take(count * block * bytes + kMaxVectorBytes);
  }
  void Carve(const TileSize&, Carver& carver) {
    const int64_t real = SizeOf(positions.dtype);
    coordinates = TakeRows(carver, rule.rank, real);
    offsets = TakeRows(carver, rule.Taps() + 2, sizeof(int32_t));
    weights = TakeRows(carver, 2 * rule.rank * rule.AxisTaps() + 1, real);
  }

  WarpRule rule;
  // One of them is the result, or is shaped like it.
  WarpBuffer images, samples;
  // The grid, or the matrices. All sums are taken in their type.
  WarpBuffer positions;
  // Of an image and of its samples, along x, y and z.
  int64_t extents[kMaxSpatialRank], size[kMaxSpatialRank];
  // An image has a plane for each channel if those come first, and else they lie side by side.
  int64_t batch, planes, channels;
  // The pixel that lies outside the images, for all planes, with room to read a vector beyond it.
  const void* fill;
  // The end of the images' memory.
  const void* end;
  int64_t block = kWarpLanes;
  Buffer coordinates = {}, offsets = {}, weights = {};
};

// For images of the positions' type. The lanes are the channels of one pixel, or else the pixels of
// one channel.
struct WarpByTaps : WarpPlan {
  static constexpr Path kPath = Path::kWarpByTaps;

  void Carve(const TileSize& size, Carver& carver) {
    WarpPlan::Carve(size, carver);
    addresses = TakeRows(carver, rule.Taps(), sizeof(void*));
    sums = TakeRows(carver, channels, SizeOf(positions.dtype));
  }

  Buffer addresses = {}, sums = {};
};

// For a plan that HasCells(). Each lane takes another pixel.
struct WarpByCells : WarpPlan {
  static constexpr Path kPath = Path::kWarpByCells;

  void Carve(const TileSize& size, Carver& carver) {
    WarpPlan::Carve(size, carver);
    sums = TakeRows(carver, channels, sizeof(float));
  }

  Buffer sums = {};
};

// Copies pixels as bytes. Its `fill` has the images' type, and `nothing` stands for NaN.
struct WarpNearest : WarpPlan {
  static constexpr Path kPath = Path::kWarpNearest;

  const void* nothing;
};

// Finds the elements of a plane that each block touches.
struct WarpReaches : WarpPlan {
  static constexpr Path kPath = Path::kWarpReaches;

  RangeOf<int32_t>* reaches;
};

// The transpose. A tile is a band of an image, which adds up its samples in their order. So no two
// threads add to the same element, and their number does not change a sum.
struct WarpTransposed : WarpPlan {
  static constexpr Path kPath = Path::kWarpTransposed;

  void Carve(const TileSize& size, Carver& carver) {
    WarpPlan::Carve(size, carver);
    products = TakeRows(carver, rule.Taps(), SizeOf(positions.dtype));
  }

  int64_t bands, pixels_of_plane;
  // Null if there is one band.
  const RangeOf<int32_t>* reaches;
  Buffer products = {};
};

// The gradient to each position. It takes the product of each tap's pixel with the sample's
// gradient, and blends those with the slopes of the weights.
struct WarpSlopes : WarpPlan {
  static constexpr Path kPath = Path::kWarpSlopes;

  void Carve(const TileSize& size, Carver& carver) {
    WarpPlan::Carve(size, carver);
    addresses = TakeRows(carver, rule.Taps(), sizeof(void*));
    dots = TakeRows(carver, rule.Taps(), SizeOf(positions.dtype));
    sums = TakeRows(carver, kMostNarrowChannels, SizeOf(positions.dtype));
  }

  WarpBuffer result;
  bool reads_cells;
  Buffer addresses = {}, dots = {}, sums = {};
};

}  // namespace tf_dynpool
