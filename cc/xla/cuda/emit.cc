// Emits the custom call for a GPU, and registers its handler with TensorFlow's XLA.
#include "cc/core/cuda/run.h"
#include "cc/ops/bridge.h"
#include "cc/xla/cuda/handler.h"
#include "cc/xla/custom_call.h"
#include "cc/xla/emitters.h"
#include "cc/xla/ffi_bridge.h"

namespace tf_dynpool {

absl::StatusOr<Padded> EmitCudaCall(const LoweredCall& lowered) {
  const Operand result = Operand::At(lowered.call.result_type, lowered.shape,
                                     Shape::Of(lowered.buffer.dimensions()), nullptr);
  cuda::Arena planner;
  const Status status = cuda::RunCompiled(lowered.call, result, {}, planner);
  if (!status.ok()) return ToTensorFlow(status);
  return EmitCustomCall(lowered, planner.used());
}

XLA_FFI_REGISTER_HANDLER(ffi::GetXlaFfiApi(), kCustomCallTarget, "CUDA", tf_dynpool_cuda_handler);

}  // namespace tf_dynpool
