// Applies TF_DYNPOOL_CPU, and lets Python read and steer the CPU's kernels through ctypes.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iterator>

#include "cc/core/cpu/tiling/tuning.h"
#include "cc/host/export.h"

namespace tf_dynpool {

// An empty name lifts the limit. False for an unknown one.
DYNPOOL_EXPORT bool tf_dynpool_limit_instruction_set(const char* name) {
  int level = std::size(kInstructionSetNames) - 1;
  while (*name != '\0' && level >= 0 && std::strcmp(name, kInstructionSetNames[level]) != 0)
    --level;
  if (level < 0) return false;
  ActiveTuning().widest = std::min(static_cast<InstructionSet>(level), WidestOfThisCpu());
  return true;
}

DYNPOOL_EXPORT const char* tf_dynpool_instruction_set() {
  return kInstructionSetNames[static_cast<int>(ActiveTuning().widest)];
}

// Null past the last. A path's index is its bit in the masks below.
DYNPOOL_EXPORT const char* tf_dynpool_path_name(unsigned index) {
  return index < std::size(kPathNames) ? kPathNames[index] : nullptr;
}
DYNPOOL_EXPORT void tf_dynpool_avoid_paths(uint64_t mask) { ActiveTuning().avoided_paths = mask; }
DYNPOOL_EXPORT uint64_t tf_dynpool_take_paths_run() { return paths_run.exchange(0); }

namespace {

const Status kSettingStatus = [] {
  const char* const setting = std::getenv("TF_DYNPOOL_CPU");
  if (setting == nullptr || tf_dynpool_limit_instruction_set(setting)) return Status();
  return InvalidArgument("TF_DYNPOOL_CPU is \"", setting,
                         "\". Set it to baseline, avx2 or avx512, or unset it.");
}();

}  // namespace

DYNPOOL_EXPORT const char* tf_dynpool_setting_error() { return kSettingStatus.message(); }

}  // namespace tf_dynpool
