// The paths that give a result for each window: its maximum, or something of its winner's.
#pragma once

#include "cc/core/cpu/max/engine.h"
#include "cc/core/cpu/max/windows.h"

namespace tf_dynpool {

// Down the columns first, which leaves fewer rows for the slower pass.
struct MaxByAxis : MaxPoolPlan {
  static constexpr Path kPath = Path::kMaxByAxis;

  void Carve(const TileSize& size, Carver& carver) {
    CarveFor(cols.MostInputs(size.cols), size, carver);
  }

  Buffer plane = {}, suffixes = {};

 protected:
  void CarveFor(int64_t input_cols, const TileSize& size, Carver& carver) {
    const TileSize between = {size.images, size.rows, input_cols, size.channels};
    plane = carver.TakePlane(between, lane_bytes);
    carver.TakeStrips(strips, size.channels, size.cols, input_cols);
    suffixes =
        TakeLine(carver, between, rows.slides * (rows.taps + 1), cols.slides * (cols.taps + 1));
  }
};

// The same, with the second pass of flat_max.h.
struct MaxOfFlatRows : MaxByAxis {
  static constexpr Path kPath = Path::kMaxOfFlatRows;

  // The columns that a row of the plane has after its padding, for vectors that reach past it.
  int64_t SpareCols() const {
    return cols.axis.stride * CeilDiv(kMaxVectorBytes / lane_bytes, input.channels);
  }
  void Carve(const TileSize& size, Carver& carver) {
    CarveFor(cols.SpanOf({0, size.cols}).size() + SpareCols(), size, carver);
  }
};

// Reads small windows directly.
struct MaxInOnePass : MaxPoolPlan {
  static constexpr Path kPath = Path::kMaxInOnePass;

  void Carve(const TileSize&, Carver&) {}
  bool MirrorsAsItLoads() const {
    return extreme == Extreme::kMinimum && input.dtype == DType::kFloat32;
  }

  bool has_flat_rows;
};

// Takes a value or a position from the winner of each window.
struct Gather : MaxPoolPlan {
  static constexpr Path kPath = Path::kGather;

  void Carve(const TileSize& size, Carver& carver);

  // Null for values.
  const IndexLayout* index_layout = nullptr;
  Buffer input_ranks = {}, suffixes = {}, positions = {};
  // Of the winner in each row of a window.
  Buffer ranks = {}, chosen = {};
};

}  // namespace tf_dynpool
