// Nearest-neighbour resizing, which moves pixels as bytes.
#include "cc/core/cpu/passes.h"
#include "cc/core/cpu/tile_kernels.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

using Bytes = Line<Plain<uint8_t>>;

// Copies pixels of `size` bytes, which is at least N, with moves of N bytes.
template <int N>
void Pick(const int32_t* cols, int64_t size, Bytes out, Bytes in) {
  if constexpr (N > 1) {
    if (size < N) return Pick<N / 2>(cols, size, out, in);
  }
  const auto [begin, end] = out.positions;
  if (size == N) {
#pragma GCC unroll 4
    for (int64_t col = begin; col < end; ++col) std::memcpy(out.At(col), in.At(cols[col]), N);
    return;
  }
  for (int64_t col = begin; col < end; ++col) {
    uint8_t* const target = out.At(col);
    const uint8_t* const source = in.At(cols[col]);
    ForEachVector<N>(size,
                     [=](int64_t offset) { std::memcpy(target + offset, source + offset, N); });
  }
}

}  // namespace

void NearestTile(const NearestPlan& plan, const Tile& tile, const Workspace&) {
  using Pixels = Block<Plain<uint8_t>>;
  const Pixels input = Pixels::Of(plan.input, tile.WithCols({0, plan.input.width}), plan.rows);
  const Pixels result = Pixels::Of(plan.result, tile);
  for (int64_t image = 0; image < tile.images.size(); ++image) {
    for (int64_t row = 0; row < tile.rows.size(); ++row) {
      if (row > 0 && input.Row(image, row) == input.Row(image, row - 1) && result.HasDenseRows()) {
        std::memcpy(result.Row(image, row), result.Row(image, row - 1), result.RowLength());
      } else {
        Pick<kVectorBytes>(plan.cols, tile.channels.size(), result.Along(image, row),
                           input.Along(image, row));
      }
    }
  }
}

}  // namespace tf_dynpool::DYNPOOL_ISA
