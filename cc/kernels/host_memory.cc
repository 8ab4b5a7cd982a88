#include "cc/kernels/host_memory.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

namespace tf_dynpool {
namespace {

constexpr uint64_t kNoLimit = std::numeric_limits<int64_t>::max();

// The least limit of a control group and its ancestors. A container sees only some of them.
uint64_t GroupLimit(const std::string& mount, std::string group, const char* file) {
  uint64_t least = kNoLimit;
  for (;; group.resize(group.rfind('/'))) {
    uint64_t limit;
    if (std::ifstream(mount + group + file) >> limit) least = std::min(least, limit);
    if (group.find('/') == group.npos) return least;
  }
}

uint64_t ContainerLimit(const std::string& root) {
  uint64_t least = kNoLimit;
  std::ifstream groups(root + "/proc/self/cgroup");
  const std::string mount = root + "/sys/fs/cgroup";
  for (std::string id, controller, group; std::getline(groups, id, ':') &&
                                          std::getline(groups, controller, ':') &&
                                          std::getline(groups, group);) {
    if (controller.empty()) {
      least = std::min(least, GroupLimit(mount, group, "/memory.max"));
    } else if (controller == "memory") {
      least = std::min(least, GroupLimit(mount + "/memory", group, "/memory.limit_in_bytes"));
    }
  }
  return least;
}

}  // namespace

int64_t HostMemoryBytes(const char* root) {
  uint64_t least = kNoLimit;
  if (struct sysinfo machine; sysinfo(&machine) == 0) {
    least = std::min<uint64_t>(machine.totalram * machine.mem_unit, ContainerLimit(root)) +
            machine.totalswap * machine.mem_unit;
  }
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit;
    if (getrlimit(resource, &limit) == 0) least = std::min<uint64_t>(least, limit.rlim_cur);
  }
  return static_cast<int64_t>(least);
}

}  // namespace tf_dynpool
