// Views the operands of a call as images, and picks the engine.
#include "cc/core/cpu/run.h"

#include <cstring>

#include "cc/core/cpu/copy/convert.h"
#include "cc/core/cpu/crop/crop.h"
#include "cc/core/cpu/pool.h"
#include "cc/core/cpu/resize_views.h"
#include "cc/core/cpu/unpool.h"
#include "cc/core/cpu/warp_views.h"
#include "cc/core/geometry/call_geometry.h"

namespace tf_dynpool {
namespace {

using Tensors = Flow<Operand>;

Status CheckSamePadding(const Tensors& tensors, int first, int count) {
  DYNPOOL_RETURN_IF_ERROR(CheckSamePadding(tensors.input, tensors.result, first, count));
  return CheckSamePadding(tensors.values, tensors.result, first, count);
}

Status RunArgmax(const Options& options, const PoolGeometry& axes, const Tensors& tensors,
                 Host& host) {
  const Operand& input = tensors.input;
  const int rank = options.PoolRank(), first = options.FirstSpatialAxis(rank);
  DYNPOOL_RETURN_IF_ERROR(CheckSamePadding(tensors, first, options.SpatialRank()));
  const int64_t example_size = options.include_batch_in_index ? input.shape.Product(1, rank) : 0;
  const IndexLayout layout = options.channels_first
                                 ? IndexLayout{input.capacity[1], 1, example_size}
                                 : IndexLayout{1, input.shape[rank - 1], example_size};
  if (options.spatial_rank == 3) {
    return IndexVolumes(axes[first], axes[first + 1], axes[first + 2],
                        tensors.Map([&](const Operand& x) { return Volumes::Of(x, first); }),
                        layout, host);
  }
  const bool is_line = options.spatial_rank == 1;
  const auto view = is_line ? Images::OfLines : Images::Of;
  return GatherFromWinners(Extreme::kMaximum, is_line ? PoolAxis{1, 1} : axes[first],
                           axes[first + !is_line], view(input, first), {},
                           view(tensors.result, first), host, &layout);
}

Status RunCrops(const Call& call, const Tensors& tensors, Host& host) {
  const int first = call.options.FirstSpatialAxis(4);
  DYNPOOL_RETURN_IF_ERROR(CheckSamePadding(tensors, first, 2));
  const int64_t planes = call.options.channels_first ? tensors.result.capacity[1] : 1;
  Images values = Images::Of(tensors.values, first);
  const Images result = Images::Of(tensors.result, first);
  if (call.operation.role == Role::kGrad)
    return CropBoxesTransposed(call, values, result, planes, host);
  Scratch scratch(host);
  DYNPOOL_RETURN_IF_ERROR(WidenFor(result.dtype, scratch, host, &values));
  return CropBoxes(call, values, result, planes, host);
}

// One row of pixels, counted over the batch and the other spatial axes, as an image whose two axes
// are the width and the channels, in their order in memory.
Images RowOfPixels(Operand x, bool channels_first, int64_t index) {
  const int rank = x.shape.rank(), first = channels_first ? 1 : rank - 2;
  Shape rows = x.shape;
  rows[first] = rows[rank - 1] = 1;
  x.data =
      static_cast<char*>(x.data) + PaddedIndex(index, rows, x.capacity, rank) * SizeOf(x.dtype);
  x.shape = Shape::Of(std::array{x.shape[first], x.shape[rank - 1]});
  x.capacity = Shape::Of(std::array{x.capacity[first], x.capacity.Product(first + 1, rank)});
  return Images::Of(x, 0);
}

// For tensors whose spatial axes have different bounds under XLA.
Status PoolChannelsByRow(const Call& call, const PoolGeometry& axes, const Tensors& tensors,
                         Host& host) {
  const Shape& shape = tensors.result.shape;
  const bool is_first = call.options.channels_first;
  const int last = shape.rank() - 1, first = is_first ? 1 : last - 1;
  for (int64_t index = 0; index < shape.Product(0, last) / shape[first]; ++index) {
    const auto row = tensors.Map([&](const Operand& x) { return RowOfPixels(x, is_first, index); });
    DYNPOOL_RETURN_IF_ERROR(PoolImages(call, axes[first], axes[last], row, host));
  }
  return {};
}

Status RunPool(const Call& call, const PoolGeometry& axes, const Tensors& tensors, Host& host) {
  const Options& options = call.options;
  const int rank = options.PoolRank(), first = options.FirstSpatialAxis(rank);
  const bool pools_channels = !axes[options.ChannelAxis(rank)].IsIdentity();
  if (options.spatial_rank == 3 && !pools_channels) {
    DYNPOOL_RETURN_IF_ERROR(CheckSamePadding(tensors, first, 3));
    return PoolVolumes(call, axes[first], axes[first + 1], axes[first + 2],
                       tensors.Map([&](const Operand& x) { return Volumes::Of(x, first); }), host);
  }
  // A lone pooled axis, channels included, is paired with an axis beside it.
  const int row_axis = !pools_channels          ? first + options.SpatialRank() - 2
                       : options.channels_first ? 1
                                                : rank - 2;
  if (const Status status = CheckSamePadding(tensors, row_axis, 2); !status.ok()) {
    return pools_channels ? PoolChannelsByRow(call, axes, tensors, host) : status;
  }
  const PoolAxis &rows = axes[row_axis], &cols = axes[row_axis + 1];
  const auto images = tensors.Map([&](const Operand& x) { return Images::Of(x, row_axis); });
  return PoolImages(call, rows, cols, images, host);
}

PoolGeometry AdaptiveWindows(const Call& call, const Tensors& tensors) {
  const Operand& pooled = call.operation.role == Role::kGrad ? tensors.values : tensors.result;
  PoolGeometry axes;
  for (int axis = 0; axis < pooled.shape.rank(); ++axis) {
    const int64_t input = tensors.input.shape[axis], output = pooled.shape[axis];
    // Equal bins are ordinary windows, which have more fast paths.
    axes[axis] = input % output == 0 ? PoolAxis{input, output, input / output, input / output}
                                     : PoolAxis::Adaptive(input, output);
  }
  return axes;
}

// For the ops that take valid_size.
Status RunSized(const Call& call, const Tensors& tensors, int64_t example, Host& host) {
  if (call.operation.family == Family::kAdaptivePool) {
    return RunPool(call, AdaptiveWindows(call, tensors), tensors, host);
  }
  const int first = call.options.FirstSpatialAxis(tensors.result.shape.rank());
  DYNPOOL_RETURN_IF_ERROR(CheckSamePadding(tensors, first, call.options.SpatialRank()));
  return RunResize(call, tensors, example, host);
}

// One example of a batch, as a batch of one.
Operand Example(Operand batch, int batch_rank, int64_t index) {
  const int64_t size = batch.capacity.Product(batch_rank, batch.capacity.rank());
  batch.data =
      static_cast<char*>(batch.data) +
      PaddedIndex(index, batch.shape, batch.capacity, batch_rank) * size * SizeOf(batch.dtype);
  for (int axis = 0; axis < batch_rank; ++axis) batch.shape[axis] = batch.capacity[axis] = 1;
  return batch;
}

void Clear(const Operand& tensor) {
  std::memset(tensor.data, 0,
              tensor.capacity.Product(0, tensor.capacity.rank()) * SizeOf(tensor.dtype));
}

// For a call in which each has its own valid_size or box.
Status RunEachExample(const Call& call, const Tensors& tensors, Host& host) {
  const Shape& shape = tensors.result.shape;
  const int rank = shape.rank(), batch_rank = call.options.BatchRank(rank);
  const auto bytes_of = [&](const Operand& x) {
    return x.shape.Product(0, rank) * SizeOf(x.dtype);
  };
  const int64_t traffic = bytes_of(tensors.values) + bytes_of(tensors.result);
  return RunParts(shape.Product(0, batch_rank), traffic, host, [&](int64_t index, Host& share) {
    Tensors example = tensors.Map([&](const Operand& x) { return Example(x, batch_rank, index); });
    const bool is_grad = call.operation.role == Role::kGrad;
    if (is_grad) Clear(example.result);
    if (call.HasValidSize()) {
      const Shape size = call[Input::kValidSize].Row(index);
      for (Operand* crop : {&example.input, is_grad ? &example.result : &example.values}) {
        std::copy(size.begin(), size.end(), &crop->shape[call.options.FirstSpatialAxis(rank)]);
      }
    }
    return RunSized(call, example, index, share);
  });
}

Status WriteShape(const Shape& shape, const Operand& result) {
  if (result.dtype == DType::kInt32) {
    std::copy(shape.begin(), shape.end(), static_cast<int32_t*>(result.data));
  } else {
    std::copy(shape.begin(), shape.end(), static_cast<int64_t*>(result.data));
  }
  return {};
}

Status RunWindows(const Call& call, const Tensors& tensors, Host& host) {
  KnownGeometry geometry;
  DYNPOOL_RETURN_IF_ERROR(Resolve(call, &geometry));
  switch (call.operation.role) {
    case Role::kArgmax: return RunArgmax(call.options, KnownWindows(geometry), tensors, host);
    case Role::kOutputShape: return WriteShape(ToShape(geometry.output), tensors.result);
    default: return RunPool(call, KnownWindows(geometry), tensors, host);
  }
}

Status RunToSize(const Call& call, const Tensors& tensors, Host& host) {
  const Operation& operation = call.operation;
  if (call.HasValidSize() || (operation.HasBox() && call[Input::kBox].shape.rank() > 1)) {
    return RunEachExample(call, tensors, host);
  }
  if (operation.HasBox() && operation.role == Role::kGrad) Clear(tensors.result);
  return RunSized(call, tensors, 0, host);
}

}  // namespace

Status Run(const Call& call, const Operand& result, Host& host) {
  if (result.shape.IsEmpty() && call.operation.family != Family::kUnpool) return {};
  const Tensors tensors = {call.Source(), call.Values(), result};
  switch (call.operation.family) {
    case Family::kPool: return RunWindows(call, tensors, host);
    case Family::kAdaptivePool:
    case Family::kResize: return RunToSize(call, tensors, host);
    case Family::kCrop: return RunCrops(call, tensors, host);
    case Family::kUnpool: return RunUnpool(call, result, host);
    case Family::kWarp: break;
  }
  return RunWarp(call, result, host);
}

}  // namespace tf_dynpool
