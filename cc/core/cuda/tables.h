// Per-axis tables, the only form in which geometry reaches the kernels that move data.
//
// A table has an entry for each position of a padded buffer, so a launch depends on
// capacities alone. Entries beyond the true extent, or of an invalid call, are empty.
#pragma once

#include "cc/core/cuda/geometry.h"

namespace tf_dynpool::cuda {

// A target is made from `count` sources, `step` apart.
struct alignas(16) Taps {
  int32_t first, count, step;
  // The distance between their weights.
  int32_t weight_step;
};

// Bounds on the sources of a target. Neither moves back from one target to the next.
struct alignas(8) Reach {
  int32_t begin, end;
};

// A target of a bilinear or nearest resize.
template <typename Real>
struct alignas(16) Sample {
  // Weights that no sample has.
  static constexpr int kEmpty = -2, kOnlyConverts = -1;

  DYNPOOL_HD bool IsEmpty() const { return weight == kEmpty; }
  DYNPOOL_HD bool OnlyConverts() const { return weight == kOnlyConverts; }

  uint32_t low, high;
  Real weight;
};

struct AxisTable {
  static constexpr int kIdentity = -1;

  DYNPOOL_HD int64_t EntryOf(int64_t example, uint32_t target) const {
    return example * targets + target;
  }

  // The axis of the Geometry, or kIdentity.
  int axis;
  // Whether the targets are the inputs of the forward pass.
  bool is_transposed;
  // The capacities on this axis.
  int64_t sources, targets;
  // With valid_size or a box, each example has its own entries and weights.
  int64_t examples;

  // Either these,
  void* samples;
  // or these. A maximum has no weights.
  Taps* taps;
  Reach* reaches;
  void* weights;
  int64_t weights_per_example;
  // Whether the first weight is at the index of the first source, not at that of the target.
  bool weights_follow_sources;
};

// The tables that one launch fills.
struct Tables {
  static constexpr int kCapacity = 4;

  Operation operation;
  Options options;
  GeometrySource geometry;
  // The type of the forward pass's result.
  DType forward_type;
  AxisTable axes[kCapacity];
  int count;
};

// Borrows the memory of each table, given the fields up to `examples`, and fills it.
Status Tabulate(Tables& tables, bool as_samples, Device& device);

}  // namespace tf_dynpool::cuda
