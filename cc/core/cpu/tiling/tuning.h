// What steers the CPU's planners. It decides the speed only. Sizes are in bytes.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cc/core/base/dtype.h"
#include "cc/core/cpu/tiling/paths.h"

namespace tf_dynpool {

enum class InstructionSet { kBaseline, kAvx2, kAvx512 };
inline constexpr const char* kInstructionSetNames[] = {"baseline", "avx2", "avx512"};

constexpr int VectorBytesOf(InstructionSet set) { return 16 << static_cast<int>(set); }

InstructionSet WidestOfThisCpu();

// Only these types have all special paths. That keeps the build short.
template <typename T>
inline constexpr bool kIsCommon =
    std::is_same_v<T, float> || sizeof(T) == 2 || std::is_same_v<T, uint8_t>;

// For the same reason, the other integers have AVX-512 kernels only for maxima, copies and the
// input of bilinear resizes.
template <typename T>
inline constexpr bool kHasAvx512 = kIsCommon<T> || std::is_same_v<T, double>;

// For a job that reads and writes `traffic` bytes.
InstructionSet WidestFor(int64_t traffic);
InstructionSet InstructionSetFor(DType input, DType result, int64_t traffic);

struct Tuning {
  // Less than this takes no longer than waking a thread.
  int64_t traffic_per_worker = 256 << 10;
  // Short bands alternate reading with writing, which keeps memory busy.
  int64_t preferred_tile = 32 << 10;
  // Rows and pixels are cut only to stay within the L2 cache.
  int64_t cache = 384 << 10;
  // What goes through both passes of a 3-D op at a time, so that the second finds the results
  // of the first in the cache.
  int64_t chunk = 1 << 20;
  // With its input, a result of this size is more than a typical last-level cache holds.
  int64_t streamed_result = 24 << 20;
  // A core slows down for a while after it has used AVX-512, which costs more than this much work.
  int64_t traffic_worth_avx512 = 16 << 10;
  InstructionSet widest = WidestOfThisCpu();
  // For benchmarks. Another path may add in another order.
  uint64_t avoided_paths = 0;
};

// Change it only between calls.
Tuning& ActiveTuning();

inline bool Allows(Path path) { return !(ActiveTuning().avoided_paths & BitOf(path)); }

}  // namespace tf_dynpool
