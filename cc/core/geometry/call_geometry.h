// Validates a whole call, and works out its geometry, with any resolver.
#pragma once

#include "cc/core/call/operations.h"
#include "cc/core/geometry/box_geometry.h"
#include "cc/core/geometry/pool_geometry.h"
#include "cc/core/geometry/size_geometry.h"

namespace tf_dynpool {

template <typename Int>
struct CallGeometry {
  // The shapes of the forward pass.
  Extents<Int> input, output;
  // Only for Family::kPool.
  PoolGeometryOf<Int> windows;
};

template <typename Resolver>
class CallResolution {
 public:
  using Int = IntOf<Resolver>;

  DYNPOOL_HD CallResolution(Resolver& resolver, const Call& call, CallGeometry<Int>* geometry)
      : resolver_(resolver),
        call_(call),
        options_(call.options),
        input_(geometry->input),
        output_(geometry->output),
        windows_(geometry->windows) {}

  DYNPOOL_HD Status Resolve() {
    DYNPOOL_RETURN_IF_ERROR(ResolveOutput());
    DYNPOOL_RETURN_IF_ERROR(CheckGradients());
    if (call_.operation.role == Role::kArgmax) DYNPOOL_RETURN_IF_ERROR(CheckIndices());
    return CheckSizeBound();
  }

  // The first step of Resolve(), which minds only the input and the geometry.
  DYNPOOL_HD Status ResolveOutput() {
    DYNPOOL_RETURN_IF_ERROR(ReadInput());
    output_ = input_;
    const Operation& operation = call_.operation;
    if (operation.family != Family::kPool) {
      SizeResolution<Resolver> sizes(resolver_, call_);
      DYNPOOL_RETURN_IF_ERROR(operation.family == Family::kResize ? sizes.ResolveResize(&output_)
                                                                  : sizes.ResolveBins(&output_));
      return ResolveBoxes(resolver_, call_, &output_);
    }
    DYNPOOL_RETURN_IF_ERROR(PoolResolution<Resolver>(resolver_, call_, &windows_)
                                .Resolve(input_, operation.engine == Engine::kWindowMax &&
                                                     operation.role != Role::kArgmax));
    for (int axis = 0; axis < input_.rank; ++axis) output_[axis] = windows_[axis].output;
    return {};
  }

 private:
  DYNPOOL_HD Status ReadInput() {
    const Operand& first = call_.Source();
    if (options_.spatial_rank < 1 || options_.spatial_rank > kMaxSpatialRank) {
      return InvalidArgument("spatial_rank must be 1, 2 or 3, but is ", options_.spatial_rank, ".");
    }
    if (call_.operation.role == Role::kOutputShape) return ReadInputShape(first);
    input_ = resolver_.ShapeOf(first);
    if (call_.operation.family != Family::kResize) {
      DYNPOOL_RETURN_IF_ERROR(RequirePoolRank(options_, first.shape, &input_));
      if (options_.spatial_rank > 1) return {};
      // The axis before a lone spatial one serves the kernels as rows.
      return resolver_.Require(input_[options_.FirstSpatialAxis(3) - 1] <= kMaxExtent,
                               "input of shape ", input_,
                               " has more than the limit of 2^31 - 1 rows. Pool it in parts.");
    }
    if (input_.rank == kUnknown || input_.rank > options_.spatial_rank) return {};
    return InvalidArgument("images must have rank ", options_.spatial_rank + 1, " or more, [..., ",
                           options_.channels_first ? "channels, " : "", SpatialAxes(options_),
                           options_.channels_first ? "" : ", channels", "], but has shape ",
                           first.shape, ".");
  }

  DYNPOOL_HD Status ReadInputShape(const Operand& input_shape) {
    const int64_t length = input_shape.Length();
    input_.rank = options_.PoolRank();
    const auto require = [&](auto condition) {
      return resolver_.Require(condition, "input_shape must be ", input_.rank,
                               " integers that are not negative, but is ", input_shape, ".");
    };
    DYNPOOL_RETURN_IF_ERROR(
        require(input_shape.shape.rank() <= 1 && (length == kUnknown || length == input_.rank)));
    for (int axis = 0; axis < input_.rank; ++axis) {
      input_[axis] = resolver_.Integer(input_shape, axis);
      DYNPOOL_RETURN_IF_ERROR(require(input_[axis] >= 0));
    }
    return {};
  }

  DYNPOOL_HD Status CheckGradients() {
    const Operation& operation = call_.operation;
    if (!operation.IsGradient()) return {};
    const Operand& grad = call_[Input::kGrad];
    constexpr char kLikeOutput[] = "have the shape of the forward output";
    if (operation.role == Role::kGrad) {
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
  Extents<Int>&input_, &output_;
  PoolGeometryOf<Int>& windows_;
};

using KnownGeometry = CallGeometry<Maybe<int64_t>>;

// Validates a call as far as its operands are known.
Status Resolve(const Call& call, KnownGeometry* geometry);

// The windows of a pool, with 0 for what is unknown.
PoolGeometry KnownWindows(const KnownGeometry& geometry);

}  // namespace tf_dynpool
