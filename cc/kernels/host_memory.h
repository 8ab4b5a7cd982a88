// How much memory this process could get.
#pragma once

#include <cstdint>

namespace tf_dynpool {

// Smaller blocks are left to the allocator, since asking takes a few system calls.
inline constexpr int64_t kBytesWorthChecking = 1 << 28;

// The least that the machine, the container and the process's own limits allow. Linux grants
// more than that, and kills the process that touches it. Tests pass a `root` that mimics /.
int64_t HostMemoryBytes(const char* root = "");

}  // namespace tf_dynpool
