// Transposes between planes and the channels of pixels, a square of vectors at a time.
#include "cc/core/cpu/simd/transpose.h"

#include "cc/core/cpu/tiling/channels_last.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

template <typename Lane>
struct Rows {
  Lane* data;
  int64_t pitch;

  Rows From(int64_t row, int64_t col) const { return {data + row * pitch + col, pitch}; }
};

template <typename Lane>
[[gnu::noinline, gnu::flatten]] void MoveSquare(Rows<Lane> from, Rows<Lane> to) {
  using V = Vec<Lane, kLanes<Lane>>;
  TransposeSquare<Lane>([&](int i) { return LoadUnaligned<V>(from.data + i * from.pitch); },
                        [&](int i, V lanes) { StoreUnaligned(to.data + i * to.pitch, lanes); });
}

// The last square of an axis overlaps the one before it. A shorter axis goes through a copy.
template <typename Lane>
void MoveMatrix(Rows<Lane> from, Rows<Lane> to, int64_t rows, int64_t cols) {
  constexpr int64_t N = kLanes<Lane>;
  const int64_t height = std::min(rows, N), width = std::min(cols, N);
  Lane before[N * N], after[N * N];
  if (height < N || width < N) std::fill_n(before, N * N, 0);
  for (int64_t down = 0; down < rows; down += N) {
    for (int64_t along = 0; along < cols; along += N) {
      const int64_t row = std::min(down, rows - height), col = std::min(along, cols - width);
      if (height == N && width == N) {
        MoveSquare(from.From(row, col), to.From(col, row));
        continue;
      }
      for (int64_t i = 0; i < height; ++i) {
        std::memcpy(before + i * N, from.From(row + i, col).data, width * sizeof(Lane));
      }
      MoveSquare<Lane>({before, N}, {after, N});
      for (int64_t i = 0; i < width; ++i) {
        std::memcpy(to.From(col + i, row).data, after + i * N, height * sizeof(Lane));
      }
    }
  }
}

template <typename Lane>
void MoveBlocks(const Transposition& job, const Tile& tile) {
  const Images &planar = job.planar, &wide = job.pixels;
  const int64_t first = tile.rows.begin * job.kBlock, channels = wide.channels;
  const int64_t count = std::min(tile.rows.end * job.kBlock, wide.height * wide.width) - first;
  for (int64_t example = tile.images.begin; example < tile.images.end; ++example) {
    const auto planes = Rows<Lane>{static_cast<Lane*>(planar.data), planar.image_stride}.From(
        example * job.planes_per_example, first);
    const auto pixels =
        Rows<Lane>{static_cast<Lane*>(wide.data) + example * wide.image_stride, channels}.From(
            first, 0);
    job.gives_pixels ? MoveMatrix(planes, pixels, channels, count)
                     : MoveMatrix(pixels, planes, count, channels);
  }
}

}  // namespace

template <>
void ComputeTile(const Transposition& job, const Tile& tile, Workspace) {
  switch (SizeOf(job.pixels.dtype)) {
    case 1: return MoveBlocks<uint8_t>(job, tile);
    case 2: return MoveBlocks<uint16_t>(job, tile);
    case 4: return MoveBlocks<uint32_t>(job, tile);
    default: return MoveBlocks<uint64_t>(job, tile);
  }
}

}  // namespace tf_dynpool::DYNPOOL_ISA
