// Fetches the inputs of the next output in a pass down columns. It reads too many rows at once, and
// too little of each, for the hardware to foresee.
#pragma once

#include "cc/core/cpu/simd/passes.h"
#include "cc/core/cpu/sum/weighted_sum.h"

namespace tf_dynpool::DYNPOOL_ISA {

// Those that `position` does not read, for a loop that takes `step` elements at a time.
template <typename Out, typename In>
DYNPOOL_INLINE Lookahead NextInputs(const TapTable& table, int64_t position, Line<Out> out,
                                    Line<In> in, int64_t step) {
  if (position + 1 == out.positions.end || table.step > 1) return {};
  const Taps &taps = table.taps[position], &next = table.taps[position + 1];
  const int64_t first = std::max(taps.end, next.first);
  constexpr uintptr_t kSize = sizeof *in.data;
  const uintptr_t pitch = in.pitch * kSize;
  return {reinterpret_cast<uintptr_t>(in.data) + (first - in.positions.begin) * pitch, pitch,
          step * kSize, next.end - first};
}

}  // namespace tf_dynpool::DYNPOOL_ISA
