// The GPU kernel of every op. Its short geometry is in host memory, so it can raise as on the CPU.
#include <vector>

#include "cc/core/cuda/run.h"
#include "cc/tensorflow/call_kernel.h"
#include "cc/tensorflow/register_kernel.h"
#include "xla/stream_executor/stream.h"

namespace tf_dynpool {
namespace {

// TensorFlow frees in the order of its stream, so scratch need only outlive the launches.
class TensorFlowDevice final : public cuda::Device {
 public:
  explicit TensorFlowDevice(tensorflow::OpKernelContext* context) : context_(context) {
    stream = context->op_device_context()->stream()->platform_specific_handle().stream;
  }

  Status Allocate(int64_t bytes, void** memory) override {
    tensorflow::Tensor& tensor = tensors_.emplace_back();
    if (!context_->allocate_temp(tensorflow::DT_UINT8, {bytes}, &tensor).ok()) {
      return Status(Status::Code::kOutOfMemory, "Could not allocate ", bytes,
                    " bytes of scratch memory on the GPU. Use a smaller size or batch.");
    }
    *memory = tensor.data();
    return {};
  }

 private:
  tensorflow::OpKernelContext* context_;
  std::vector<tensorflow::Tensor> tensors_;
};

class GpuKernel final : public CallKernel {
 public:
  using CallKernel::CallKernel;

 private:
  bool IsOnHost(const Operation& operation, int input) const override {
    return !operation.StaysOnDevice(input);
  }

  int64_t MemoryLimit(tensorflow::OpKernelContext* context) const override {
    const auto stats = context->device()->GetAllocator({})->GetStats();
    const int64_t limit = stats ? stats->bytes_limit.value_or(0) : 0;
    return limit > 0 ? limit : std::numeric_limits<int64_t>::max();
  }

  Status Fill(tensorflow::OpKernelContext* context, const Call& call,
              const Operand& result) const override {
    TensorFlowDevice device(context);
    return cuda::Run(call, result, device);
  }
};

[[maybe_unused]] const bool kRegisteredOnGpu = [] {
  for (const Operation& operation : kOperations) {
    tensorflow::KernelDefBuilder definition(operation.name);
    definition.Device(tensorflow::DEVICE_GPU);
    for (Input input : operation.geometry) {
      if (!IsDeviceTable(input)) definition.HostMemory(NameOf(input));
    }
    if (operation.HasXlaConstants()) definition.HostMemory("xla_constants");
    if (operation.role == Role::kOutputShape) {
      RegisterKernel<CpuKernel>(definition.HostMemory(operation.result));
    } else {
      RegisterKernel<GpuKernel>(definition);
    }
  }
  return true;
}();

}  // namespace
}  // namespace tf_dynpool
