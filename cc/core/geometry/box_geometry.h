// Validates the boxes of a call, and the scalars that go with them.
#pragma once

#include <limits>

#include "cc/core/call/operations.h"
#include "cc/core/geometry/resolver.h"

namespace tf_dynpool {

// The conditions on values. Each back end goes through the boxes in its own way.

template <typename Real>
DYNPOOL_HD auto IsFinite(const BoxOf<Real>& box) {
  const auto is_finite = [](const Real& x) { return Abs(x) <= std::numeric_limits<float>::max(); };
  return is_finite(box.rows.begin) && is_finite(box.rows.end) && is_finite(box.cols.begin) &&
         is_finite(box.cols.end);
}

template <typename Int>
DYNPOOL_HD auto IsInBatch(Int index, Int batch) {
  return index >= 0 && index < batch;
}

template <typename Real, typename Int>
DYNPOOL_HD auto IsWithin(const BoxOf<Real>& box, Int height, Int width) {
  const auto is_within = [](const RangeOf<Real>& side, const Int& extent) {
    return side.begin >= 0 && side.begin < side.end && side.end <= Cast<float>(extent);
  };
  return is_within(box.rows, height) && is_within(box.cols, width);
}

DYNPOOL_HD inline Status RequireScalar(const Call& call, Input input, const char* name) {
  if (!call.operation.geometry.Has(input) || call[input].shape.rank() <= 0) return {};
  return InvalidArgument(name, " must be a scalar, but is ", call[input], ".");
}

// For the one box of each image that is resized, if the op has one.
template <typename Resolver>
DYNPOOL_HD Status RequireBoxShape(Resolver& resolver, const Call& call,
                                  Extents<IntOf<Resolver>> expected) {
  if (!call.operation.HasBox()) return {};
  const Operand& box = call[Input::kBox];
  if (box.shape.rank() == 1) {
    expected.rank = 1;
  } else if (expected.rank != kUnknown) {
    expected.rank = call.options.BatchRank(expected.rank) + 1;
  } else {
    return {};
  }
  expected[expected.rank - 1] = 4;
  return RequireShape(resolver, "box", box, "be [y1, x1, y2, x2], or one such for each image",
                      expected);
}

// Checks the shapes of a crop's arguments, and makes the number of boxes the batch of `output`.
template <typename Resolver>
DYNPOOL_HD Status ResolveBoxes(Resolver& resolver, const Call& call,
                               Extents<IntOf<Resolver>>* output) {
  DYNPOOL_RETURN_IF_ERROR(RequireScalar(call, Input::kFillValue, "fill_value"));
  DYNPOOL_RETURN_IF_ERROR(RequireScalar(call, Input::kSamplingRatio, "sampling_ratio"));
  const Operand &boxes = call[Input::kBoxes], &indices = call[Input::kBoxIndices];
  const auto table = resolver.ShapeOf(boxes), list = resolver.ShapeOf(indices);
  const auto require = [&](auto condition) {
    return resolver.Require(
        condition, "boxes and box_indices must have the shapes [n, 4] and [n], with n and ",
        "the batch below 2^31, but have ", boxes.shape, " and ", indices.shape, ".");
  };
  const auto has_rank = [](int actual, int rank) { return actual == kUnknown || actual == rank; };
  DYNPOOL_RETURN_IF_ERROR(require(has_rank(table.rank, 2) && has_rank(list.rank, 1)));
  DYNPOOL_RETURN_IF_ERROR(require(table[1] == 4));
  DYNPOOL_RETURN_IF_ERROR(require(table[0] == list[0]));
  DYNPOOL_RETURN_IF_ERROR(require(Max(table[0], (*output)[0]) <= kMaxExtent));
  (*output)[0] = Agreed(table[0], list[0]);
  return {};
}

}  // namespace tf_dynpool
