// Minima, as the maxima of a mirror image: a float changes its sign, and an integer all its bits.
#pragma once

#include "cc/core/cpu/max/windows.h"

namespace tf_dynpool {

// Runs a job of the engine. For a minimum each tile first mirrors the inputs that it compares, in
// the cache, which spares the build a second copy of every kernel. `reach(table, range)` gives
// those inputs along an axis.
template <typename Job, typename Reach>
Status RunForExtreme(Job job, Layout layout, Host& host, Reach reach) {
  if (job.extreme == Extreme::kMaximum || job.MirrorsAsItLoads())
    return RunTiles(job, layout, host);
  layout.needs_whole_pixels = true;
  job.result.outgrows_cache &= !job.gives_extremes;
  const int64_t size = SizeOf(job.input.dtype), channels = job.input.channels;
  Buffer plane;
  const auto carve = [&](const TileSize& tile, Carver& carver) {
    const auto most = [&](const WindowTable& table, int64_t extent, int64_t step) {
      return LongestReach(extent, step, [&](Range range) { return reach(table, range); });
    };
    job.Carve(tile, carver);
    plane = carver.Take(PlaneBytes({tile.images, most(job.rows, layout.result.height, tile.rows),
                                    most(job.cols, layout.result.width, tile.cols), channels},
                                   size));
  };
  const auto kernel = KernelFor<Job>(layout);
  const auto mirror = KernelFor<Mirror>(layout);
  const auto compute = [&](const Tile& tile, Workspace workspace) {
    NoteRun(Path::kMirror);
    const Tile source =
        tile.WithRows(reach(job.rows, tile.rows)).WithCols(reach(job.cols, tile.cols));
    Job mirrored = job;
    mirrored.input = job.input.HeldIn(workspace.At(plane), source,
                                      PlaneRowBytes(source.cols.size() * channels * size) / size);
    mirror({job.input, mirrored.input}, source, workspace);
    kernel(mirrored, tile, workspace);
    if (job.gives_extremes) mirror({job.result, job.result}, tile, workspace);
  };
  return RunTiles(Job::kPath, layout, host, carve, compute);
}

// For a job whose tiles count windows.
template <typename Job>
Status RunOverWindows(const Job& job, const Layout& layout, Host& host) {
  return RunForExtreme(job, layout, host, [](const WindowTable& table, Range outputs) {
    return table.axis.InputsOf(outputs);
  });
}

}  // namespace tf_dynpool
