// Stands in for the core's launch.h, so that the kernels compile as C++ and run on the host.
#ifndef DYNPOOL_CUDA_LAUNCH_H_
#define DYNPOOL_CUDA_LAUNCH_H_

#include <utility>

#include "cc/core/cuda/run.h"
#include "tests/cuda/emulator.h"

#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __noinline__
// One block runs at a time.
#define __shared__ static
#define __syncthreads() static_cast<void>(::emulator::Barrier(__LINE__, false))
#define __syncthreads_or(vote) ::emulator::Barrier(__LINE__, vote)
#define __syncthreads_and(vote) !::emulator::Barrier(__LINE__, !(vote))
#define __clzll __builtin_clzll

namespace tf_dynpool::cuda {

// One thread runs at a time.
template <typename T>
void atomicAdd(T* target, T value) {
  *target += value;
}
template <typename T>
void atomicOr(T* target, T value) {
  *target |= value;
}
inline int atomicMax(int* target, int value) { return std::exchange(*target, Max(*target, value)); }

template <typename Job>
Status LaunchBlocks(void (*kernel)(Job), unsigned blocks, unsigned threads, void* stream, Job job) {
  static_assert(sizeof job <= 4096, "CUDA's limit for the arguments of a kernel");
  emulator::Launch(stream, blocks, threads, [&] { kernel(job); });
  return {};
}

inline Status ReadBack(void* host, const void* device, int64_t bytes, void* stream) {
  emulator::ReadBack(host, device, bytes, stream);
  return {};
}

template <typename T>
T* Pinned(T* pointer) {
  return pointer;
}

inline float FromFloat16(Float16 half) { return __builtin_bit_cast(_Float16, half); }
inline Float16 ToFloat16(float value) {
  return __builtin_bit_cast(Float16, static_cast<_Float16>(value));
}

}  // namespace tf_dynpool::cuda

#endif  // DYNPOOL_CUDA_LAUNCH_H_
