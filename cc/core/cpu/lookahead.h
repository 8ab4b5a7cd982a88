// Fetches what a later step will read, while this one computes or writes.
#pragma once

#include "cc/core/cpu/vec.h"

namespace tf_dynpool::DYNPOOL_ISA {

// `address` may lie beyond its buffer, which is harmless.
template <int kBytes = 64>
DYNPOOL_INLINE void Prefetch(uintptr_t address) {
#pragma GCC unroll 2
  for (int byte = 0; byte < kBytes; byte += 64) {
    __builtin_prefetch(reinterpret_cast<void*>(address + byte), 0, 2);
  }
}

// For a loop that goes through memory kCount elements at a time. Only with AVX-512, where one
// instruction serves a whole vector, and whose Xeons wait long for each line that they write.
template <int kCount, typename T>
DYNPOOL_INLINE void PrefetchAhead(const T* here, int64_t bytes = 2048) {
  if constexpr (kVectorBytes == 64 && kCount * sizeof(T) >= 32) {
#pragma GCC unroll 2
    for (size_t byte = 0; byte < kCount * sizeof(T); byte += 64) {
      __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(here) + bytes + byte));
    }
  }
}

// A place in some rows.
struct Lookahead {
  // Asks for kBytes of each row, and moves on by `step`.
  template <int kBytes = 64>
  DYNPOOL_INLINE void Advance() {
    for (int64_t row = 0; row < rows; ++row) Prefetch<kBytes>(address + row * pitch);
    address += step;
  }

  // Spares a tight loop the count of rows.
  DYNPOOL_INLINE Lookahead OneRow() const { return {address, 0, step, 1}; }

  uintptr_t address, pitch, step;
  int64_t rows;
};

}  // namespace tf_dynpool::DYNPOOL_ISA
