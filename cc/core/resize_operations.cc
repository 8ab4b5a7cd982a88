// The resizing ops. Their geometry is size, valid_size and the parts of scale.
#include <cstring>

#include "cc/core/operations.h"
#include "cc/core/resize.h"

namespace tf_dynpool {
namespace {

Status ForwardShape(const Options& options, Operands operands, Shape* shape) {
  return ResolveResize(options, operands[0].shape, operands.Skip(1), shape);
}

Status ForwardCapacity(const Options& options, Operands operands, Shape* capacity) {
  const Operand &images = operands[0], &size = operands[1];
  const int height = options.HeightAxis(images.capacity.rank());
  const bool uses_scale = operands.count > 3;
  if (uses_scale) return ResolveResize(options, images.capacity, operands.Skip(1), capacity);
  *capacity = images.capacity;
  for (int i = 0; i < 2; ++i) (*capacity)[height + i] = size.integers[i].value_or(kUnknown);
  return {};
}

Status GradShape(const Options& options, Operands operands, Shape* shape) {
  DYNPOOL_RETURN_IF_ERROR(ResolveResize(options, operands[0].shape, operands.Skip(2), shape));
  DYNPOOL_RETURN_IF_ERROR(CheckShape("grad", operands[1], "the resized images", *shape));
  *shape = operands[0].shape;
  return {};
}

Status GradGradShape(const Options& options, Operands operands, Shape* shape) {
  DYNPOOL_RETURN_IF_ERROR(ResolveResize(options, operands[0].shape, operands.Skip(2), shape));
  DYNPOOL_RETURN_IF_ERROR(CheckShape("like", operands[1], "the resized images", *shape));
  *shape = operands[1].shape;
  return {};
}

// Calls `engine(original, resized)` on the whole batch, or with `valid_size` on
// each image, cropped.
template <typename Engine>
Status ForEachCrop(const Options& options, const Operand& original, const Operand& resized,
                   const Operand& valid_size, Engine engine) {
  const int rank = original.shape.rank(), row_axis = options.HeightAxis(rank);
  DYNPOOL_RETURN_IF_ERROR(CheckSamePadding(resized, original, row_axis));
  const Images originals = Images::Of(original, row_axis);
  const Images results = Images::Of(resized, row_axis);
  if (IsAbsent(valid_size)) return engine(originals, results);
  const int64_t planes = options.channels_first ? original.capacity[rank - 3] : 1;
  const int64_t true_planes = options.channels_first ? original.shape[rank - 3] : 1;
  return ForEachValidSize(valid_size, original.capacity, [&](int64_t index, ImageSize size) {
    const Range batch = {index * planes, index * planes + true_planes};
    Images crop = originals.Slice(batch);
    crop.height = size.height;
    crop.width = size.width;
    return engine(crop, results.Slice(batch));
  });
}

template <int kDataOperands>
Status RunForward(const Options& options, Operands operands, const Operand& result, Host& host) {
  return ForEachCrop(options, operands[0], result, operands[kDataOperands + 1],
                     [&](const Images& original, const Images& resized) {
                       return ResizeBilinear(options, original, resized, host);
                     });
}

Status RunGrad(const Options& options, Operands operands, const Operand& result, Host& host) {
  const Operand& valid_size = operands[3];
  if (!IsAbsent(valid_size)) {
    const int64_t elements = result.capacity.Product(0, result.capacity.rank());
    std::memset(result.data, 0, elements * SizeOf(result.dtype));
  }
  return ForEachCrop(options, result, operands[1], valid_size,
                     [&](const Images& original, const Images& resized) {
                       return ResizeBilinearTransposed(options, resized, original, host);
                     });
}

}  // namespace

const Operation kResizeBilinear = {
    "ResizeBilinearDynamic", 1, kNoOperand, ForwardShape, ForwardCapacity, RunForward<1>};
const Operation kResizeBilinearGrad = {
    "ResizeBilinearDynamicGrad", 2, 0, GradShape, nullptr, RunGrad};
const Operation kResizeBilinearGradGrad = {
    "ResizeBilinearDynamicGradGrad", 2, 1, GradGradShape, nullptr, RunForward<2>};

}  // namespace tf_dynpool
