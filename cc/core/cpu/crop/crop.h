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

// A row of a crop that a row of an image went into. The tap's position is that of the crop's row.
struct RowUse {
  int64_t box;
  BoxTap tap;
};

// The transpose. Each row of an image adds up its boxes in their order, so its tiles have whole
// rows, and no two threads add to the same element.
struct AddBoxes : CropPlan {
  static constexpr Path kPath = Path::kAddBoxes;

  void Carve(const TileSize&, Carver& carver) {
    const int64_t size = SizeOf(RealOf(crops.dtype));
    const int64_t pitch =
        std::min(RoundUp(images.channels, kMaxVectorBytes / size), 2 * images.channels);
    sums = carver.Take(images.width * pitch * size);
    line = carver.Take(crops.width * crops.channels * size + kMaxVectorBytes);
  }

  // Those of a row run from its entry of `first_uses` to the next.
  const RowUse* uses;
  const int64_t* first_uses;
  // A row of the image with each pixel padded to whole vectors, and what one box adds to it.
  Buffer sums = {}, line = {};
};

// If `crops` is float64, so is `images`.
Status CropBoxes(const Call& call, const Images& images, const Images& crops, int64_t planes,
                 Host& host);

Status CropBoxesTransposed(const Call& call, const Images& crops, const Images& images,
                           int64_t planes, Host& host);

}  // namespace tf_dynpool
