// Tables of pooling windows, and what all paths of the window-max engine share.
#pragma once

#include "cc/core/call/operations.h"
#include "cc/core/cpu/tiling/tiling.h"
#include "cc/core/geometry/pool_axis.h"

namespace tf_dynpool {

// The inputs of one output, less its padding, split at a pivot that a run of overlapping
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

  bool Overlaps() const { return axis.Span() > axis.stride; }
  // The distance over which windows overlap, in inputs.
  int64_t Overlap() const { return std::clamp<int64_t>(axis.Span() - axis.stride, 0, axis.input); }
  // The number of outputs that span `factor` times that.
  int64_t OutputsPerOverlap(int64_t factor) const { return factor * Overlap() / axis.stride + 1; }

  // The most inputs that the windows of a tile of `extent` outputs span.
  int64_t MostInputs(int64_t extent) const {
    return LongestReach(axis.output, extent, [&](Range outputs) { return axis.InputsOf(outputs); });
  }

  // What the windows of `outputs` span, padding included.
  Range SpanOf(Range outputs) const {
    return {axis.StartOf(outputs.begin), axis.StartOf(outputs.end - 1) + axis.Span()};
  }

  // Moves a cut between tiles back to where a window starts. Padding would otherwise put it inside
  // one, which both tiles then take in their slow loop.
  int64_t CutAtWindow(int64_t cut) const {
    if (cut == axis.input) return cut;
    return std::max<int64_t>(cut - (cut + axis.pad_before) % axis.stride, 0);
  }

  // The inputs that decide who wins any window over `inputs`.
  Range DecidingInputs(Range inputs) const {
    return Hull(inputs, axis.InputsOf(axis.OutputsOver(inputs)));
  }
};

inline constexpr int64_t kSmallWindow = 3;
// Narrower pixels go through strips. The slower gradient kernels allow twice this.
inline constexpr int64_t kStripPixelBytes = 16;

// A step of mirror.h.
struct Mirror {
  Images input, result;
};

// What all paths of the engine know of a call.
struct MaxPoolPlan {
  // Fills in the tables, in `scratch`.
  Status Tabulate(const PoolAxis& down, const PoolAxis& along, Scratch& scratch);

  Tile SourceOf(const Tile& tile) const {
    return tile.WithRows(rows.axis.InputsOf(tile.rows)).WithCols(cols.axis.InputsOf(tile.cols));
  }
  bool WindowsOverlap() const { return rows.Overlaps() || cols.Overlaps(); }
  // Dense, not empty, and at most kSmallWindow on a side.
  bool HasSmallWindows() const;
  // Whether a pass along rows may take each as one run of numbers, with its padding.
  bool SuitsFlatRows() const;

  // Whether the kernel takes minima by itself. See mirror.h.
  bool MirrorsAsItLoads() const { return false; }

  Layout LayoutOf(int64_t min_rows, int64_t min_cols) const;
  // Room for `down` packs in a pass down `plane`, or `along` in one along it.
  Buffer TakeLine(Carver& carver, const TileSize& plane, int64_t down, int64_t along) const;

  Images input;
  // What the gradient kernels move to or from the winners.
  Images values;
  Images result;
  int64_t lane_bytes;
  Extreme extreme;
  // Whether the result holds the winners themselves.
  bool gives_extremes = false;
  WindowTable rows = {}, cols = {};
  Strips strips = {};
};

}  // namespace tf_dynpool
