// Runs the custom call on the CPU: unpacks buffers and calls the core.
#include <vector>

#include "cc/core/operations.h"
#include "cc/kernels/thread_pool_host.h"
#include "cc/xla/custom_call.h"
#include "xla/ffi/api/ffi.h"

namespace xla::ffi {
// TensorFlow exports this in every supported version, and declares it only in some.
const XLA_FFI_Api* GetXlaFfiApi();
}  // namespace xla::ffi

namespace tf_dynpool {
namespace {

namespace ffi = xla::ffi;
using Extents = ffi::Span<const int64_t>;

DType ToDType(ffi::DataType type) {
  switch (type) {
    case ffi::F16: return DType::kFloat16;
    case ffi::BF16: return DType::kBFloat16;
    case ffi::F32: return DType::kFloat32;
    case ffi::F64: return DType::kFloat64;
    case ffi::S8: return DType::kInt8;
    case ffi::S16: return DType::kInt16;
    case ffi::S32: return DType::kInt32;
    case ffi::S64: return DType::kInt64;
    case ffi::U16: return DType::kUInt16;
    case ffi::U32: return DType::kUInt32;
    case ffi::U64: return DType::kUInt64;
    default: return DType::kUInt8;
  }
}

// XLA does not check a dynamic size against its bound.
Status ToOperand(const ffi::AnyBuffer& buffer, const Shape& shape, Operand* operand) {
  const Shape capacity = Shape::Of(buffer.dimensions());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] < 0 || shape[axis] > capacity[axis]) {
      return InvalidArgument("A tensor of shape ", shape, " exceeds its bound under XLA, ",
                             capacity, ". Raise the bound.");
    }
  }
  *operand =
      Operand::InMemory(ToDType(buffer.element_type()), shape, capacity, buffer.untyped_data());
  return {};
}

Status Call(const Operation& operation, const Options& options, const Shape& static_shape,
            ffi::RemainingArgs arguments, const ffi::AnyBuffer& output, int32_t* output_extents,
            Host& host) {
  const int count = static_cast<int>(arguments.size()) - 1;
  const int64_t* extents = arguments.get<ffi::AnyBuffer>(count)->typed_data<int64_t>();
  std::vector<Operand> storage(count);
  for (int i = 0; i < count; ++i) {
    const ffi::AnyBuffer buffer = *arguments.get<ffi::AnyBuffer>(i);
    const size_t rank = buffer.dimensions().size();
    DYNPOOL_RETURN_IF_ERROR(ToOperand(buffer, Shape::Of(Extents(extents, rank)), &storage[i]));
    extents += rank;
  }
  const Operands operands = {storage.data(), count};

  Shape shape;
  DYNPOOL_RETURN_IF_ERROR(ResultShape(operation, options, operands, &shape));
  if (!shape.IsCompatibleWith(static_shape)) {
    return InvalidArgument("The output has shape ", shape, ", but was compiled for ", static_shape,
                           ".");
  }
  Operand result;
  DYNPOOL_RETURN_IF_ERROR(ToOperand(output, shape, &result));
  std::copy(shape.begin(), shape.end(), output_extents);
  return Run(operation, options, operands, result, host);
}

ffi::Error Handle(ffi::ThreadPool pool, ffi::RemainingArgs arguments,
                  ffi::Result<ffi::AnyBuffer> output,
                  ffi::Result<ffi::BufferR1<ffi::S32>> output_extents, std::string_view op,
                  Extents shape, bool channels_first, int32_t padding, bool ceil_mode,
                  bool fixed_channels, bool align_corners, bool half_pixel_centers,
                  bool preserve_aspect_ratio, Extents size_bound) {
  const Options options = {channels_first,
                           static_cast<Padding>(padding),
                           ceil_mode,
                           fixed_channels,
                           align_corners,
                           half_pixel_centers,
                           preserve_aspect_ratio,
                           Shape::Of(size_bound)};
  ThreadPoolHost host(static_cast<int>(pool.num_threads()),
                      [&](std::function<void()> task) { pool.Schedule(std::move(task)); });
  const Status status = Call(*FindOperation(op), options, Shape::Of(shape), arguments, *output,
                             output_extents->typed_data(), host);
  if (status.ok()) return ffi::Error::Success();
  return {status.code() == Status::Code::kOutOfMemory ? ffi::ErrorCode::kResourceExhausted
                                                      : ffi::ErrorCode::kInvalidArgument,
          status.message()};
}

XLA_FFI_DEFINE_HANDLER(kHandler, Handle,
                       ffi::Ffi::Bind()
                           .Ctx<ffi::ThreadPool>()
                           .RemainingArgs()
                           .Ret<ffi::AnyBuffer>()
                           .Ret<ffi::BufferR1<ffi::S32>>()
                           .Attr<std::string_view>("op")
                           .Attr<Extents>("shape")
                           .Attr<bool>("channels_first")
                           .Attr<int32_t>("padding")
                           .Attr<bool>("ceil_mode")
                           .Attr<bool>("fixed_channels")
                           .Attr<bool>("align_corners")
                           .Attr<bool>("half_pixel_centers")
                           .Attr<bool>("preserve_aspect_ratio")
                           .Attr<Extents>("size_bound"));

XLA_FFI_REGISTER_HANDLER(ffi::GetXlaFfiApi(), kCustomCallTarget, "Host", kHandler);

}  // namespace
}  // namespace tf_dynpool
