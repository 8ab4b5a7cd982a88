// The paths add in different orders, so only the geometry may pick one.
#include "cc/core/cpu/max/scatter/scatter.h"

#include "cc/core/cpu/max/engine.h"
#include "cc/core/cpu/max/mirror.h"

namespace tf_dynpool {
namespace {

// The paths without scans multiply strides by sizes, which must not overflow.
bool HasPlainWindows(const PoolAxis& axis) {
  return !axis.is_adaptive && axis.dilation == 1 && axis.stride <= 1 << 16;
}

// Each window costs a step per tap, and more at a border, where overlapping ones are cut.
bool SuitsTaps(const MaxPoolPlan& plan) {
  const PoolAxis &rows = plan.rows.axis, &cols = plan.cols.axis;
  const int64_t channels = plan.input.channels;
  // 9 to 11 leave a second vector mostly empty.
  const bool fills_vectors = plan.WindowsOverlap()
                                 ? channels == ScatterByTaps::kFewestIfOverlapping || channels >= 12
                                 : channels >= ScatterByTaps::kFewestChannels;
  const int64_t across = CeilDiv(cols.ksize, cols.stride);
  const bool is_wide = cols.output >= 8 && cols.output * channels >= 256;
  return plan.HasSmallWindows() && fills_vectors &&
         across * CeilDiv(rows.ksize, rows.stride) <= 4 && (across == 1 || is_wide);
}

// Windows of several rows, or long ones, go through memory in too poor an order.
bool SuitsWindows(const MaxPoolPlan& plan) {
  const PoolAxis &rows = plan.rows.axis, &cols = plan.cols.axis;
  return plan.input.dtype == DType::kFloat32 &&
         plan.input.channels >= ScatterByWindows::kFewestChannels && rows.IsIdentity() &&
         cols.Tiles() && cols.ksize <= 16;
}

// Each row of windows costs a step per input column and tap. It keeps some rows of whole pixels.
bool SuitsRows(const MaxPoolPlan& plan) {
  const PoolAxis &rows = plan.rows.axis, &cols = plan.cols.axis;
  const int64_t ksize = std::max(rows.ksize, cols.ksize);
  return plan.input.channels <= 2048 && ksize <= 3 * std::min(rows.stride, rows.input) + 4 &&
         ksize <= ScatterByRows::kLongestWindow && cols.ksize <= 2 * cols.input + 1;
}

// For tiles of `extent` inputs.
int64_t MostWindows(const WindowTable& table, int64_t extent) {
  return LongestReach(table.axis.input, extent,
                      [&](Range inputs) { return table.axis.OutputsOver(inputs); });
}
int64_t MostDeciding(const WindowTable& table, int64_t extent) {
  return LongestReach(table.axis.input, extent,
                      [&](Range inputs) { return table.DecidingInputs(inputs); });
}

// For a job whose tiles count inputs. One that goes by taps may move a tile's start back to that
// of a window.
template <typename Job>
Status RunOverInputs(const Job& job, const Layout& layout, Host& host) {
  return RunForExtreme(job, layout, host, [](const WindowTable& table, Range inputs) {
    if constexpr (std::is_same_v<Job, ScatterByTaps>)
      inputs.begin = table.CutAtWindow(inputs.begin);
    return table.DecidingInputs(inputs);
  });
}

}  // namespace

void ScatterByScans::Carve(const TileSize& size, Carver& carver) {
  const int64_t windows = MostWindows(cols, size.cols);
  const int64_t down = MostDeciding(rows, size.rows), along = MostDeciding(cols, size.cols);
  const TileSize between = {size.images, size.rows, windows, size.channels};
  row_ranks = carver.TakePlane({size.images, down, windows, size.channels}, lane_bytes);
  row_sums = carver.TakePlane(between, lane_bytes);
  carver.TakeStrips(strips, size.channels, std::max(size.cols, windows), along, windows);
  for (Buffer* line : {&ranks, &sums}) *line = TakeLine(carver, between, down, along);
  for (Buffer* line : {&suffixes, &prefixes})
    *line = TakeLine(carver, between, rows.taps + 1, cols.taps + 1);
}

void ScatterInFlatRows::Carve(const TileSize& size, Carver& carver) {
  ScatterByScans::Carve(size, carver);
  const int64_t pixels = cols.SpanOf({0, MostWindows(cols, size.cols)}).size();
  row_bytes = RoundUp(pixels * size.channels * lane_bytes, kMaxVectorBytes);
  flat_sums = carver.Take(2 * row_bytes, /*margin=*/row_bytes);
  // The steps read up to a row beyond each end.
  int64_t count = 2;
  for (int64_t reach = 1; reach < cols.axis.ksize; reach *= 2) ++count;
  flat_ranks = carver.Take(count * row_bytes, /*margin=*/row_bytes);
}

void ScatterByRows::Carve(const TileSize& size, Carver& carver) {
  const int64_t pixel_bytes = size.channels * lane_bytes;
  margin_bytes = RoundUp((cols.axis.ksize - 1) * pixel_bytes, kMaxVectorBytes);
  row_bytes = PlaneRowBytes(
      RoundUp(2 * margin_bytes + size.cols * pixel_bytes + kPackBytes, kMaxVectorBytes));
  for (Buffer* row : {&maxima, &keys, &choices, &offers})
    *row = carver.Take(row_bytes, margin_bytes);
  carried = carver.Take(CarriedRows() * row_bytes);
  last_packs = carver.Take((rows.axis.ksize - CarriedRows()) * kPackBytes);
}

void ScatterByTaps::Carve(const TileSize& size, Carver& carver) {
  const PoolAxis& along = cols.axis;
  pixel_bytes = RoundUp(size.channels * lane_bytes, kMaxVectorBytes);
  ring = carver.Take(WindowsOverlap() ? kSmallWindow * size.cols * pixel_bytes : 0);
  const bool is_staged = Allows(Path::kScatterStaged) && result.outgrows_cache &&
                         !WindowsOverlap() && along.stride == along.ksize &&
                         pixel_bytes == result.channels * SizeOf(result.dtype) &&
                         result.dtype == RealOf(result.dtype);
  staged_windows = is_staged ? CeilDiv(int64_t{1024}, along.stride * pixel_bytes) : 0;
  for (Buffer& row : stage) row = carver.Take(staged_windows * along.stride * pixel_bytes);
}

Status ScatterToWinners(Extreme extreme, const PoolAxis& rows, const PoolAxis& cols,
                        const Images& input, const Images& values, const Images& result,
                        Host& host) {
  if (result.Bytes() == 0) return {};
  MaxPoolPlan plan = {input, values, result, SizeOf(RealOf(input.dtype)), extreme};
  Scratch scratch(host);
  DYNPOOL_RETURN_IF_ERROR(plan.Tabulate(rows, cols, scratch));
  // Each tile finds the winners in its overlap again, so that should be a small part of it.
  const int64_t overlap = plan.rows.Overlap();
  const auto layout_of = [&](int64_t min_rows) {
    const int64_t stride = std::min(rows.stride, input.height);
    return plan.LayoutOf(RoundUp(std::max<int64_t>(min_rows, 1), stride), 8 * plan.cols.Overlap());
  };
  const bool is_plain = HasPlainWindows(rows) && HasPlainWindows(cols);
  if (Allows(Path::kScatterByTaps) && is_plain && SuitsTaps(plan)) {
    // Height costs no scratch, and the windows on a cut take a slow loop.
    const int64_t share = input.count * input.height / (2 * host.NumThreads());
    return RunOverInputs(ScatterByTaps{plan},
                         layout_of(std::clamp(share, 16 * overlap, 128 * overlap)), host);
  }
  if (Allows(Path::kScatterByWindows) && is_plain && SuitsWindows(plan)) {
    Layout layout(input, values, result.Bytes());
    layout.flushes_subnormals = false;
    return RunOverWindows(ScatterByWindows{plan}, layout, host);
  }
  if (Allows(Path::kScatterByRows) && is_plain && SuitsRows(plan)) {
    Layout layout = layout_of(16 * std::max<int64_t>(overlap, 1));
    layout.needs_whole_pixels = true;
    return RunOverInputs(ScatterByRows{plan}, layout, host);
  }
  if (Allows(Path::kScatterInFlatRows) && input.dtype == DType::kFloat32 && plan.SuitsFlatRows()) {
    return RunOverInputs(ScatterInFlatRows{{plan}}, layout_of(8 * overlap), host);
  }
  plan.strips.are_used = PrefersStrips(result, plan.lane_bytes, 2 * kStripPixelBytes);
  return RunOverInputs(ScatterByScans{plan}, layout_of(8 * overlap), host);
}

}  // namespace tf_dynpool
