// Runs the checks in the emulator.
#include <cstdlib>
#include <cstring>

#include "cc/core/cuda/run.h"
#include "tests/cuda/backend.h"
#include "tests/cuda/emulator.h"

void emulator::Launch(void*, unsigned blocks, unsigned threads,
                      const std::function<void()>& kernel) {
  RunGrid(blocks, threads, kernel);
}

void emulator::ReadBack(void* host, const void* device, int64_t bytes, void*) {
  backend::Copy(host, device, bytes);
}

namespace backend {

void* Allocate(int64_t bytes) {
  void* memory;
  if (posix_memalign(&memory, tf_dynpool::cuda::Device::kAlignment, bytes) != 0) std::abort();
  // Far out of range as an index, so that an entry that nothing wrote shows. Most of a huge
  // buffer stays untouched, and takes no memory.
  return std::memset(memory, 0x7f, std::min<int64_t>(bytes, 1 << 26));
}

void Free(void* memory) { std::free(memory); }

void Copy(void* target, const void* source, int64_t bytes) {
  if (bytes > 0) std::memcpy(target, source, bytes);
}

void SetReversed(bool is_reversed) { emulator::is_reversed = is_reversed; }

}  // namespace backend
