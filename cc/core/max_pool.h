// The window-max engine on the CPU: plans a call and hands its tiles to the kernels.
#pragma once

#include <cstdint>

#include "cc/core/host.h"
#include "cc/core/images.h"
#include "cc/core/pool_axis.h"
#include "cc/core/tiling.h"

namespace tf_dynpool {

// The real inputs of one output, split at a pivot that a run of overlapping
// windows shares: `head` of them before it and `tail` from it on. One scan
// backwards and one forwards from the pivot then serve the whole run, so the
// cost does not depend on the window (van Herk; Gil and Werman).
struct Window {
  int32_t first;
  int32_t head;
  int32_t tail;

  int32_t Taps() const { return head + tail; }
};

struct WindowTable {
  PoolAxis axis;
  // One per output.
  const Window* windows;
  // The distance between the inputs of a window.
  int64_t step;
  // The Period() of the axis.
  int64_t period;
  // The most inputs in any window.
  int64_t taps;
  // Whether scans from a pivot beat reading each window in full.
  bool slides;
  // Or else, whether windows are a step apart and long enough for any four to share an input.
  bool reads_fours;

  // What the windows of `outputs` span, padding included.
  Range SpanOf(Range outputs) const {
    return {axis.StartOf(outputs.begin), axis.StartOf(outputs.end - 1) + axis.Span()};
  }

  // The inputs that decide who wins any window over `inputs`.
  Range RivalsOf(Range inputs) const {
    return Hull(inputs, axis.InputsOf(axis.OutputsOver(inputs)));
  }
};

// How a winner's place becomes a flat index.
struct IndexLayout {
  // Images per example, padding included, and true channels per pixel. One of them is 1.
  int64_t planes, channels;
  // What each earlier example adds.
  int64_t example_size;
};

// How a pass along rows fills its vectors.
enum class RowPass {
  kPixels,
  kStrips,
  // As runs of numbers, with their padding.
  kFlat,
};

struct MaxPoolPlan {
  Images input;
  // What the gradient kernels move to or from the winners.
  Images values;
  Images result;
  WindowTable rows, cols;
  // Whether all windows are dense, not empty, and at most kSmallWindow on a side.
  bool has_small_windows;
  RowPass row_pass;
  IndexLayout index_layout;

  bool UsesStrips() const { return row_pass == RowPass::kStrips; }
  bool HasFlatRows() const { return row_pass == RowPass::kFlat; }
  bool WindowsOverlap() const {
    return rows.axis.Span() > rows.axis.stride || cols.axis.Span() > cols.axis.stride;
  }
};

inline constexpr int64_t kSmallWindow = 3;
// The fewest that `scatter_small` takes, and the fewest if windows overlap.
inline constexpr int64_t kSmallScatterChannels = 4, kOverlappingScatterChannels = 8;

// The scratch that `scatter_small` takes for a tile, whose pixels have `sum_bytes` as sums.
struct SmallScatterLayout {
  // Of each row that goes past the cache.
  static constexpr int64_t kStagedBytes = 1 << 10;

  SmallScatterLayout(const MaxPoolPlan& plan, int64_t cols, int64_t sum_bytes)
      : pixel_bytes(RoundUp(sum_bytes, kMaxVectorBytes)) {
    const PoolAxis& along = plan.cols.axis;
    if (plan.WindowsOverlap()) {
      ring_bytes = kSmallWindow * cols * pixel_bytes;
    } else if (plan.result.outgrows_cache && SizeOf(plan.result.dtype) >= 4 &&
               pixel_bytes == sum_bytes && along.stride == along.ksize) {
      staged_windows = CeilDiv(kStagedBytes, along.stride * pixel_bytes);
      stage_bytes = kSmallWindow * staged_windows * along.stride * pixel_bytes;
    }
  }

  int64_t pixel_bytes, ring_bytes = 0;
  int64_t staged_windows = 0, stage_bytes = 0;
};

// The rows of scratch that `scatter_short` takes for a tile.
struct ShortScatterLayout {
  static constexpr int64_t kLongestWindow = 1 << 13;

  ShortScatterLayout(const MaxPoolPlan& plan, int64_t cols, int64_t pixel_bytes)
      : carried_rows(std::max<int64_t>(plan.rows.axis.ksize - plan.rows.axis.stride, 0)),
        finished_rows(plan.rows.axis.ksize - carried_rows),
        margin_bytes(RoundUp((plan.cols.axis.ksize - 1) * pixel_bytes, kMaxVectorBytes)),
        row_bytes(PlaneRowBytes(
            RoundUp(2 * margin_bytes + cols * pixel_bytes + kPackBytes, kMaxVectorBytes))) {}

  int64_t Bytes() const { return (4 + carried_rows) * row_bytes + finished_rows * kPackBytes; }

  int64_t carried_rows, finished_rows;
  int64_t margin_bytes, row_bytes;
};

// The maximum of each window.
Status WindowMax(const PoolAxis& rows, const PoolAxis& cols, const Images& input,
                 const Images& result, Host& host);

// Adds each of `values`, one per window, to the position of that window's winner.
Status ScatterToWinners(const PoolAxis& rows, const PoolAxis& cols, const Images& input,
                        const Images& values, const Images& result, Host& host);

// Takes from `values`, one per input, the one at each window's winner.
Status GatherFromWinners(const PoolAxis& rows, const PoolAxis& cols, const Images& input,
                         const Images& values, const Images& result, Host& host);

// The flat index of each window's winner, or -1. An image has fewer than 2^31 pixels.
Status IndexWinners(const PoolAxis& rows, const PoolAxis& cols, const IndexLayout& layout,
                    const Images& input, const Images& result, Host& host);

}  // namespace tf_dynpool
