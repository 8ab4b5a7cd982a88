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
