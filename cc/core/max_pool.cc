#include "cc/core/max_pool.h"

#include <numeric>

#include "cc/core/cpu_kernels.h"
#include "cc/core/tiling.h"

namespace tf_dynpool {
namespace {

// Narrower pixels go through strips. The slower gradient kernels allow twice this.
constexpr int64_t kStripPixelBytes = 16;

// Four passes of doubling.h. Beyond that, scans keep the cost from growing.
constexpr int64_t kLongestDoubling = 256;

// `scatter_short` cannot cut pixels, and keeps some rows of them.
constexpr int64_t kMostShortChannels = 2048;

// The gradients without scans multiply strides by sizes, which must not overflow.
constexpr int64_t kLongestStride = 1 << 16;

WindowTable MakeWindowTable(const PoolAxis& axis, Window* windows) {
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  const int64_t step = std::min(axis.dilation, std::max<int64_t>(axis.input, 1));
  WindowTable table = {axis, windows, step, axis.Period(), 0, false, false};
  for (int64_t phase = 0; phase < table.period; ++phase) {
    int64_t pivot = 0;
    for (int64_t output = phase; output < axis.output; output += table.period) {
      const auto [first, count] = axis.TapsOf(output);
      if (first >= pivot) pivot = first + count * table.step;
      const int64_t head = table.step == 1 ? pivot - first : (pivot - first) / table.step;
      windows[output] = {static_cast<int32_t>(first), static_cast<int32_t>(head),
                         static_cast<int32_t>(count - head)};
      table.taps = std::max(table.taps, count);
    }
  }
  table.reads_fours =
      axis.stride == 1 && axis.dilation == 1 && !axis.is_adaptive && axis.ksize >= 4;
  // A scan costs about as much as two reads per input and five per output, or as nine taps that
  // four windows share.
  table.slides = table.reads_fours ? table.taps > 9 : (table.taps - 4) / 2 > axis.stride / common;
  return table;
}

bool IsSmall(const PoolAxis& axis) {
  return axis.ksize <= kSmallWindow && axis.dilation == 1 && axis.input > 0;
}

class PoolJob : public TiledJob {
 public:
  Status Execute(const PoolAxis& rows, const PoolAxis& cols, Host& host) {
    if (plan_.result.Bytes() == 0) return {};
    Scratch scratch(host);
    Window* windows;
    DYNPOOL_RETURN_IF_ERROR(scratch.Borrow(rows.output + cols.output, &windows));
    plan_.rows = MakeWindowTable(rows, windows);
    plan_.cols = MakeWindowTable(cols, windows + rows.output);
    plan_.has_small_windows = IsSmall(rows) && IsSmall(cols);
    const auto [min_rows, min_cols, needs_whole_pixels] = Prepare(host.NumThreads());
    const int64_t traffic = plan_.input.Bytes() + plan_.values.Bytes() + plan_.result.Bytes();
    // A strip takes a vector's worth of rows, so tiles hold a whole number of strips.
    const int64_t strip_rows = plan_.UsesStrips() ? kMaxVectorBytes / lane_bytes_ : 1;
    // Rows of fewer elements would leave vectors partly empty.
    const int64_t cols_to_fill = std::max<int64_t>(64 / plan_.input.channels, 8);
    return Run({plan_.result, traffic, RoundUp(min_rows, strip_rows),
                std::max(min_cols, cols_to_fill), /*flush_subnormals=*/false, needs_whole_pixels},
               host);
  }

 protected:
  struct MinimumTile {
    int64_t rows, cols;
    bool has_whole_pixels = false;
  };

  PoolJob(const Images& input, const Images& values, const Images& result, int64_t lane_bytes)
      : plan_{input, values, result, {}, {}, false, RowPass::kPixels, {}},
        lane_bytes_(lane_bytes) {}
  ~PoolJob() = default;

  // Chooses the kernel's path once the tables are there.
  virtual MinimumTile Prepare(int threads) = 0;

  // How many inputs the windows of `tile_extent` outputs span at most.
  static int64_t InputsOf(const WindowTable& table, int64_t tile_extent) {
    return LongestReach(table.axis.output, tile_extent,
                        [&](Range outputs) { return table.axis.InputsOf(outputs); });
  }

  // The distance over which windows overlap, in inputs.
  static int64_t Overlap(const WindowTable& table) {
    const PoolAxis& axis = table.axis;
    return std::clamp<int64_t>(axis.Span() - axis.stride, 0, axis.input);
  }

  // The number of outputs that span `factor` times the overlap.
  static int64_t OutputsPerOverlap(const WindowTable& table, int64_t factor) {
    return factor * Overlap(table) / table.axis.stride + 1;
  }

  // The bytes for `down` vectors in a pass down a tile, or `along` in one along it.
  int64_t LineBytes(const TileSize& plane, int64_t down, int64_t along) const {
    const int64_t pixel = plane.channels * lane_bytes_;
    const int64_t along_bytes = plan_.UsesStrips() ? plane.channels * kMaxVectorBytes : pixel;
    return std::max(down * std::min(plane.cols * pixel, kPackBytes),
                    along * std::min(along_bytes, kPackBytes));
  }

  bool SuitsFlatRows() const {
    const PoolAxis& cols = plan_.cols.axis;
    const int64_t pixel_bytes = plan_.input.channels * lane_bytes_;
    return cols.stride == 1 && cols.dilation == 1 && !cols.is_adaptive && cols.ksize > 1 &&
           cols.ksize <= std::min(kLongestDoubling, 2 * cols.input) && pixel_bytes < kPackBytes &&
           cols.output * pixel_bytes >= kMaxVectorBytes;
  }

  RowPass StripsOrPixels(const Images& images, int64_t pixel_limit) const {
    return PrefersStrips(images, lane_bytes_, pixel_limit) ? RowPass::kStrips : RowPass::kPixels;
  }

  int64_t Strip(int64_t cols) const {
    return plan_.UsesStrips() ? StripBytes(cols, plan_.input.channels) : 0;
  }

  MaxPoolPlan plan_;
  int64_t lane_bytes_;
};

class WindowMaxJob final : public PoolJob {
 public:
  WindowMaxJob(const Images& input, const Images& result)
      : PoolJob(input, input.Slice({}), result, SizeOf(input.dtype)) {}

  BufferBytes BytesFor(const TileSize& size) const override {
    const int64_t cols = plan_.HasFlatRows()
                             ? plan_.cols.SpanOf({0, size.cols}).size() +
                                   CeilDiv(kMaxVectorBytes / lane_bytes_, size.channels)
                             : InputsOf(plan_.cols, size.cols);
    const TileSize plane = {size.images, size.rows, cols, size.channels};
    const auto suffixes = [](const WindowTable& table) {
      return table.slides ? table.taps + 1 : 0;
    };
    return {{PlaneBytes(plane, lane_bytes_)},
            {Strip(size.cols), Strip(plane.cols)},
            LineBytes(plane, suffixes(plan_.rows), suffixes(plan_.cols))};
  }

  void RunTile(const CpuKernels& kernels, const Tile& tile,
               const Workspace& workspace) const override {
    kernels.window_max(plan_, tile, workspace);
  }

 private:
  MinimumTile Prepare(int) override {
    plan_.row_pass =
        SuitsFlatRows() ? RowPass::kFlat : StripsOrPixels(plan_.result, kStripPixelBytes);
    return {MinimumRows(), OutputsPerOverlap(plan_.cols, 4)};
  }

  int64_t MinimumRows() const {
    const WindowTable& rows = plan_.rows;
    if (!rows.slides) return rows.reads_fours ? 4 : 1;
    // With a stride of 1, tiles of this height are cut between the runs that share a pivot, and so
    // repeat no scans. Short runs go in pairs, to share the cost of starting.
    const int64_t run = OutputsPerOverlap(rows, 1);
    return rows.axis.stride > 1 ? OutputsPerOverlap(rows, 2) : run < 24 ? 2 * run : run;
  }
};

class ScatterJob final : public PoolJob {
 public:
  ScatterJob(const Images& input, const Images& values, const Images& result)
      : PoolJob(input, values, result, SizeOf(RealOf(input.dtype))) {}

  BufferBytes BytesFor(const TileSize& size) const override {
    if (method_ == Method::kShort) {
      return {{}, {}, ShortScatterLayout(plan_, size.cols, size.channels * lane_bytes_).Bytes()};
    }
    if (method_ == Method::kSmall) {
      const SmallScatterLayout layout(plan_, size.cols, size.channels * lane_bytes_);
      return {{layout.stage_bytes}, {}, layout.ring_bytes};
    }
    const int64_t cols = OutputsOver(plan_.cols, size.cols);
    const int64_t rival_rows = RivalsOf(plan_.rows, size.rows);
    const int64_t rival_cols = RivalsOf(plan_.cols, size.cols);
    const TileSize maxima = {size.images, rival_rows, cols, size.channels};
    const TileSize sums = {size.images, size.rows, cols, size.channels};
    return {{PlaneBytes(maxima, lane_bytes_), PlaneBytes(sums, lane_bytes_)},
            {plan_.HasFlatRows() ? FlatBytes(cols) : Strip(std::max(size.cols, cols)),
             Strip(rival_cols), Strip(cols)},
            LineBytes(sums, 2 * (rival_rows + plan_.rows.taps + 1),
                      2 * (rival_cols + plan_.cols.taps + 1))};
  }

  void RunTile(const CpuKernels& kernels, const Tile& tile,
               const Workspace& workspace) const override {
    switch (method_) {
      case Method::kSmall: return kernels.scatter_small(plan_, tile, workspace);
      case Method::kShort: return kernels.scatter_short(plan_, tile, workspace);
      case Method::kScans: return kernels.scatter_to_winners(plan_, tile, workspace);
    }
  }

 private:
  enum class Method { kSmall, kShort, kScans };

  MinimumTile Prepare(int threads) override {
    method_ = ChooseMethod();
    // Each tile finds the winners in its overlap again, so it should be a small part.
    const int64_t overlap = Overlap(plan_.rows), min_cols = 8 * Overlap(plan_.cols);
    const int64_t stride = std::min(plan_.rows.axis.stride, plan_.input.height);
    if (method_ == Method::kShort) {
      return {RoundUp(16 * std::max<int64_t>(overlap, 1), stride), min_cols, true};
    }
    if (method_ == Method::kSmall) {
      // Height costs no scratch, and the windows on a cut take a slow loop.
      const int64_t share = plan_.input.count * plan_.input.height / (2 * threads);
      const int64_t rows = std::clamp(share, 16 * overlap, 128 * overlap);
      return {RoundUp(std::max<int64_t>(rows, 1), stride), min_cols};
    }
    plan_.row_pass =
        SuitsFlatRows() ? RowPass::kFlat : StripsOrPixels(plan_.result, 2 * kStripPixelBytes);
    return {RoundUp(std::max<int64_t>(8 * overlap, 1), stride), min_cols};
  }

  // The methods add in different orders, so only the geometry may pick one.
  Method ChooseMethod() const {
    const PoolAxis &rows = plan_.rows.axis, &cols = plan_.cols.axis;
    if (rows.is_adaptive || cols.is_adaptive || std::max(rows.dilation, cols.dilation) > 1 ||
        std::max(rows.stride, cols.stride) > kLongestStride) {
      return Method::kScans;
    }
    const int64_t channels = plan_.input.channels, ksize = std::max(rows.ksize, cols.ksize);
    // Overlapping windows take many steps, which do not pay on vectors that are much left empty.
    const bool fills_vectors = plan_.WindowsOverlap()
                                   ? channels == kOverlappingScatterChannels ||
                                         2 * channels >= 3 * kOverlappingScatterChannels
                                   : channels >= kSmallScatterChannels;
    // Each window costs a step per tap, and more at a border, where overlapping ones are cut.
    if (plan_.has_small_windows && fills_vectors) {
      const int64_t across = CeilDiv(cols.ksize, cols.stride);
      const bool is_wide = cols.output >= 8 && cols.output * channels >= 256;
      if (across * CeilDiv(rows.ksize, rows.stride) <= 4 && (across == 1 || is_wide)) {
        return Method::kSmall;
      }
    }
    // Each row of windows costs a step per input column and tap.
    if (channels <= kMostShortChannels && ksize <= 3 * std::min(rows.stride, rows.input) + 4 &&
        ksize <= ShortScatterLayout::kLongestWindow && cols.ksize <= 2 * cols.input + 1) {
      return Method::kShort;
    }
    return Method::kScans;
  }

  // A row for each doubling of the window, one for the sums, and a margin at each end.
  int64_t FlatBytes(int64_t outputs) const {
    int64_t rows = 3;
    for (int64_t reach = 1; reach < plan_.cols.axis.ksize; reach *= 2) ++rows;
    const int64_t pixels = plan_.cols.SpanOf({0, outputs}).size();
    return rows * RoundUp(pixels * plan_.input.channels * lane_bytes_, kMaxVectorBytes);
  }

  static int64_t OutputsOver(const WindowTable& table, int64_t tile_extent) {
    return LongestReach(table.axis.input, tile_extent,
                        [&](Range inputs) { return table.axis.OutputsOver(inputs); });
  }

  static int64_t RivalsOf(const WindowTable& table, int64_t tile_extent) {
    return LongestReach(table.axis.input, tile_extent,
                        [&](Range inputs) { return table.RivalsOf(inputs); });
  }

  Method method_ = Method::kScans;
};

class GatherJob : public PoolJob {
 public:
  GatherJob(const Images& input, const Images& values, const Images& result)
      : PoolJob(input, values, result, std::max<int64_t>(SizeOf(input.dtype), 4)) {}

  BufferBytes BytesFor(const TileSize& size) const override {
    const TileSize plane = {size.images, InputsOf(plan_.rows, size.rows), size.cols, size.channels};
    const int64_t input_strip = Strip(InputsOf(plan_.cols, size.cols));
    return {{PlaneBytes(plane, lane_bytes_), PlaneBytes(plane, lane_bytes_)},
            {Strip(size.cols), input_strip, input_strip},
            LineBytes(plane, 2 * (plan_.rows.taps + 1), 2 * (plan_.cols.taps + 1))};
  }

  void RunTile(const CpuKernels& kernels, const Tile& tile,
               const Workspace& workspace) const override {
    kernels.gather_from_winners(plan_, tile, workspace);
  }

 private:
  MinimumTile Prepare(int) override {
    plan_.row_pass = StripsOrPixels(plan_.input, 2 * kStripPixelBytes);
    return {OutputsPerOverlap(plan_.rows, 4), OutputsPerOverlap(plan_.cols, 4)};
  }
};

// Gathers positions rather than values.
class IndexJob final : public GatherJob {
 public:
  IndexJob(const IndexLayout& layout, const Images& input, const Images& result)
      : GatherJob(input, input.Slice({}), result) {
    plan_.index_layout = layout;
  }

  BufferBytes BytesFor(const TileSize& size) const override {
    BufferBytes bytes = GatherJob::BytesFor(size);
    bytes.planes[2] = PlaneBytes(size, lane_bytes_);
    return bytes;
  }

  void RunTile(const CpuKernels& kernels, const Tile& tile,
               const Workspace& workspace) const override {
    kernels.index_winners(plan_, tile, workspace);
  }
};

}  // namespace

Status WindowMax(const PoolAxis& rows, const PoolAxis& cols, const Images& input,
                 const Images& result, Host& host) {
  return WindowMaxJob(input, result).Execute(rows, cols, host);
}

Status ScatterToWinners(const PoolAxis& rows, const PoolAxis& cols, const Images& input,
                        const Images& values, const Images& result, Host& host) {
  return ScatterJob(input, values, result).Execute(rows, cols, host);
}

Status GatherFromWinners(const PoolAxis& rows, const PoolAxis& cols, const Images& input,
                         const Images& values, const Images& result, Host& host) {
  return GatherJob(input, values, result).Execute(rows, cols, host);
}

Status IndexWinners(const PoolAxis& rows, const PoolAxis& cols, const IndexLayout& layout,
                    const Images& input, const Images& result, Host& host) {
  return IndexJob(layout, input, result).Execute(rows, cols, host);
}

}  // namespace tf_dynpool
