// Cuts a call into tiles that fit the cache, and spreads them over threads.
//
// Tiles decide the speed only: each kernel computes an element the same way in
// any tile, so results do not depend on the number of threads.
#pragma once

#include "cc/core/cpu/tiling/images.h"
#include "cc/core/cpu/tiling/workspace.h"

namespace tf_dynpool {

// Pixels narrower than `pixel_limit` bytes waste most of a vector, so a pass
// along rows puts a different row in each lane, if there are enough of them.
inline bool PrefersStrips(const Images& images, int64_t lane_bytes, int64_t pixel_limit) {
  return Allows(Path::kStrips) && images.channels * lane_bytes < pixel_limit &&
         4 * images.count * images.height * lane_bytes >= kMaxVectorBytes;
}

// The longest `reach(range)` when `extent` is cut into ranges of `step`.
template <typename Reach>
int64_t LongestReach(int64_t extent, int64_t step, Reach reach) {
  int64_t longest = 0;
  for (int64_t begin = 0; begin < extent; begin += step) {
    longest = std::max(longest, reach(Range{begin, std::min(begin + step, extent)}).size());
  }
  return longest;
}

// The most rows of the result that `reach` serves from `input_rows` rows.
template <typename Reach>
int64_t RowsServedBy(int64_t input_rows, int64_t height, Reach reach) {
  const int64_t all_rows = reach(Range{0, height}).size();
  if (input_rows >= all_rows) return height;
  int64_t rows = input_rows * height / all_rows + 1;
  while (rows > 1 && LongestReach(height, rows, reach) > input_rows) rows -= rows / 32 + 1;
  return rows;
}

// Along rows of floats, this many share each look at a table, unless their pixels are wider.
inline constexpr int kSharingRows = 4, kMostSharingChannels = 64;

// Tiles of a resize overlap by a row or two, which this many rows make up for.
inline int64_t RowsPerTile(bool use_strips, int64_t lane_bytes) {
  return use_strips ? kMaxVectorBytes / lane_bytes : 8;
}

// The fewest channels of any tile that takes only some.
inline constexpr int64_t kChannelGroup = 16;

struct Layout {
  // `other_bytes` are those of any further input.
  Layout(const Images& input, const Images& result, int64_t other_bytes = 0)
      : result(result),
        traffic(input.Bytes() + result.Bytes() + other_bytes),
        instruction_set(InstructionSetFor(input.dtype, result.dtype, traffic)) {}

  Images result;
  int64_t traffic;
  InstructionSet instruction_set;
  // Below these, neighbouring tiles repeat too much of each other's work.
  // As a rule, rows come in multiples of `min_rows`.
  int64_t min_rows = 1, min_cols = 16;
  bool needs_whole_pixels = false;
  // Subnormals count as zero, as in stock TensorFlow's arithmetic.
  bool flushes_subnormals = true;
};

// A job is a struct with a `kPath`, and a `Carve(size, carver)` that fills in its Buffers for tiles
// up to that size. A .simd.cc file specializes this for it.
#define DYNPOOL_DECLARE_KERNELS(instruction_set)                           \
  namespace instruction_set {                                              \
  template <typename Job>                                                  \
  void ComputeTile(const Job& job, const Tile& tile, Workspace workspace); \
  }
DYNPOOL_DECLARE_KERNELS(baseline)
DYNPOOL_DECLARE_KERNELS(avx2)
DYNPOOL_DECLARE_KERNELS(avx512)

Status RunTiles(Path path, const Layout& layout, Host& host,
                const std::function<void(const TileSize&, Carver&)>& carve,
                const std::function<void(const Tile&, Workspace)>& compute);

template <typename Job>
auto KernelFor([[maybe_unused]] const Layout& layout) {
#if defined(__x86_64__)
  if (layout.instruction_set == InstructionSet::kAvx2) return avx2::ComputeTile<Job>;
  if (layout.instruction_set == InstructionSet::kAvx512) return avx512::ComputeTile<Job>;
#endif
  return baseline::ComputeTile<Job>;
}

template <typename Job>
Status RunTiles(Job job, const Layout& layout, Host& host) {
  const auto kernel = KernelFor<Job>(layout);
  return RunTiles(
      Job::kPath, layout, host,
      [&](const TileSize& size, Carver& carver) { job.Carve(size, carver); },
      [&](const Tile& tile, Workspace workspace) { kernel(job, tile, workspace); });
}

// Calls `body(part, host)` for the parts of a batch, such as crops, that each make a call of their
// own. Threads share each part, unless there are enough to go around or each is too small to share.
template <typename Body>
Status RunParts(int64_t count, int64_t traffic, Host& host, Body body) {
  const int threads = host.NumThreads();
  const int64_t worth_sharing = 2 * ActiveTuning().traffic_per_worker;
  const bool deals_out =
      traffic >= worth_sharing && (count >= 4 * threads || traffic < count * worth_sharing);
  const int workers = static_cast<int>(std::clamp<int64_t>(count, 1, threads));
  SerialHost serial(host);
  return RunTasks(deals_out ? host : serial, workers, count,
                  [&](int, int64_t part) { return body(part, deals_out ? serial : host); });
}

}  // namespace tf_dynpool
