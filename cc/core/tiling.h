// Cuts a call into tiles that fit the cache, and spreads them over threads.
//
// Tiles decide the speed only: each kernel computes an element the same way in
// any tile, so results do not depend on the number of threads.
#pragma once

#include <array>
#include <cstdint>

#include "cc/core/host.h"
#include "cc/core/images.h"

namespace tf_dynpool {

struct CpuKernels;

// One value for each scratch buffer of a worker.
template <typename T>
struct Buffers {
  // Results of one pass over a tile, for the next pass.
  std::array<T, 3> planes{};
  // Transposed rows: the output of a pass along rows, then its inputs.
  std::array<T, 3> strips{};
  // The running state of a kernel along one line.
  T line{};
};
using BufferBytes = Buffers<int64_t>;
using Workspace = Buffers<void*>;

struct TileSize {
  int64_t images, rows, cols, channels;
};

// The distance between rows of a plane. Long rows are aligned, and kept off
// the powers of two at which they would evict one another.
inline int64_t PlaneRowBytes(int64_t bytes) {
  if (bytes < 4 * kMaxVectorBytes) return bytes;
  const int64_t aligned = RoundUp(bytes, kMaxVectorBytes);
  return aligned % 1024 == 0 ? aligned + kMaxVectorBytes : aligned;
}

inline int64_t PlaneBytes(const TileSize& size, int64_t lane_bytes) {
  return size.images * size.rows * PlaneRowBytes(size.cols * size.channels * lane_bytes);
}

// Pixels narrower than `pixel_limit` bytes waste most of a vector, so a pass
// along rows puts a different row in each lane, if there are enough of them.
inline bool PrefersStrips(const Images& images, int64_t lane_bytes, int64_t pixel_limit) {
  return images.channels * lane_bytes < pixel_limit &&
         4 * images.count * images.height * lane_bytes >= kMaxVectorBytes;
}

inline int64_t StripBytes(int64_t cols, int64_t channels) {
  return cols * channels * kMaxVectorBytes;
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

// Work on a result, tile by tile.
class TiledJob {
 public:
  struct Layout {
    Images result;
    // The bytes of all inputs and the result.
    int64_t traffic;
    // Below these, neighbouring tiles repeat too much of each other's work.
    // As a rule, rows come in multiples of `min_rows`.
    int64_t min_rows, min_cols;
    // Subnormals count as zero, as in stock TensorFlow's arithmetic.
    bool flush_subnormals;
    bool needs_whole_pixels = false;
  };

  Status Run(const Layout& layout, Host& host) const;

  virtual BufferBytes BytesFor(const TileSize& size) const = 0;
  virtual void RunTile(const CpuKernels& kernels, const Tile& tile,
                       const Workspace& workspace) const = 0;

 protected:
  ~TiledJob() = default;
};

// For the jobs that compute in floats.
inline TiledJob::Layout ArithmeticLayout(const Images& input, const Images& result,
                                         int64_t min_rows) {
  return {result, input.Bytes() + result.Bytes(), min_rows, /*min_cols=*/16,
          /*flush_subnormals=*/true};
}

}  // namespace tf_dynpool
