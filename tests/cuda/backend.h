// What the checks run the kernels on: a GPU, or the emulator.
#pragma once

#include <cstdint>

namespace backend {

// Each aborts on failure.
void* Allocate(int64_t bytes);
void Free(void* memory);
// In either direction, after all that was launched.
void Copy(void* target, const void* source, int64_t bytes);

// The order in which the emulator runs threads and blocks. A GPU has its own.
void SetReversed(bool is_reversed);

}  // namespace backend
