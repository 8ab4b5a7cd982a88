// The sizes, in bytes, at which the CPU's planners change course. They decide the speed only.
#pragma once

#include <cstdint>

namespace tf_dynpool {

struct Thresholds {
  // Less than this takes no longer than waking a thread.
  int64_t traffic_per_worker = 256 << 10;
  // Short bands alternate reading with writing, which keeps memory busy.
  int64_t preferred_tile = 32 << 10;
  // Rows and pixels are cut only to stay within the L2 cache.
  int64_t cache = 384 << 10;
  // What goes through both passes of a 3-D pool at a time, so that the second finds the results
  // of the first in the cache.
  int64_t chunk = 1 << 20;
  // With its input, a result of this size is more than a typical last-level cache holds.
  int64_t streamed_result = 24 << 20;
};

// The core's tests link their own, so that small tensors take every path.
const Thresholds& ActiveThresholds();

}  // namespace tf_dynpool
