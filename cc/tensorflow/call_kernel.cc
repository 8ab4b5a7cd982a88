#include "cc/tensorflow/call_kernel.h"

#include "absl/container/inlined_vector.h"
#include "cc/core/cpu/run.h"
#include "cc/host/thread_pool_host.h"
#include "cc/tensorflow/register_kernel.h"
#include "tensorflow/core/platform/threadpool.h"
#include "tensorflow/core/util/work_sharder.h"

namespace tf_dynpool {
namespace {

[[maybe_unused]] const bool kRegisteredOnCpu = [] {
  for (const Operation& operation : kOperations) {
    RegisterKernel<CpuKernel>(
        tensorflow::KernelDefBuilder(operation.name).Device(tensorflow::DEVICE_CPU));
  }
  return true;
}();

}  // namespace

void CallKernel::Compute(tensorflow::OpKernelContext* context) {
  absl::InlinedVector<Operand, kMaxOperands> operands;
  for (int i = 0; i < node_.OperandCount(); ++i) {
    const tensorflow::Tensor& input = context->input(i);
    const DType dtype = node_.input_types[i];
    operands.push_back(IsOnHost(node_.operation, i) ? ToOperand(input, dtype)
                                                    : ToUnreadOperand(input, dtype));
  }
  const Call call = node_.CallOn(operands.data());

  Shape shape;
  OP_REQUIRES_OK(context, ToTensorFlow(ResultShape(call, &shape)));
  if (shape.Product(0, shape.rank()) * SizeOf(call.result_type) >= kBytesWorthChecking) {
    OP_REQUIRES_OK(context, CheckFitsInMemory(shape, call.result_type, MemoryLimit(context)));
  }
  tensorflow::Tensor* result;
  const tensorflow::TensorShape result_shape(absl::MakeConstSpan(shape.begin(), shape.end()));
  OP_REQUIRES_OK(context, context->allocate_output(0, result_shape, &result));
  OP_REQUIRES_OK(context,
                 ToTensorFlow(Fill(context, call, ToUnreadOperand(*result, call.result_type))));
}

Status CpuKernel::Fill(tensorflow::OpKernelContext* context, const Call& call,
                       const Operand& result) const {
  // tf.data lowers the per-thread limit, since it runs examples side by side.
  const auto& pool = *context->device()->tensorflow_cpu_worker_threads();
  ThreadPoolHost host(
      std::min(pool.num_threads, tensorflow::GetPerThreadMaxParallelism()),
      [&](std::function<void()> task) { pool.workers->Schedule(std::move(task)); }, result);
  return Run(call, result, host);
}

}  // namespace tf_dynpool
