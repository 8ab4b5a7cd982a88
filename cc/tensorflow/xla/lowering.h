// What all our XLA kernels share.
#pragma once

#include <cstdlib>
#include <string_view>

#include "cc/core/base/status.h"
#include "cc/host/host_memory.h"
#include "cc/tensorflow/register_kernel.h"
#include "tensorflow/compiler/tf2xla/xla_op_kernel.h"
#include "tensorflow/compiler/tf2xla/xla_op_registry.h"

namespace tf_dynpool {

// In bytes. A lowering is not told how much an accelerator has, so that is more than any.
inline int64_t MemoryOf(bool is_cpu) { return is_cpu ? HostMemoryBytes() : int64_t{1} << 42; }

inline bool HasRank(tensorflow::XlaOpKernelContext* context, int input, size_t rank) {
  const auto shape = context->InputXlaShape(input);
  return shape.ok() && shape->IsArray() && shape->dimensions().size() == rank;
}

inline Status ReadPortableSetting(bool* is_portable) {
  const char* const variable = std::getenv("TF_DYNPOOL_XLA");
  const std::string_view setting = variable ? variable : "";
  *is_portable = setting == "portable";
  if (*is_portable || setting == "kernels" || setting.empty()) return {};
  return InvalidArgument("TF_DYNPOOL_XLA is \"", variable,
                         "\". Set it to kernels or portable, or unset it.");
}

// XLA turns its registrations into kernels once, at the first op that runs, and
// this library may load later. The plain registrations cover that case.
template <typename Kernel>
void RegisterLowering(const char* name, tensorflow::XlaOpRegistrationBuilder& registration) {
  tensorflow::XlaOpRegistrar{registration.Build(MakeKernel<Kernel>)};
  for (const char* device :
       {tensorflow::DEVICE_CPU_XLA_JIT, tensorflow::DEVICE_GPU_XLA_JIT, "XLA_TPU_JIT"}) {
    RegisterKernel<Kernel>(tensorflow::KernelDefBuilder(name).Device(device).Priority(1));
  }
}

}  // namespace tf_dynpool
