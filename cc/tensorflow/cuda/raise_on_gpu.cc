// The handler of BoundedRaise on a GPU, which waits for the GPU and reads the failure back.
#include "cc/tensorflow/xla/bounded/raise.h"

// From CUDA's runtime, whose headers the adapters are compiled without.
extern "C" {
int cudaMemcpyAsync(void* to, const void* from, size_t bytes, int direction, void* stream);
int cudaStreamSynchronize(void* stream);
}

namespace tf_dynpool {
namespace {

ffi::Error RaiseOnGpu(void* stream, ffi::BufferR1<ffi::S64> failure, ffi::Result<ffi::AnyBuffer>,
                      std::string_view messages) {
  constexpr int kDeviceToHost = 2;
  std::vector<int64_t> copy(failure.element_count());
  int error = cudaMemcpyAsync(copy.data(), failure.typed_data(), failure.size_bytes(),
                              kDeviceToHost, stream);
  if (error == 0) error = cudaStreamSynchronize(stream);
  if (error == 0) return ErrorOf(messages, copy);
  return {ffi::ErrorCode::kInternal,
          "Could not read the checks back from the GPU: CUDA error " + std::to_string(error) + "."};
}

XLA_FFI_DEFINE_HANDLER(kGpuRaiseHandler, RaiseOnGpu,
                       ffi::Ffi::Bind()
                           .Ctx<ffi::PlatformStream<void*>>()
                           .Arg<ffi::BufferR1<ffi::S64>>()
                           .Ret<ffi::AnyBuffer>()
                           .Attr<std::string_view>("messages"));

XLA_FFI_REGISTER_HANDLER(ffi::GetXlaFfiApi(), kRaiseTarget, "CUDA", kGpuRaiseHandler);

}  // namespace
}  // namespace tf_dynpool
