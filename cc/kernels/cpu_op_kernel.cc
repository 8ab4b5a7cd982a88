// The CPU kernel of every op: unpacks tensors, allocates, and calls the core.
#include "absl/container/inlined_vector.h"
#include "cc/kernels/register_kernel.h"
#include "cc/kernels/thread_pool_host.h"
#include "cc/ops/bridge.h"
#include "tensorflow/core/platform/threadpool.h"
#include "tensorflow/core/util/work_sharder.h"

namespace tf_dynpool {
namespace {

class CpuOpKernel final : public tensorflow::OpKernel {
 public:
  explicit CpuOpKernel(tensorflow::OpKernelConstruction* context)
      : OpKernel(context),
        operation_(*FindOperation(type_string())),
        attributes_(ReadAttributes(*context)) {}

  void Compute(tensorflow::OpKernelContext* context) override {
    const int count = context->num_inputs() - attributes_.xla_constants;
    absl::InlinedVector<Operand, 6> storage;
    for (int i = 0; i < count; ++i) storage.push_back(ToOperand(context->input(i)));
    const Call call = {operation_,
                       attributes_.options,
                       {storage.data(), count},
                       ToDType(context->expected_output_dtype(0))};

    Shape shape;
    OP_REQUIRES_OK(context, ToTensorFlow(ResultShape(call, &shape)));
    OP_REQUIRES_OK(context, CheckFitsInMemory(shape, context->expected_output_dtype(0)));
    tensorflow::Tensor* result;
    const tensorflow::TensorShape result_shape(absl::MakeConstSpan(shape.begin(), shape.end()));
    OP_REQUIRES_OK(context, context->allocate_output(0, result_shape, &result));

    // tf.data lowers the per-thread limit, since it runs examples side by side.
    const auto& pool = *context->device()->tensorflow_cpu_worker_threads();
    ThreadPoolHost host(
        std::min(pool.num_threads, tensorflow::GetPerThreadMaxParallelism()),
        [&](std::function<void()> task) { pool.workers->Schedule(std::move(task)); });
    OP_REQUIRES_OK(context, ToTensorFlow(Run(call, ToOperand(*result), host)));
  }

 private:
  const Operation& operation_;
  const Attributes attributes_;
};

[[maybe_unused]] const bool kRegistered = [] {
  for (const Operation& operation : kOperations) {
    RegisterKernel<CpuOpKernel>(
        tensorflow::KernelDefBuilder(operation.name).Device(tensorflow::DEVICE_CPU));
  }
  return true;
}();

}  // namespace
}  // namespace tf_dynpool
