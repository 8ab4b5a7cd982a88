#include "cc/core/cpu_kernels.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <limits>

namespace tf_dynpool {

namespace baseline {
extern const CpuKernels kKernels;
}
#if defined(__x86_64__)
namespace avx2 {
extern const CpuKernels kKernels;
}
namespace avx512 {
extern const CpuKernels kKernels;
}
#endif

namespace {

constexpr char kSetting[] = "TF_DYNPOOL_CPU";
constexpr const char* kInstructionSets[] = {"baseline", "avx2", "avx512"};

// The index in kInstructionSets that the setting allows, or -1 if it is invalid.
int ReadCap() {
  const char* setting = std::getenv(kSetting);
  int level = std::size(kInstructionSets) - 1;
  if (setting == nullptr || *setting == '\0') return level;
  while (level >= 0 && std::strcmp(setting, kInstructionSets[level]) != 0) --level;
  return level;
}

// A core slows down for a while after it has used AVX-512, which costs more than this much work.
constexpr int64_t kTrafficWorthAvx512 = 16 << 10;

// The features tested here are the flags in build_support/compiler.py.
const CpuKernels& Choose([[maybe_unused]] int cap) {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (cap >= 2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    return avx512::kKernels;
  }
  // Every CPU with AVX2 has F16C, which not every compiler can ask about.
  if (cap >= 1 && __builtin_cpu_supports("avx2")) return avx2::kKernels;
#endif
  return baseline::kKernels;
}

Thresholds ChooseThresholds() {
  Thresholds thresholds;
#if defined(__x86_64__)
  __builtin_cpu_init();
  // These write past the cache more slowly than into lines that they have asked for.
  if (__builtin_cpu_is("skylake-avx512") || __builtin_cpu_is("cascadelake")) {
    thresholds.streamed_result = std::numeric_limits<int64_t>::max();
  }
#endif
  return thresholds;
}

}  // namespace

const CpuKernels& ActiveCpuKernels(int64_t traffic) {
  static const CpuKernels &best = Choose(ReadCap()), &narrow = Choose(std::min(ReadCap(), 1));
  return traffic < kTrafficWorthAvx512 ? narrow : best;
}

const Thresholds& ActiveThresholds() {
  static const Thresholds thresholds = ChooseThresholds();
  return thresholds;
}

Status CheckCpuSetting() {
  if (ReadCap() >= 0) return {};
  return InvalidArgument(kSetting, " is \"", std::getenv(kSetting),
                         "\". Set it to baseline, avx2 or avx512, or unset it.");
}

}  // namespace tf_dynpool

// For the Python loader, which calls these through ctypes.
extern "C" {

[[gnu::visibility("default")]] const char* tf_dynpool_instruction_set() {
  return tf_dynpool::ActiveCpuKernels(tf_dynpool::kTrafficWorthAvx512).instruction_set;
}

[[gnu::visibility("default")]] const char* tf_dynpool_setting_error() {
  static const tf_dynpool::Status status = tf_dynpool::CheckCpuSetting();
  return status.message();
}
}
