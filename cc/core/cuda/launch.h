// All that the kernels need from CUDA beyond its keywords. The tests include their
// own version first, which runs the kernels on the host.
#ifndef DYNPOOL_CUDA_LAUNCH_H_
#define DYNPOOL_CUDA_LAUNCH_H_

#include <cuda_runtime_api.h>

#include "cc/core/cuda/run.h"

namespace tf_dynpool::cuda {

inline Status LaunchFailure(cudaError_t error) {
  const char* const kReinstall =
      " reinstall tf_dynpool from source on this machine, without TF_DYNPOOL_CUDA_ARCHS.";
  const auto failure = [&](auto... advice) {
    return Status(
        error == cudaErrorMemoryAllocation ? Status::Code::kOutOfMemory : Status::Code::kInternal,
        "Could not launch a CUDA kernel of tf_dynpool: ", cudaGetErrorString(error), ".",
        advice...);
  };
  if (error == cudaErrorInsufficientDriver || error == cudaErrorCallRequiresNewerDriver ||
      error == cudaErrorUnsupportedPtxVersion) {
    return failure(" Update the driver to one for CUDA ", CUDART_VERSION / 1000, ".",
                   CUDART_VERSION % 1000 / 10, ", or", kReinstall);
  }
  if (error != cudaErrorNoKernelImageForDevice) return failure();
  int device = 0, major = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
  if (major >= 7) return failure(" To get code for this GPU,", kReinstall);
  return failure(
      " They need compute capability 7.0. Reinstall tf_dynpool with TF_DYNPOOL_CUDA=skip, or hide "
      "this GPU with CUDA_VISIBLE_DEVICES.");
}

template <typename Job>
Status LaunchBlocks(void (*kernel)(Job), unsigned blocks, unsigned threads, void* stream, Job job) {
  void* arguments[] = {&job};
  const cudaError_t error = cudaLaunchKernel(reinterpret_cast<void*>(kernel), blocks, threads,
                                             arguments, 0, static_cast<cudaStream_t>(stream));
  return error == cudaSuccess ? Status() : LaunchFailure(error);
}

// Waits for all that was launched on `stream`.
inline Status ReadBack(void* host, const void* device, int64_t bytes, void* stream) {
  const auto queue = static_cast<cudaStream_t>(stream);
  cudaError_t error = cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, queue);
  if (error == cudaSuccess) error = cudaStreamSynchronize(queue);
  if (error == cudaSuccess) return {};
  return Status(Status::Code::kInternal,
                "Could not read a check back from the GPU: ", cudaGetErrorString(error), ".");
}

// The same pointer, but one that the compiler cannot take apart to add an offset in 64 bits.
template <typename T>
__device__ T* Pinned(T* pointer) {
  asm("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

__device__ inline float FromFloat16(Float16 half) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(static_cast<uint16_t>(half)));
  return value;
}

__device__ inline Float16 ToFloat16(float value) {
  uint16_t half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
  return Float16{half};
}

}  // namespace tf_dynpool::cuda

#endif  // DYNPOOL_CUDA_LAUNCH_H_
