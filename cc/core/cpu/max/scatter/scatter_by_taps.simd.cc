// The max-pool gradient for windows of up to 3 x 3 over wide pixels, in one pass.
//
// A window's value is handed from tap to tap, and the first that equals the maximum keeps it.
// A position's sum waits in scratch until the last window over it has added its share.
#include "cc/core/cpu/max/scatter/scatter.h"
#include "cc/core/cpu/max/scatter/tap_roles.h"
#include "cc/core/cpu/max/slide.h"
#include "cc/core/cpu/simd/passes.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

template <typename T, int N, bool kMirrors = false>
class TapScatter {
 public:
  using Real = RealFor<T>;
  using Format = AsReal<T, Real>;

  TapScatter(const ScatterByTaps& plan, const Tile& tile, Workspace workspace)
      : job_(plan),
        workspace_(workspace),
        rows_(plan.rows.axis),
        cols_(plan.cols.axis),
        input_(Block<Format>::Of(plan.input, tile)),
        values_(Block<Format>::Of(plan.values, tile.WithRows({}).WithCols({}))),
        result_(Block<Format>::Of(plan.result, tile)),
        sums_(plan.WindowsOverlap() ? workspace.At<Real>(plan.ring) : nullptr) {}

  void Run(int64_t image) const {
    const Range rows = result_.tile.rows, outputs = WindowsOver(rows_, rows);
    for (int64_t output = outputs.begin; output < outputs.end; ++output) {
      // No window writes the gaps between windows.
      const int64_t start = rows_.StartOf(output);
      const int64_t gap = cols_.stride > cols_.ksize ? start : start + rows_.ksize;
      Clear(image, {std::max(gap, rows.begin), std::min(start + rows_.stride, rows.end)});
      RunRow(image, output);
    }
  }

 private:
  // Neighbouring windows whose taps have the same roles.
  struct Windows {
    int64_t image, row;
    Range cols;
    TapRoles roles;
  };

  // Each row of some windows, from their first column that is in the tile.
  using Rows = std::array<T*, kSmallWindow>;

  // Windows beyond the borders count too, since they finish the positions that they start on.
  static Range WindowsOver(const PoolAxis& axis, Range inputs) {
    int64_t first = (inputs.begin + axis.pad_before) / axis.stride;
    while (axis.StartOf(first - 1) + axis.ksize > inputs.begin) --first;
    return {first, CeilDiv(inputs.end + axis.pad_before, axis.stride)};
  }

  int64_t LeftOf(const Windows& windows) const {
    return cols_.StartOf(windows.cols.begin) - result_.tile.cols.begin;
  }

  // A row outside the image is never used, and another stands in for it.
  Rows RowsOf(const Windows& windows, const Block<Format>& block) const {
    Rows rows;
    for (int y = 0; y < kSmallWindow; ++y) {
      const int64_t row = std::clamp<int64_t>(rows_.StartOf(windows.row) + y, 0, rows_.input - 1);
      rows[y] = block.Row(windows.image, row - block.tile.rows.begin) +
                std::max<int64_t>(LeftOf(windows), 0) * block.col_stride;
    }
    return rows;
  }

  const T* ValuesOf(const Windows& windows) const {
    if (windows.roles.inside == 0) return nullptr;
    return values_.Row(windows.image, windows.row) + windows.cols.begin * values_.col_stride;
  }

  void Clear(int64_t image, Range rows) const {
    const Tile& tile = result_.tile;
    const int64_t pixels = result_.HasDenseRows() ? tile.cols.size() : 1;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const auto line = result_.Along(image, row - tile.rows.begin);
      for (int64_t col = tile.cols.begin; col < tile.cols.end; col += pixels) {
        std::memset(line.At(col), 0, pixels * tile.channels.size() * sizeof(T));
      }
    }
  }

  void RunRow(int64_t image, int64_t row) const {
    const Range cols = result_.tile.cols, outputs = WindowsOver(cols_, cols);
    const TapRoles down = TapRoles::Of(rows_, row, result_.tile.rows);
    const int64_t last_whole =
        std::min((cols.end + cols_.pad_before - cols_.ksize) / cols_.stride, cols_.output - 1);
    for (int64_t col = outputs.begin; col < outputs.end;) {
      const TapRoles along = TapRoles::Of(cols_, col, cols);
      const bool is_whole = along == TapRoles::OfWhole(cols_.ksize, cols_.stride);
      const Windows windows = {
          image, row, {col, (is_whole ? last_whole : col) + 1}, TapRoles::Crossed(down, along)};
      if (is_whole && job_.staged_windows > 0 && result_.HasDenseRows()) {
        Stream(windows, down);
      } else {
        Scatter(windows, RowsOf(windows, input_), RowsOf(windows, result_));
      }
      col = windows.cols.end;
    }
  }

  // Stores that bypass the cache are fast only in order, so a few windows at a time go through
  // scratch. Reading ahead meanwhile keeps memory busy in both directions.
  [[gnu::noinline]] void Stream(const Windows& windows, TapRoles down) const {
    if constexpr (std::is_same_v<T, Real>) {
      constexpr int K = 64 / sizeof(Vec<T, N>), kBytesAhead = 4096;
      const int64_t count = job_.staged_windows, step = cols_.stride * result_.col_stride;
      NoteRun(Path::kScatterStaged);
      Rows stage;
      for (int y = 0; y < kSmallWindow; ++y) stage[y] = workspace_.At<T>(job_.stage[y]);
      Rows inputs = RowsOf(windows, input_), results = RowsOf(windows, result_);
      Windows part = windows;
      for (int64_t col = windows.cols.begin; col < windows.cols.end; col += count) {
        part.cols = {col, std::min(col + count, windows.cols.end)};
        Scatter(part, inputs, stage);
        const int64_t length = part.cols.size() * step;
        Lookahead values = {reinterpret_cast<uintptr_t>(ValuesOf(part)) + kBytesAhead / 2, 0,
                            static_cast<uintptr_t>(64 / (rows_.ksize * cols_.ksize)), 1};
        for (int y = 0; y < kSmallWindow; ++y) {
          if (!(down.in_tile >> y & 1)) continue;
          const auto staged = [&values, source = inputs[y], row = stage[y]](int64_t at) {
            Prefetch(source + at, kBytesAhead);
            values.Advance();
            return Pack<Vec<T, N>, K>::Of(
                [&](int i) { return Format::template Load<N>(row + at + i * N); });
          };
          FillPacks<Format, N, K>(results[y], length, /*stream=*/true, staged);
          results[y] += length;
        }
        for (T*& row : inputs) row += length;
      }
    } else {
      Unplanned("dtype");
    }
  }

  void Scatter(const Windows& windows, const Rows& inputs, const Rows& results) const {
    if (ScatterIfWhole<2, 2>(windows, inputs, results) ||
        ScatterIfWhole<3, 3>(windows, inputs, results)) {
      return;
    }
    if constexpr (N >= std::min<int>(ScatterByTaps::kFewestIfOverlapping, kLanes<Real>)) {
      if (ScatterIfWhole<3, 2>(windows, inputs, results) ||
          ScatterIfWhole<2, 1>(windows, inputs, results)) {
        return;
      }
    }
    ScatterWith([&] { return windows.roles; }, windows, inputs, results);
  }

  // The common windows get loops without a branch: squares, and with a stride of 2, lines too.
  template <int kSize, int kStride, bool kDown = true, bool kAlong = true>
  bool ScatterIfWhole(const Windows& windows, const Rows& inputs, const Rows& results) const {
    constexpr TapRoles kAxis = TapRoles::OfWhole(kSize, kStride), kNone = TapRoles::OfWhole(1, 1);
    static constexpr auto kRoles = TapRoles::Crossed(kDown ? kAxis : kNone, kAlong ? kAxis : kNone);
    if (windows.roles == kRoles) {
      ScatterWith([] { return kRoles; }, windows, inputs, results);
      return true;
    }
    if constexpr (kStride == 2 && kDown && kAlong) {
      return ScatterIfWhole<kSize, kStride, true, false>(windows, inputs, results) ||
             ScatterIfWhole<kSize, kStride, false, true>(windows, inputs, results);
    }
    return false;
  }

  template <typename GetRoles>
  [[gnu::noinline, gnu::flatten]] void ScatterWith(GetRoles get_roles, const Windows& windows,
                                                   const Rows& input_rows,
                                                   const Rows& result_rows) const {
    using Reals = Vec<Real, N>;
    using Bits = Vec<IntegerFor<Real>, N>;
    const TapRoles roles = get_roles();
    const Tile& tile = result_.tile;
    const int64_t channels = tile.channels.size(), stride = cols_.stride;
    const int64_t pixel = input_.col_stride, sum_pixel = job_.pixel_bytes / sizeof(Real);
    const Rows inputs = input_rows, results = result_rows;
    const T* const values = ValuesOf(windows);
    const int64_t left = LeftOf(windows), top = rows_.StartOf(windows.row) - tile.rows.begin;
    Real* sums[kSmallWindow] = {};
    for (int y = 0; y < kSmallWindow && sums_ != nullptr; ++y) {
      const int64_t row = (top + y + kSmallWindow) % kSmallWindow;
      sums[y] = sums_ + (row * tile.cols.size() + std::max<int64_t>(left, 0)) * sum_pixel;
    }
    int64_t col = std::min<int64_t>(left, 0);
    for (int64_t value = 0, end = windows.cols.size() * pixel; value < end;
         value += pixel, col += stride) {
      // The last vector overlaps the one before, but has sums of its own.
      for (int64_t next = 0; next < channels; next += N) {
        const int64_t offset = std::min(next, channels - N), at = col * pixel + offset;
        // A maximum for each row, since one long chain would keep the processor waiting.
        const Reals lowest = Splat<Real, N>(kLowest<Real>);
        Reals shares[kSmallWindow * kSmallWindow] = {}, maxima[] = {lowest, lowest, lowest};
        ForEachTap(roles.inside, [&](int tap, int y, int x) DYNPOOL_INLINE_LAMBDA {
          shares[tap] = Format::template Load<N>(inputs[y] + (at + x * pixel));
          if constexpr (kMirrors) shares[tap] = -shares[tap];
          if (roles.untouched >> tap & 1) PrefetchAhead<N>(inputs[y] + (at + x * pixel));
          maxima[y] = Winner(maxima[y], shares[tap]);
        });
        Reals max = Winner(maxima[0], maxima[1]);
        if (roles.inside >> 2 * kSmallWindow) max = Winner(max, maxima[2]);
        Bits rest{};
        if (roles.inside != 0) {
          PrefetchAhead<N>(values + value + offset);
          // Stock adds each value to zero, so -0 arrives as 0.
          rest = BitCast<Bits>(Format::template Load<N>(values + value + offset) + Real{0});
        }
        ForEachTap(roles.inside, [&](int tap, int, int) DYNPOOL_INLINE_LAMBDA {
          const Bits share = rest & (shares[tap] == max);
          shares[tap] = BitCast<Reals>(share);
          rest ^= share;
        });
        // Among nothing but NaN, the first tap wins.
        ForEachTap(roles.inside & -roles.inside, [&](int tap, int, int) DYNPOOL_INLINE_LAMBDA {
          shares[tap] = BitCast<Reals>(BitCast<Bits>(shares[tap]) | rest);
        });
        ForEachTap(roles.in_tile, [&](int tap, int y, int x) DYNPOOL_INLINE_LAMBDA {
          const int64_t sum = (col + x) * sum_pixel + next;
          if (!(roles.untouched >> tap & 1)) shares[tap] += LoadUnaligned<Reals>(sums[y] + sum);
          if (!(roles.finished >> tap & 1)) return StoreUnaligned(sums[y] + sum, shares[tap]);
          PrefetchAhead<N>(results[y] + (at + x * pixel));
          Format::template Store<N>(results[y] + (at + x * pixel), shares[tap]);
        });
      }
    }
  }

  const ScatterByTaps& job_;
  Workspace workspace_;
  const PoolAxis &rows_, &cols_;
  Block<Format> input_, values_, result_;
  Real* sums_;
};

}  // namespace

template <>
void ComputeTile(const ScatterByTaps& plan, const Tile& planned, Workspace workspace) {
  const Tile tile = planned.WithRows(
      {plan.rows.CutAtWindow(planned.rows.begin), plan.rows.CutAtWindow(planned.rows.end)});
  if (tile.rows.size() == 0) return;
  WithFloat(plan.input.dtype, [&](auto zero) {
    using T = decltype(zero);
    WithLanes<RealFor<T>>(tile.channels.size(), [&](auto lanes) {
      if constexpr (lanes >= std::min<int>(ScatterByTaps::kFewestChannels, kLanes<RealFor<T>>)) {
        const auto run = [&](const auto& scatter) {
          for (int64_t image = 0; image < tile.images.size(); ++image) scatter.Run(image);
        };
        using Mirrored = TapScatter<T, lanes, std::is_same_v<T, float>>;
        plan.MirrorsAsItLoads() ? run(Mirrored(plan, tile, workspace))
                                : run(TapScatter<T, lanes>(plan, tile, workspace));
      } else {
        Unplanned("number of channels");
      }
    });
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
