#include "cc/core/tiling.h"

#include "cc/core/cpu_kernels.h"
#include "cc/core/subnormals.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif
#if defined(DYNPOOL_GUARD_SCRATCH)
#include <sanitizer/asan_interface.h>
#endif

namespace tf_dynpool {
namespace {

constexpr int64_t kMinChannels = 64;
// Kernels that were chosen for wide pixels count on at least this many channels in any tile.
constexpr int64_t kChannelGroup = 16;
// Enough to even out a worker that starts late.
constexpr int64_t kTasksPerWorker = 8;

// A worker's buffers share one block, so AddressSanitizer must be told where each ends.
#if defined(DYNPOOL_GUARD_SCRATCH)
constexpr int64_t kGuardBytes = kMaxVectorBytes;
void Guard(char* begin, char* end) { ASAN_POISON_MEMORY_REGION(begin, end - begin); }
#else
constexpr int64_t kGuardBytes = 0;
void Guard(char*, char*) {}
#endif

int64_t RoomFor(int64_t bytes) { return RoundUp(bytes, kMaxVectorBytes) + kGuardBytes; }

template <typename AnyBuffers, typename Visitor>
void ForEachBuffer(AnyBuffers& buffers, Visitor visit) {
  for (auto& plane : buffers.planes) visit(plane);
  for (auto& strip : buffers.strips) visit(strip);
  visit(buffers.line);
}

int64_t TotalBytes(const BufferBytes& bytes) {
  int64_t total = 0;
  ForEachBuffer(bytes, [&](int64_t size) { total += RoomFor(size); });
  return total;
}

Workspace Carve(char* memory, const BufferBytes& bytes) {
  const auto take = [&](int64_t size) {
    char* const buffer = memory;
    memory += RoomFor(size);
    Guard(buffer + size, memory);
    return static_cast<void*>(buffer);
  };
  return {{take(bytes.planes[0]), take(bytes.planes[1]), take(bytes.planes[2])},
          {take(bytes.strips[0]), take(bytes.strips[1]), take(bytes.strips[2])},
          take(bytes.line)};
}

class Grid {
 public:
  Grid(const Images& images, const TileSize& size) : images_(images), size_(size) {}

  int64_t Count() const {
    return CeilDiv(images_.count, size_.images) * CeilDiv(images_.height, size_.rows) *
           CeilDiv(images_.width, size_.cols) * CeilDiv(images_.channels, size_.channels);
  }

  Tile At(int64_t index) const {
    const auto next = [&](int64_t extent, int64_t step) {
      const int64_t parts = CeilDiv(extent, step);
      const int64_t begin = index % parts * step;
      index /= parts;
      return Range{begin, std::min(begin + step, extent)};
    };
    const Range channels = WidenLastSlice(next(images_.channels, size_.channels));
    const Range cols = next(images_.width, size_.cols);
    const Range rows = next(images_.height, size_.rows);
    return {next(images_.count, size_.images), rows, cols, channels};
  }

 private:
  // Moves the last cut back, if it would leave less than kChannelGroup.
  Range WidenLastSlice(Range slice) const {
    const auto moved = [&](int64_t cut) {
      const int64_t rest = images_.channels - cut;
      return cut > 0 && rest > 0 && rest < kChannelGroup ? cut - kChannelGroup : cut;
    };
    return {moved(slice.begin), moved(slice.end)};
  }

  Images images_;
  TileSize size_;
};

TileSize ChooseTileSize(const TiledJob& job, const TiledJob::Layout& layout, int workers) {
  const Thresholds& thresholds = ActiveThresholds();
  const Images& result = layout.result;
  TileSize size = {1, result.height, result.width, result.channels};
  const int64_t wanted_tiles = workers == 1 ? 1 : 2 * workers;
  const auto count = [&] { return Grid(result, size).Count(); };
  const auto plane_bytes = [&] {
    const int64_t tile_bytes = PlaneBytes(size, SizeOf(result.dtype));
    const BufferBytes bytes = job.BytesFor(size);
    return std::max(tile_bytes, bytes.planes[0] + bytes.planes[1] + bytes.planes[2]);
  };
  const auto is_too_large = [&](int64_t limit) {
    return count() < wanted_tiles || TotalBytes(job.BytesFor(size)) > limit;
  };

  while (size.rows > layout.min_rows &&
         (count() < wanted_tiles || plane_bytes() > thresholds.preferred_tile)) {
    size.rows = RoundUp(CeilDiv(size.rows, 2), layout.min_rows);
  }
  while (size.cols >= 2 * layout.min_cols && is_too_large(thresholds.cache)) {
    size.cols = CeilDiv(size.cols, 2);
  }
  // Slices of pixels lie a power of two apart as a rule, and so use the cache badly.
  while (!layout.needs_whole_pixels && size.channels >= 2 * kMinChannels &&
         is_too_large(8 * thresholds.cache)) {
    size.channels = RoundUp(CeilDiv(size.channels, 2), kChannelGroup);
  }
  // A few tiles should be equal, and as many for each thread. Repeating some work beats leaving
  // one idle.
  if (workers > 1 && count() < 4 * workers) {
    int64_t bands = CeilDiv(result.height, size.rows);
    const int64_t per_band = count() / bands;
    while (bands * per_band % workers != 0 &&
           result.height / (bands + 1) > layout.min_rows / (bands * per_band < workers ? 8 : 2)) {
      ++bands;
    }
    size.rows = CeilDiv(result.height, bands);
  }
  // Small images share a tile, so that their rows fill a strip together.
  if (count() == result.count) {
    while (size.images < result.count && count() >= 2 * wanted_tiles &&
           plane_bytes() <= thresholds.preferred_tile / 2) {
      size.images = std::min(2 * size.images, result.count);
    }
  }
  return size;
}

// Each task is a run of neighbouring tiles, which share cache lines.
class TileTasks final : public Host::Tasks {
 public:
  TileTasks(const TiledJob& job, const TiledJob::Layout& layout, const Grid& grid,
            int64_t tiles_per_task, char* memory, const BufferBytes& bytes)
      : job_(job),
        layout_(layout),
        grid_(grid),
        tiles_per_task_(tiles_per_task),
        memory_(memory),
        bytes_(bytes) {}

  void Run(int worker, int64_t task) override {
    const ScopedSubnormals mode(layout_.flush_subnormals);
    const CpuKernels& kernels = ActiveCpuKernels(layout_.traffic);
    const Workspace workspace = Carve(memory_ + worker * TotalBytes(bytes_), bytes_);
    const int64_t end = std::min((task + 1) * tiles_per_task_, grid_.Count());
    for (int64_t index = task * tiles_per_task_; index < end; ++index) {
      job_.RunTile(kernels, grid_.At(index), workspace);
    }
#if defined(__x86_64__)
    _mm_sfence();  // Streaming stores are not otherwise ordered before the task's end.
#endif
  }

 private:
  const TiledJob& job_;
  const TiledJob::Layout& layout_;
  const Grid& grid_;
  int64_t tiles_per_task_;
  char* memory_;
  BufferBytes bytes_;
};

}  // namespace

Status TiledJob::Run(const Layout& layout, Host& host) const {
  const Thresholds& thresholds = ActiveThresholds();
  int64_t workers =
      std::clamp<int64_t>(layout.traffic / thresholds.traffic_per_worker, 1, host.NumThreads());
  const TileSize size = ChooseTileSize(*this, layout, static_cast<int>(workers));
  const Grid grid(layout.result, size);
  const BufferBytes bytes = BytesFor(size);
  const int64_t worker_bytes = TotalBytes(bytes);
  workers = std::min(workers, grid.Count());
  // Huge windows need huge tiles: give up threads rather than outgrow the data.
  if (worker_bytes > 8 * thresholds.cache) {
    workers = std::clamp<int64_t>(layout.traffic / worker_bytes, 1, workers);
  }

  Scratch scratch(host);
  char* memory;
  DYNPOOL_RETURN_IF_ERROR(scratch.Borrow(workers * worker_bytes, &memory));
  const int64_t tiles_per_task = CeilDiv(grid.Count(), workers * kTasksPerWorker);
  TileTasks tasks(*this, layout, grid, tiles_per_task, memory, bytes);
  host.ParallelFor(static_cast<int>(workers), CeilDiv(grid.Count(), tiles_per_task), tasks);
  return {};
}

}  // namespace tf_dynpool
