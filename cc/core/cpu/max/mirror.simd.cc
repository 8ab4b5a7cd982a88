// Reverses the order of elements by flipping bits.
#include "cc/core/cpu/max/windows.h"
#include "cc/core/cpu/simd/passes.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

// Both may be the same row. The bytes of `flips` repeat with each element.
void FlipRow(char* target, const char* source, int64_t length, uint64_t flips) {
  using Words = Vec<uint64_t, kLanes<uint64_t>>;
  int64_t at = 0;
#pragma GCC unroll 4
  for (; at + kVectorBytes <= length; at += kVectorBytes) {
    StoreUnaligned(target + at, LoadUnaligned<Words>(source + at) ^ flips);
  }
  for (; at + 8 <= length; at += 8) {
    StoreUnaligned(target + at, LoadUnaligned<uint64_t>(source + at) ^ flips);
  }
  for (; at < length; ++at, flips >>= 8) target[at] = static_cast<char>(source[at] ^ flips);
}

}  // namespace

template <>
void ComputeTile(const Mirror& job, const Tile& tile, Workspace) {
  const int64_t size = SizeOf(job.input.dtype);
  uint64_t flips = IsInteger(job.input.dtype) ? ~uint64_t{0} : 0;
  for (int64_t bit = 8 * size - 1; bit < 64; bit += 8 * size) flips |= uint64_t{1} << bit;
  const Tile bytes = {tile.images, tile.rows, tile.cols, {0, job.input.channels * size}};
  using Bytes = Block<Plain<char>>;
  ForEachRow([&](int64_t pixel, auto out,
                 auto in) { FlipRow(out.data, in.data, pixel * tile.cols.size(), flips); },
             Bytes::Of(job.result.AsBytes(), bytes), Bytes::Of(job.input.AsBytes(), bytes));
}

}  // namespace tf_dynpool::DYNPOOL_ISA
