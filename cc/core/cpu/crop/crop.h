// The paths of the ops that make a crop of each box.
#pragma once

#include "cc/core/cpu/crop/box_tables.h"
#include "cc/core/cpu/tiling/tiling.h"

namespace tf_dynpool {

struct CropPlan {
  Images images, crops;
  // The Images that make one image or crop, which is the channels if those come first.
  int64_t planes;
  BoxTables tables;
};

// Each element of a crop reads all its taps, in one pass.
struct SumOfBoxes : CropPlan {
  static constexpr Path kPath = Path::kSumOfBoxes;

  void Carve(const TileSize& size, Carver& carver) {
    const DType real = RealOf(crops.dtype);
    if (crops.dtype != real)
      plane = carver.TakePlane({1, size.rows, size.cols, size.channels}, SizeOf(real));
  }

  bool takes_lerps;
  // For an element without taps.
  double fill;
  // The boxes in the order in which the tiles count them, or null for their own.
  const int64_t* order = nullptr;
  Buffer plane = {};
};

// A row of an image that went into a row of a crop. The tap's position is that of the latter.
struct RowUse {
  int32_t image_row;
  BoxTap tap;
};

// The transpose. A band of whole rows adds up its boxes in their order, so no two threads add to
// the same element.
struct AddBoxes : CropPlan {
  static constexpr Path kPath = Path::kAddBoxes;

  void Carve(const TileSize& size, Carver& carver) {
    const int64_t lane = SizeOf(RealOf(crops.dtype)), lanes = kMaxVectorBytes / lane;
    const int64_t pitch = std::min(RoundUp(images.channels, lanes), 2 * images.channels);
    sums = carver.Take(size.rows * images.width * pitch * lane);
    line_pitch = RoundUp(crops.width * crops.channels, lanes) + lanes;
    lines = carver.TakePlane({1, size.rows, 1, line_pitch}, lane);
    uses = carver.Take((size.rows + 2 * crops.height) * sizeof(RowUse));
  }

  // The boxes of an image run from its entry of `first_boxes` to the next, in `order`.
  const int64_t *order, *first_boxes;
  // The band, with each pixel padded to whole vectors.
  Buffer sums = {};
  // Of one box: its RowUses in the band, and their sum for each row of that.
  Buffer uses = {}, lines = {};
  int64_t line_pitch = 0;
};

// If `crops` is float64, so is `images`.
Status CropBoxes(const Call& call, const Images& images, const Images& crops, int64_t planes,
                 Host& host);

Status CropBoxesTransposed(const Call& call, const Images& crops, const Images& images,
                           int64_t planes, Host& host);

}  // namespace tf_dynpool
