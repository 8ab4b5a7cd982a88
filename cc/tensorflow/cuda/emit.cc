// Emits the custom call for a GPU, and registers its handler with TensorFlow's XLA.
#include "cc/core/cuda/run.h"
#include "cc/ffi/bridge.h"
#include "cc/ffi/cuda/handler.h"
#include "cc/ffi/custom_call.h"
#include "cc/tensorflow/bridge.h"
#include "cc/tensorflow/xla/emitters.h"

namespace tf_dynpool {

absl::StatusOr<Padded> EmitCudaCall(const LoweredCall& lowered) {
  const Operand result = Operand::At(lowered.call.result_type, lowered.shape,
                                     Shape::Of(lowered.buffer.dimensions()), nullptr);
  cuda::Arena planner;
  const Status status = cuda::RunCompiled(lowered.call, result, {}, planner);
  if (!status.ok()) return ToTensorFlow(status);
  Padded padded = EmitCustomCall(lowered, planner.used());
  if (cuda::IsKnownBeforeTheRun(lowered.call)) {
    padded.is_valid = xla::ConstantR0(padded.buffer.builder(), true);
  }
  return padded;
}

XLA_FFI_REGISTER_HANDLER(ffi::GetXlaFfiApi(), kCustomCallTarget, "CUDA", tf_dynpool_cuda_handler);

}  // namespace tf_dynpool
