// The max-pool gradient for windows that overlap too little to repay scans.
//
// For one row of windows at a time, each column finds its winning row, and each window its winning
// column, where its value goes. Each input row then adds up what the rows of windows over it hold
// for it. Every step takes a row as one run of numbers, whatever the channels and the stride.
#include "cc/core/cpu/passes.h"
#include "cc/core/cpu/slide.h"
#include "cc/core/cpu/tile_kernels.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

// Among equal maxima the lowest key wins. From the top, a key holds these flags, the tap down
// the window, and the tap along it.
constexpr int kTapBits = 14, kTapMask = (1 << kTapBits) - 1;
constexpr int kOnlyNaN = 1 << 2 * kTapBits, kPadding = 2 * kOnlyNaN;
static_assert(ShortScatterLayout::kLongestWindow <= kTapMask);

// The steps along a row of windows. They take whole packs, and so run over into the margins.
template <typename Real>
struct WindowRow {
  using Key = IntegerFor<Real>;
  static constexpr int N = kLanes<Real>, K = kPackVectors;
  using Reals = Pack<Vec<Real, N>, K>;

  // Picks a tap for a window at each of `starts`, whether or not the stride puts one there.
  [[gnu::noinline, gnu::flatten]] static void Choose(WindowRow row, Range starts, Lookahead ahead) {
    using Bits = Vec<std::make_unsigned_t<Key>, N>;
    for (int64_t at = starts.begin; at < starts.end; at += N * K) {
      ahead.Advance<K * kVectorBytes>();
      const int64_t end = at + row.ksize * row.channels;
      Reals max = Load(row.maxima + at);
      for (int64_t from = at + row.channels; from < end; from += row.channels) {
        max = Winner(max, Load(row.maxima + from));
      }
      auto lowest = Pack<Bits, K>::Of([](int) { return ~Bits{}; });
      Bits tap{};
      for (int64_t from = at; from < end; from += row.channels, tap += 1) {
        const Reals rivals = Load(row.maxima + from);
        Reals::ForEach([&](int i) DYNPOOL_INLINE_LAMBDA {
          const Bits key = LoadUnaligned<Bits>(row.keys + from + i * N) | tap |
                           BitCast<Bits>(rivals[i] != max[i]);
          lowest[i] = key < lowest[i] ? key : lowest[i];
        });
      }
      Reals::ForEach(
          [&](int i) { StoreUnaligned(row.choices + at + i * N, lowest[i] & kTapMask); });
    }
  }

  // Writes what each column has won, and the input row that it is meant for.
  [[gnu::noinline, gnu::flatten]] static void Collect(WindowRow row, int64_t length, Key top,
                                                      Real* sums, Key* targets, Lookahead ahead) {
    using Keys = Vec<Key, N>;
    for (int64_t at = 0; at < length; at += N * K) {
      ahead.Advance<K * kVectorBytes>();
      Reals sum = Reals::Of([](int) { return Vec<Real, N>{}; });
      Keys tap{};
      for (int64_t from = at; from > at - row.ksize * row.channels;
           from -= row.channels, tap += 1) {
        const Reals values = Load(row.values + from);
        Reals::ForEach([&](int i) DYNPOOL_INLINE_LAMBDA {
          sum[i] +=
              LoadUnaligned<Keys>(row.choices + from + i * N) == tap ? values[i] : Vec<Real, N>{};
        });
      }
      Reals::ForEach([&](int i) DYNPOOL_INLINE_LAMBDA {
        const Keys key = LoadUnaligned<Keys>(row.keys + at + i * N);
        StoreUnaligned(sums + at + i * N, sum[i]);
        StoreUnaligned(targets + at + i * N, (key >> kTapBits & kTapMask) + top);
      });
    }
  }

  DYNPOOL_INLINE static Reals Load(const Real* source) {
    return Reals::Of([=](int i) { return LoadUnaligned<Vec<Real, N>>(source + i * N); });
  }

  int64_t ksize, channels;
  // Of each column, counted from the tile's first.
  Real* maxima;
  Key* keys;
  // Of each window, at the column where it starts. All other values are zero.
  Key* choices;
  Real* values;
};

template <typename T>
class ShortScatter {
 public:
  using Real = RealFor<T>;
  using Key = IntegerFor<Real>;
  using Codec = AsReal<T, Real>;

  ShortScatter(const MaxPoolPlan& plan, const Tile& tile, const Tile& outputs, Real* scratch)
      : plan_(plan),
        input_(Block<Codec>::Of(plan.input, tile.WithCols(plan.cols.RivalsOf(tile.cols)))),
        values_(Block<Codec>::Of(plan.values, outputs)),
        result_(Block<Codec>::Of(plan.result, tile)) {
    const int64_t channels = tile.channels.size();
    const ShortScatterLayout layout(plan, tile.cols.size(), channels * sizeof(Real));
    pitch_ = layout.row_bytes / sizeof(Real);
    const auto next_row = [&](auto fill) {
      auto* const row = reinterpret_cast<decltype(fill)*>(std::exchange(scratch, scratch + pitch_));
      FillWith(row, row + pitch_, fill);
      return row + layout.margin_bytes / sizeof(Real);
    };
    row_ = {plan.cols.axis.ksize,    channels,         next_row(kLowest<Real>),
            next_row(Key{kPadding}), next_row(Key{0}), next_row(Real{0})};
    slots_ = layout.open_rows;
    for (int64_t slot = 0; slot < slots_; ++slot) sums_[slot] = scratch + 2 * slot * pitch_;
  }

  void Run(int64_t image) {
    const PoolAxis& axis = plan_.rows.axis;
    const Range rows = result_.tile.rows, outputs = values_.tile.rows;
    const int64_t end = values_.tile.cols.size() == 0 ? outputs.begin : outputs.end;
    // The rows of windows over `row`. Their sums lead `sums_`.
    Range open = {outputs.begin, outputs.begin};
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      if (open.size() > 0 && axis.StartOf(open.begin) + axis.ksize <= row) {
        for (int64_t slot = 1; slot < slots_; ++slot) std::swap(sums_[slot - 1], sums_[slot]);
        ++open.begin;
      }
      for (; open.end < end && axis.StartOf(open.end) <= row; ++open.end) {
        Open(image, open.end, sums_[open.size()]);
      }
      const auto out = result_.Along(image, row - rows.begin);
      ForEachRun(result_, [&](auto lanes, auto parts, int64_t col, int64_t width) {
        SumDown<lanes, parts>(row, open.size(), out, col, width);
      });
    }
  }

 private:
  int64_t OffsetOf(int64_t col) const { return (col - result_.tile.cols.begin) * row_.channels; }

  // A row is one run, unless the tile has only some of the channels.
  template <typename Body>
  DYNPOOL_INLINE static void ForEachRun(const Block<Codec>& block, Body body) {
    const int64_t first = block.tile.cols.begin;
    const int64_t pixels = block.HasDenseRows() ? block.tile.cols.size() : 1;
    const int64_t width = pixels * block.tile.channels.size();
    WithPacks<Real>(width, [&](auto lanes, auto parts) {
      for (int64_t col = first; col < block.tile.cols.end; col += pixels) {
        body(lanes, parts, col, width);
      }
    });
  }

  void Open(int64_t image, int64_t output, Real* sums) const {
    const PoolAxis &rows = plan_.rows.axis, &cols = plan_.cols.axis;
    const Window window = plan_.rows.windows[output];
    const auto top = input_.Along(image, window.first - input_.tile.rows.begin);
    ForEachRun(input_, [&](auto lanes, auto parts, int64_t col, int64_t width) {
      FindRows<lanes, parts>(top, window.Taps(), col, width);
    });
    const auto values = values_.Along(image, output - values_.tile.rows.begin);
    Spread(values);

    constexpr uint32_t kStep = kLanes<Real> * kPackVectors * sizeof(T);
    const int64_t new_rows = std::min(rows.stride, rows.ksize);
    const auto [first, end] = values.positions;
    WindowRow<Real>::Choose(
        row_, {OffsetOf(cols.StartOf(first)), OffsetOf(cols.StartOf(end - 1) + 1)},
        values_.RowsBelow(values.data, 1, 1, kStep / static_cast<uint32_t>(cols.stride)));
    WindowRow<Real>::Collect(
        row_, result_.RowLength(), window.first, sums, reinterpret_cast<Key*>(sums + pitch_),
        input_.RowsBelow(top.data, window.Taps() + rows.stride - new_rows, new_rows, kStep));
  }

  template <int N, int K>
  [[gnu::noinline, gnu::flatten]] void FindRows(Line<Codec> top, int64_t taps, int64_t col,
                                                int64_t width) const {
    using Reals = Pack<Vec<Real, N>, K>;
    Real* const maxima = row_.maxima + OffsetOf(col);
    Key* const keys = row_.keys + OffsetOf(col);
    const int64_t row_stride = input_.row_stride;
    for (int64_t next = 0; next < width; next += N * K) {
      const int64_t at = std::min(next, width - N * K);
      Reals max = Reals::Of([](int) { return Splat<Real, N>(kLowest<Real>); });
      auto key = Pack<Vec<Key, N>, K>::Of([](int) { return Splat<Key, N>(kOnlyNaN); });
      auto here = Splat<Key, N>(static_cast<Key>((taps - 1) << kTapBits));
      // Upwards, so that the first of equals stays, and -inf beats NaN.
      for (int64_t tap = taps - 1; tap >= 0; --tap, here -= 1 << kTapBits) {
        Reals::ForEach([&](int i) DYNPOOL_INLINE_LAMBDA {
          const auto rival = top.template Load<N>(col, tap * row_stride + at + i * N);
          key[i] = rival >= max[i] ? here : key[i];
          max[i] = Winner(max[i], rival);
        });
      }
      Reals::ForEach([&](int i) DYNPOOL_INLINE_LAMBDA {
        StoreUnaligned(maxima + at + i * N, max[i]);
        StoreUnaligned(keys + at + i * N, key[i]);
      });
    }
  }

  [[gnu::noinline, gnu::flatten]] void Spread(Line<Codec> values) const {
    const PoolAxis& axis = plan_.cols.axis;
    const auto [begin, end] = values.positions;
    const int64_t pixels = axis.stride == 1 && values_.HasDenseRows() ? end - begin : 1;
    const int64_t width = pixels * row_.channels, step = axis.stride * row_.channels;
    WithLanes<Real>(width, [&, begin = begin, end = end](auto lanes) {
      constexpr int N = lanes;
      Real* const first = row_.values + OffsetOf(axis.StartOf(begin));
      for (int64_t output = begin; output < end; output += pixels) {
        ForEachVector<N>(width, [&](int64_t at) {
          StoreUnaligned(first + (output - begin) * step + at, values.template Load<N>(output, at));
        });
      }
    });
  }

  template <int N, int K>
  [[gnu::noinline, gnu::flatten]] void SumDown(int64_t row, int64_t open_rows, Line<Codec> out,
                                               int64_t col, int64_t width) const {
    using Reals = Pack<Vec<Real, N>, K>;
    const int64_t first = OffsetOf(col), pitch = pitch_;
    const auto here = Splat<Key, N>(static_cast<Key>(row));
    FillPacks<Codec, N, K>(out.At(col), width, out.stream, [&](int64_t at) DYNPOOL_INLINE_LAMBDA {
      Reals sum = Reals::Of([](int) { return Vec<Real, N>{}; });
      for (int64_t slot = 0; slot < open_rows; ++slot) {
        const Real* const sums = sums_[slot] + first + at;
        Reals::ForEach([&](int i) DYNPOOL_INLINE_LAMBDA {
          const auto target = LoadUnaligned<Vec<Key, N>>(sums + pitch + i * N);
          const auto value = LoadUnaligned<Vec<Real, N>>(sums + i * N);
          sum[i] += target == here ? value : Vec<Real, N>{};
        });
      }
      return sum;
    });
  }

  const MaxPoolPlan& plan_;
  Block<Codec> input_, values_, result_;
  WindowRow<Real> row_;
  int64_t pitch_, slots_;
  // For each open row of windows, a row of sums. The row of their targets follows it.
  std::array<Real*, ShortScatterLayout::kMostOpenRows> sums_;
};

}  // namespace

void ShortScatterTile(const MaxPoolPlan& plan, const Tile& tile, const Workspace& workspace) {
  const Tile outputs = tile.WithRows(plan.rows.axis.OutputsOver(tile.rows))
                           .WithCols(plan.cols.axis.OutputsOver(tile.cols));
  VisitFloat(plan.input.dtype, [&](auto zero) {
    using T = decltype(zero);
    ShortScatter<T> scatter(plan, tile, outputs, static_cast<RealFor<T>*>(workspace.line));
    for (int64_t image = 0; image < tile.images.size(); ++image) scatter.Run(image);
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
