// Validates a whole call, and works out its geometry, with any resolver.
#pragma once

#include "cc/core/geometry/families.h"

namespace tf_dynpool {

template <typename Resolver>
class CallResolution {
 public:
  using Int = IntOf<Resolver>;

  DYNPOOL_HD CallResolution(Resolver& resolver, const Call& call, CallGeometry<Int>* geometry)
      : resolver_(resolver),
        call_(call),
        options_(call.options),
        geometry_(*geometry),
        input_(geometry->input),
        output_(geometry->output) {}

  DYNPOOL_HD Status Resolve() {
    DYNPOOL_RETURN_IF_ERROR(ResolveOutput());
    DYNPOOL_RETURN_IF_ERROR(CheckGradients());
    if (call_.operation.role == Role::kArgmax) DYNPOOL_RETURN_IF_ERROR(CheckIndices());
    geometry_.result = call_.operation.HasLike() ? resolver_.ShapeOf(call_.ShapedLike())
                       : call_.operation.role == Role::kPositionGrad
                           ? OfPositions(options_, output_)
                           : output_;
    return CheckSizeBound();
  }

  // The first step of Resolve(), which minds only the input and the geometry.
  DYNPOOL_HD Status ResolveOutput() {
    if (options_.spatial_rank < 1 || options_.spatial_rank > kMaxSpatialRank) {
      return InvalidArgument("spatial_rank must be 1, 2 or 3, but is ", options_.spatial_rank, ".");
    }
    input_ = resolver_.ShapeOf(call_.Source());
    return VisitFamily(call_.operation.family,
                       [&](auto family) { return family.Resolve(resolver_, call_, geometry_); });
  }

 private:
  DYNPOOL_HD Status CheckGradients() {
    const Operation& operation = call_.operation;
    if (!operation.IsGradient()) return {};
    const Operand& grad = call_[Input::kGrad];
    constexpr char kLikeOutput[] = "have the shape of the forward output";
    if (operation.role != Role::kGradGrad) {
      return RequireShape(resolver_, "grad", grad, kLikeOutput, output_);
    }
    DYNPOOL_RETURN_IF_ERROR(
        RequireShape(resolver_, "grad", grad, "have the shape of input", input_));
    return RequireShape(resolver_, "like", call_[Input::kLike], kLikeOutput, output_);
  }

  DYNPOOL_HD Status CheckIndices() {
    Int pixels = 1;
    for (int i = 0; i < options_.SpatialRank(); ++i) {
      pixels = pixels * input_[options_.FirstSpatialAxis(input_.rank) + i];
    }
    DYNPOOL_REQUIRE(resolver_, pixels <= kMaxExtent, "input of shape ", input_,
                    " has more than the limit of 2^31 - 1 pixels per image. Pool it in parts.");
    if (call_.result_type != DType::kInt32) return {};
    Int indices = options_.include_batch_in_index ? input_[0] : Int(1);
    for (int axis = 1; axis < input_.rank; ++axis) indices = indices * input_[axis];
    return resolver_.Require(indices <= kMaxExtent + 1, "output_dtype int32 cannot index an input ",
                             "of shape ", input_, ". Use int64.");
  }

  DYNPOOL_HD Status CheckSizeBound() {
    const Shape& bound = options_.size_bound;
    if (bound.rank() == 0) return {};
    bool is_valid = bound.rank() == options_.spatial_rank;
    for (int64_t extent : bound) is_valid = is_valid && extent >= 1 && extent <= kMaxExtent;
    if (!is_valid) {
      return InvalidArgument("size_bound must be empty, or ", options_.spatial_rank,
                             " integers from 1 to 2^31 - 1, but is ", bound, ".");
    }
    if (output_.rank == kUnknown) return {};
    for (int i = 0; i < bound.rank(); ++i) {
      DYNPOOL_REQUIRE(resolver_, output_[options_.FirstSpatialAxis(output_.rank) + i] <= bound[i],
                      "The output's shape ", output_, " exceeds size_bound ", bound,
                      ". Raise size_bound.");
    }
    return {};
  }

  Resolver& resolver_;
  const Call& call_;
  const Options& options_;
  CallGeometry<Int>& geometry_;
  Extents<Int>&input_, &output_;
};

using KnownGeometry = CallGeometry<Maybe<int64_t>>;

// Validates a call as far as its operands are known.
Status Resolve(const Call& call, KnownGeometry* geometry);

// The windows of a pool, with 0 for what is unknown.
PoolGeometry KnownWindows(const KnownGeometry& geometry);

}  // namespace tf_dynpool
