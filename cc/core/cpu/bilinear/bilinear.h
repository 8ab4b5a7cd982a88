// Plans a bilinear resize, which rounds as stock TensorFlow does.
#pragma once

#include "cc/core/cpu/bilinear/flat_rows.h"
#include "cc/core/cpu/tiling/sampled_axis.h"
#include "cc/core/cpu/tiling/tiling.h"

namespace tf_dynpool {

template <typename Real>
Range InputsOf(const Lerp<Real>* lerps, Range outputs) {
  return {lerps[outputs.begin].low, lerps[outputs.end - 1].high + int64_t{1}};
}

template <typename Real>
struct BilinearPlan {
  Images input, result;
  // One for each row and column of the result.
  const Lerp<Real>*rows, *cols;
  // `rows` counts only the input rows that are sampled, and this lists them.
  const int32_t* sampled_rows;
};

template <typename Real>
struct LerpByAxis : BilinearPlan<Real> {
  static constexpr Path kPath = Path::kLerpByAxis;

  void Carve(const TileSize& size, Carver& carver) {
    const auto most_inputs = [](const Lerp<Real>* lerps, int64_t extent, int64_t step) {
      return LongestReach(extent, step, [&](Range range) { return InputsOf(lerps, range); });
    };
    TileSize between = size;
    between.rows = most_inputs(this->rows, this->result.height, size.rows);
    plane = carver.TakePlane(between, sizeof(Real));
    carver.TakeStrips(strips, size.channels, size.cols,
                      most_inputs(this->cols, this->result.width, size.cols));
  }

  // Whether several rows share each look at the table.
  bool side_by_side = false;
  FlatRows flat = {};
  Strips strips = {};
  Buffer plane = {};
};

// One pass reads all four inputs of each element.
struct LerpCorners : BilinearPlan<float> {
  static constexpr Path kPath = Path::kLerpCorners;

  void Carve(const TileSize&, Carver&) {}

  // Whether each column lies midway between the next two, and pixels have one or two channels.
  bool halves_rows;
};

// Flat rows of float32 take both passes at once, so that the arithmetic hides behind the writing.
// Its tiles have whole rows.
struct LerpInBands {
  static constexpr Path kPath = Path::kLerpInBands;

  void Carve(const TileSize&, Carver& carver) {
    above = carver.Take(RoundUp(result.width * result.channels * sizeof(float), kMaxVectorBytes));
  }

  Images input, result;
  const Lerp<float>* rows;
  FlatRows flat;
  // The interpolated row before a band, and then its last.
  Buffer above = {};
};

Status ResizeBilinear(const Sampling& sampling, const Images& input, const Images& result,
                      Host& host);

}  // namespace tf_dynpool
