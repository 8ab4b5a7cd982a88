#include "cc/core/cpu/tiling/tuning.h"

#include <algorithm>
#include <limits>

namespace tf_dynpool {

// The features tested here are the flags in build_support/compiler.py.
InstructionSet WidestOfThisCpu() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    return InstructionSet::kAvx512;
  }
  // Every CPU with AVX2 has F16C, which not every compiler can ask about.
  if (__builtin_cpu_supports("avx2")) return InstructionSet::kAvx2;
#endif
  return InstructionSet::kBaseline;
}

InstructionSet InstructionSetFor(DType input, DType result, int64_t traffic) {
  const InstructionSet widest = WidestFor(traffic);
  const auto has_avx512 = [](auto zero) { return kHasAvx512<decltype(zero)>; };
  return VisitDType(input, has_avx512) && VisitDType(result, has_avx512)
             ? widest
             : std::min(widest, InstructionSet::kAvx2);
}

InstructionSet WidestFor(int64_t traffic) {
  const Tuning& tuning = ActiveTuning();
  return traffic < tuning.traffic_worth_avx512 ? std::min(tuning.widest, InstructionSet::kAvx2)
                                               : tuning.widest;
}

Tuning& ActiveTuning() {
  static Tuning active = [] {
    Tuning tuning;
#if defined(__x86_64__)
    // These write past the cache more slowly than into lines that they have asked for.
    if (__builtin_cpu_is("skylake-avx512") || __builtin_cpu_is("cascadelake")) {
      tuning.streamed_result = std::numeric_limits<int64_t>::max();
    }
#endif
    return tuning;
  }();
  return active;
}

}  // namespace tf_dynpool
