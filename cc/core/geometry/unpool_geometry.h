// Validates the shapes of an unpooling, and says what its indices count through.
#pragma once

#include "cc/core/call/operations.h"
#include "cc/core/geometry/resolver.h"

namespace tf_dynpool {

// The operand that has the shape of the pool's input.
DYNPOOL_HD inline const Operand& Unpooled(const Call& call) {
  return call[call.operation.role == Role::kGrad ? Input::kGrad : Input::kLike];
}

// An index counts through the axes from this one on.
DYNPOOL_HD inline int FirstIndexedAxis(const Options& options) {
  return options.include_batch_in_index ? 0 : 1;
}

// -1 stands for a window without a winner.
template <typename Int>
DYNPOOL_HD auto IsIndexOrNone(const Int& index, const Int& limit) {
  return index >= -1 && index < limit;
}

template <typename Resolver>
DYNPOOL_HD Status ResolveUnpooling(Resolver& resolver, const Call& call,
                                   const Extents<IntOf<Resolver>>& input,
                                   Extents<IntOf<Resolver>>* output) {
  const Operand &argmax = call[Input::kArgmax], &like = Unpooled(call);
  const auto indices = resolver.ShapeOf(argmax);
  *output = resolver.ShapeOf(like);
  const auto require = [&](auto condition) {
    return resolver.Require(
        condition, "values and argmax must have one shape, with the rank and the batch of like, ",
        "but the three have ", call.Source().shape, ", ", argmax.shape, " and ", like.shape,
        ". Give the pool's input as like.");
  };
  const int rank = Max(Max(input.rank, indices.rank), output->rank);
  const auto has_rank = [&](int own) { return own == kUnknown || own == rank; };
  DYNPOOL_RETURN_IF_ERROR(require(rank != 0 && has_rank(input.rank) && has_rank(indices.rank) &&
                                  has_rank(output->rank)));
  output->rank = rank;
  for (int axis = 0; axis < rank; ++axis) {
    DYNPOOL_RETURN_IF_ERROR(require(input[axis] == indices[axis]));
  }
  return require(input[0] == (*output)[0] && indices[0] == (*output)[0]);
}

}  // namespace tf_dynpool
