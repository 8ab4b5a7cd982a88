// Validates the shapes of a warp, and says how its buffers are laid out.
#pragma once

#include "cc/core/geometry/pool_geometry.h"

namespace tf_dynpool {

// Float32 positions tell the pixels of such an axis apart, with room to spare.
inline constexpr int64_t kMaxWarpExtent = int64_t{1} << 23;

// The shape of a grid with a position for each pixel of `samples`.
template <typename Int>
DYNPOOL_HD Extents<Int> OfPositions(const Options& options, Extents<Int> samples) {
  const int rank = options.SpatialRank(), first = options.FirstSpatialAxis(samples.rank);
  for (int i = 0; i < rank; ++i) samples[1 + i] = samples[first + i];
  samples[rank + 1] = rank;
  return samples;
}

template <typename Resolver>
class WarpResolution {
 public:
  using Int = IntOf<Resolver>;

  DYNPOOL_HD WarpResolution(Resolver& resolver, const Call& call, Extents<Int>* input,
                            Extents<Int>* output)
      : resolver_(resolver),
        call_(call),
        options_(call.options),
        rank_(options_.SpatialRank()),
        first_(options_.FirstSpatialAxis(rank_ + 2)),
        is_grid_(call.operation.Positions() == Input::kGrid),
        input_(*input),
        output_(*output) {}

  DYNPOOL_HD Status Resolve() {
    if (rank_ != 2 && !(rank_ == 3 && is_grid_)) {
      return InvalidArgument("spatial_rank must be 2 or 3, but is ", rank_, ".");
    }
    DYNPOOL_RETURN_IF_ERROR(CheckInput());
    output_ = input_;
    return is_grid_ ? ReadGrid() : ReadTransforms();
  }

 private:
  DYNPOOL_HD Status CheckInput() {
    const char* const name = is_grid_ ? "input" : "images";
    DYNPOOL_RETURN_IF_ERROR(RequirePoolRank(options_, call_.Source().shape, &input_, name));
    Int elements = Max(input_[options_.ChannelAxis(input_.rank)], 1);
    for (int axis = first_; axis < first_ + rank_; ++axis) {
      DYNPOOL_REQUIRE(resolver_, input_[axis] >= 1 && input_[axis] <= kMaxWarpExtent, name,
                      " must have from 1 to 2^23 pixels along each axis, but has shape ", input_,
                      ".");
      elements = elements * input_[axis];
    }
    return resolver_.Require(elements <= kMaxExtent, name, " of shape ", input_,
                             " has more than the limit of 2^31 - 1 elements per image. Sample ",
                             "fewer channels at a time.");
  }

  DYNPOOL_HD Status ReadGrid() {
    const Operand& grid = call_[Input::kGrid];
    const Extents<Int> shape = resolver_.ShapeOf(grid);
    const auto require = [&](auto condition) {
      return resolver_.Require(condition, "grid must have the shape [batch, ",
                               SpatialAxes(options_), ", ", rank_, "] for an input of shape ",
                               input_, ", but has ", grid.shape, ".");
    };
    DYNPOOL_RETURN_IF_ERROR(require(shape.rank == kUnknown || shape.rank == rank_ + 2));
    DYNPOOL_RETURN_IF_ERROR(require(shape[0] == input_[0] && shape[rank_ + 1] == rank_));
    output_[0] = Agreed(input_[0], shape[0]);
    for (int i = 0; i < rank_; ++i) output_[first_ + i] = shape[1 + i];
    return {};
  }

  DYNPOOL_HD Status ReadTransforms() {
    Extents<Int> expected = input_;
    expected.rank = 3;
    expected[1] = expected[2] = 3;
    DYNPOOL_RETURN_IF_ERROR(RequireShape(resolver_, "transforms", call_[Input::kTransforms],
                                         "hold a matrix for each image, in shape", expected));
    if (call_.operation.data.Has(Input::kFillValue)) {
      expected.rank = 1;
      expected[0] = input_[options_.ChannelAxis(4)];
      DYNPOOL_RETURN_IF_ERROR(RequireShape(resolver_, "fill_value", call_[Input::kFillValue],
                                           "hold a value for each channel, in shape", expected));
    }
    return call_.operation.IsGradient() ? ReadSizeOfGrad() : ReadSize();
  }

  DYNPOOL_HD Status ReadSize() {
    const Operand& size = call_[Input::kSize];
    if (size.shape.rank() > 1 || (size.Length() != kUnknown && size.Length() != 2)) {
      return InvalidArgument("size must be two integers, [height, width], but is ", size, ".");
    }
    for (int i = 0; i < 2; ++i) {
      const Int& extent = output_[first_ + i] = resolver_.Integer(size, i);
      DYNPOOL_REQUIRE(resolver_, extent >= 1 && extent <= kMaxWarpExtent,
                      "size must be from 1 to 2^23 on both axes, but is ", size, ".");
    }
    return {};
  }

  DYNPOOL_HD Status ReadSizeOfGrad() {
    const Operand& grad = call_[Input::kGrad];
    Extents<Int> shape = resolver_.ShapeOf(grad);
    DYNPOOL_RETURN_IF_ERROR(RequirePoolRank(options_, grad.shape, &shape, "grad"));
    for (int axis = first_; axis < first_ + 2; ++axis) {
      output_[axis] = shape[axis];
      DYNPOOL_REQUIRE(resolver_, shape[axis] <= kMaxWarpExtent,
                      "grad must have at most 2^23 pixels along each axis, but has shape ", shape,
                      ".");
    }
    return {};
  }

  Resolver& resolver_;
  const Call& call_;
  const Options& options_;
  int rank_, first_;
  bool is_grid_;
  Extents<Int>&input_, &output_;
};

// Only XLA's padded buffers can fail this. Kernels index an image in 32 bits.
inline Status CheckWarpCapacity(const Shape& capacity) {
  DYNPOOL_RETURN_IF_ERROR(CheckIndexable("The bound of an input", capacity));
  if (capacity.Product(1, capacity.rank()) <= kMaxExtent) return {};
  return InvalidArgument("A tensor has the XLA bound ", capacity,
                         ", beyond the limit of 2^31 - 1 elements per image. Lower the bound.");
}

// What the kernels rely on. The ops' definitions see to the types, but a BoundedOperation's do not.
inline Status CheckWarpBuffers(const Call& call, const Operand& result) {
  const Operation& operation = call.operation;
  const DType real = call[operation.Positions()].dtype;
  const bool has_fill = operation.data.Has(Input::kFillValue);
  if (real != RealOf(real) || (has_fill && call[Input::kFillValue].dtype != DType::kFloat64) ||
      (operation.IsGradient() && (call.Values().dtype != real || result.dtype != real)) ||
      (operation.role == Role::kPositionGrad && call.Source().dtype != real)) {
    return InvalidArgument(operation.name, " has operands of types that it does not take.");
  }
  return CheckWarpCapacity((operation.role == Role::kGrad ? result : call.Source()).capacity);
}

// A batch of images, of samples or of positions. Its axes count x, y and z, and steps are in
// elements.
struct WarpBuffer {
  static WarpBuffer Of(const Operand& operand, bool channels_first) {
    const Shape& capacity = operand.capacity;
    const int rank = capacity.rank(), last = rank - 2 + channels_first;
    WarpBuffer buffer = {operand.data,
                         operand.dtype,
                         capacity.Product(1, rank),
                         channels_first ? capacity.Product(2, rank) : 1,
                         {}};
    for (int axis = 0; axis < rank - 2; ++axis) {
      buffer.steps[axis] = capacity.Product(last - axis + 1, rank);
    }
    return buffer;
  }

  template <typename T>
  DYNPOOL_HD T* At(int64_t example, int64_t channel = 0) const {
    return static_cast<T*>(data) + example * example_step + channel * channel_step;
  }

  void* data;
  DType dtype;
  int64_t example_step, channel_step, steps[kMaxSpatialRank];
};

}  // namespace tf_dynpool
