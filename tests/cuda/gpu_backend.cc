#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>

#include "tests/cuda/backend.h"

namespace backend {
namespace {

void Check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(error));
  std::exit(2);
}

}  // namespace

void* Allocate(int64_t bytes) {
  void* memory;
  Check(cudaMalloc(&memory, bytes));
  return memory;
}

void Free(void* memory) { Check(cudaFree(memory)); }

void Copy(void* target, const void* source, int64_t bytes) {
  Check(cudaMemcpy(target, source, bytes, cudaMemcpyDefault));
}

void SetReversed(bool) {}

}  // namespace backend
