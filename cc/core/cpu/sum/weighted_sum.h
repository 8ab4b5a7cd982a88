// The weighted-sum engine on the CPU: tables of taps, and the plan of a call.
#pragma once

#include <cstdint>

#include "cc/core/cpu/tiling/tiling.h"

namespace tf_dynpool {

// One output is the sum of `count` inputs from `first`, times weights from `offset`.
struct Taps {
  int32_t first;
  int32_t count;
  int64_t offset;
  // Bounds on the inputs of this and all later outputs, and of this and all earlier ones.
  int32_t lowest = 0;
  int32_t end = 0;
  // If the table slides: from `first` to just past the last input.
  int32_t pivot = 0;
};

struct TapTable {
  Range InputsOf(Range outputs) const {
    const int64_t lowest = taps[outputs.begin].lowest;
    return {lowest, std::max<int64_t>(lowest, taps[outputs.end - 1].end)};
  }

  const Taps* taps;
  // Of the plan's type `real`.
  const void* weights;
  // The distances between the inputs of one output, and between their weights.
  int64_t step, weight_step;
  int64_t fewest_taps, most_taps;
  // How many outputs have another number of taps than the one before.
  int64_t changes;
  // Whether it is an average's, and suits sliding_sum.h. It then has divisors in place of weights.
  bool slides = false;
  // Whether each output is its own input.
  bool is_identity = false;
};

// A table in the making, and the memory that holds it.
class TapStorage {
 public:
  TapStorage(Host& host, DType real) : tap_scratch_(host), weight_scratch_(host), real_(real) {}

  // Call each once.
  Status BorrowTaps(int64_t outputs) { return tap_scratch_.Borrow(outputs_ = outputs, &taps_); }
  Status BorrowWeights(int64_t count) {
    return weight_scratch_.Borrow(count * SizeOf(real_), &weights_);
  }

  Taps& operator[](int64_t output) { return taps_[output]; }
  template <typename T>
  T* Weights() const {
    return reinterpret_cast<T*>(weights_);
  }
  double Weight(int64_t offset) const {
    return real_ == DType::kFloat64 ? Weights<double>()[offset] : Weights<float>()[offset];
  }
  void SetWeight(int64_t offset, double weight) {
    if (real_ == DType::kFloat64) {
      Weights<double>()[offset] = weight;
    } else {
      Weights<float>()[offset] = static_cast<float>(weight);
    }
  }

  // Fills in the bounds of the taps, on an axis of `inputs`.
  TapTable Finish(int64_t inputs, int64_t step = 1, int64_t weight_step = 1);

 private:
  Scratch tap_scratch_, weight_scratch_;
  DType real_;
  int64_t outputs_ = 0;
  Taps* taps_ = nullptr;
  char* weights_ = nullptr;
};

struct WeightedSumPlan {
  Images input, result;
  DType real;
  TapTable rows, cols;
};

struct SumByAxis : WeightedSumPlan {
  static constexpr Path kPath = Path::kSumByAxis;
  // Longer sums are split in halves, so that rounding errors do not pile up.
  static constexpr int64_t kLongestRun = 32;

  Tile SourceOf(const Tile& tile) const {
    return tile.WithRows(rows.InputsOf(tile.rows)).WithCols(cols.InputsOf(tile.cols));
  }
  // What the first pass gives.
  Tile Between(const Tile& tile) const {
    return along_rows_first ? SourceOf(tile).WithCols(tile.cols)
                            : SourceOf(tile).WithRows(tile.rows);
  }
  // Whether one axis stays as it is, and the other's pass can go straight from input to result.
  bool HasOnePass() const {
    return (rows.is_identity || cols.is_identity) && (input.dtype == real || result.dtype == real);
  }
  Layout LayoutOf(bool needs_whole_pixels) const;
  void Carve(const TileSize& size, Carver& carver);

  // The pass along rows is the slower one, so it takes the side with fewer rows.
  bool along_rows_first;
  // Whether that pass may sum several lines at a time.
  bool side_by_side = false;
  Strips strips = {};
  Buffer plane = {}, heads = {};
};

// Sums in the float type `real`. If that is float64, so is the input, and the result is a float.
Status WeightedSum(const TapTable& rows, const TapTable& cols, DType real, const Images& input,
                   const Images& result, Host& host);

}  // namespace tf_dynpool
