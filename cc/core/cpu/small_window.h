// Reads windows of up to 3 x 3 directly, where two passes do not pay.
#pragma once

#include "cc/core/cpu/passes.h"
#include "cc/core/max_pool.h"

namespace tf_dynpool::DYNPOOL_ISA {

// Calls `visit(col, tap)` for each of the `outputs` in one row of windows, where
// `tap(y, x)` points to a pixel of that window. One that is smaller than kSide,
// or cut short by the border, repeats its last taps, which cannot win twice.
template <int kSide, typename Codec, typename Visitor>
DYNPOOL_INLINE void ForEachSmallWindow(const MaxPoolPlan& plan, const Block<Codec>& input,
                                       int64_t image, int64_t row, Range outputs, Visitor visit) {
  const auto position = [](const Window& window, int index) {
    return window.first + std::min(index, window.Taps() - 1);
  };
  const typename Codec::Stored* rows[kSide];
#pragma GCC unroll 3
  for (int y = 0; y < kSide; ++y) {
    rows[y] = input.Row(image, position(plan.rows.windows[row], y) - input.tile.rows.begin);
  }
  const Window* const windows = plan.cols.windows;
  const int64_t first_col = input.tile.cols.begin, col_stride = input.col_stride;
  for (int64_t col = outputs.begin; col < outputs.end; ++col) {
    int64_t cols[kSide];
#pragma GCC unroll 3
    for (int x = 0; x < kSide; ++x) cols[x] = (position(windows[col], x) - first_col) * col_stride;
    visit(col, [&](int y, int x) { return rows[y] + cols[x]; });
  }
}

// Asks for what a later window of the row will read. Several rows that advance
// in bursts are more than the hardware's prefetcher keeps up with.
template <int kSide, typename Tap>
DYNPOOL_INLINE void PrefetchLaterWindow(Tap tap, int64_t offset, int64_t bytes_ahead) {
#pragma GCC unroll 6
  for (int i = 0; i < 2 * kSide; ++i) {
    __builtin_prefetch(reinterpret_cast<const char*>(tap(i / 2, i % 2) + offset) + bytes_ahead);
  }
}

inline bool IsTwoByTwo(const MaxPoolPlan& plan) {
  return std::max(plan.rows.taps, plan.cols.taps) <= 2;
}

}  // namespace tf_dynpool::DYNPOOL_ISA
