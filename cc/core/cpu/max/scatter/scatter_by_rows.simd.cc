// The max-pool gradient for windows that overlap too little to repay scans.
//
// For one row of windows at a time, each column finds its winning row, and each window its winning
// column. A window's value goes to that column, and from there to that row. The steps take a row as
// one run of numbers, whatever the channels and the stride, so tiles have whole pixels.
#include "cc/core/cpu/max/scatter/window_row.h"
#include "cc/core/cpu/simd/passes.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

template <typename T>
class RowScatter {
 public:
  using Real = RealFor<T>;
  using Key = IntegerFor<Real>;
  using Format = AsReal<T, Real>;

  RowScatter(const ScatterByRows& plan, const Tile& tile, const Tile& outputs, Workspace workspace)
      : plan_(plan),
        input_(Block<Format>::Of(plan.input, tile.WithCols(plan.cols.DecidingInputs(tile.cols)))),
        values_(Block<Format>::Of(plan.values, outputs)),
        result_(Block<Format>::Of(plan.result, tile)),
        pitch_(plan.row_bytes / sizeof(Real)),
        overlap_(plan.CarriedRows()),
        carried_(workspace.At<Real>(plan.carried)),
        last_packs_(workspace.At<T>(plan.last_packs)) {
    const auto filled = [&](Buffer buffer, auto fill) {
      auto* const row = workspace.At<decltype(fill)>(buffer);
      const int64_t margin = plan.margin_bytes / sizeof fill;
      FillWith(row - margin, row - margin + pitch_, fill);
      return row;
    };
    row_ = {plan.cols.axis.ksize,
            tile.channels.size(),
            filled(plan.maxima, kLowest<Real>),
            filled(plan.keys, Key{kPadding}),
            filled(plan.choices, Key{0}),
            filled(plan.offers, Real{0})};
  }

  void Run(int64_t image) const {
    const PoolAxis& axis = plan_.rows.axis;
    const Range rows = result_.tile.rows, outputs = values_.tile.rows;
    FillWith(carried_, carried_ + overlap_ * pitch_, Real{0});
    // Rows of windows that do not exist still finish the rows that they would start on.
    int64_t output = std::min(outputs.begin, (rows.begin + axis.pad_before) / axis.stride);
    for (; axis.StartOf(output) < rows.end; ++output) {
      const int64_t start = axis.StartOf(output);
      const bool exists =
          output >= outputs.begin && output < outputs.end && values_.tile.cols.size() > 0;
      const Lookahead ahead = exists ? Choose(image, output) : Lookahead{};
      Deliver(image, start, exists, ahead);
      for (int64_t row = std::max(start + axis.ksize, rows.begin);
           row < std::min(start + axis.stride, rows.end); ++row) {
        std::memset(result_.Row(image, row - rows.begin), 0, result_.RowLength() * sizeof(T));
      }
    }
  }

 private:
  static constexpr int64_t kPackLength = kLanes<Real> * kPackVectors;

  // The commonest windows of the commonest type repay unrolled loops. Others get a count of 0.
  template <typename Body>
  DYNPOOL_INLINE static void WithTaps(int64_t taps, Body body) {
    if constexpr (std::is_same_v<T, float>) {
      if (taps >= 2 && taps <= 5) return WithCount<2, 3, 4, 5>(taps, body);
    }
    body(std::integral_constant<int, 0>{});
  }

  int64_t OffsetOf(int64_t col) const { return (col - result_.tile.cols.begin) * row_.channels; }

  // Returns the input rows that the next row of windows adds.
  Lookahead Choose(int64_t image, int64_t output) const {
    const PoolAxis &rows = plan_.rows.axis, &cols = plan_.cols.axis;
    const Window window = plan_.rows.windows[output];
    const auto top = input_.Along(image, window.first - input_.tile.rows.begin);
    WithPacks<Real>(input_.RowLength(), [&](auto lanes, auto parts) {
      if constexpr (parts == 1) {
        FindRows<lanes, parts, 0>(top, window.Taps());
      } else {
        WithTaps(window.Taps(),
                 [&](auto taps) { FindRows<lanes, parts, taps>(top, window.Taps()); });
      }
    });
    const auto values = values_.Along(image, output - values_.tile.rows.begin);
    Spread(values);

    const int64_t new_rows = std::min(rows.stride, rows.ksize);
    WithTaps(cols.ksize, [&](auto taps) {
      WindowRow<Real>::template Choose<taps>(row_, OffsetOf(cols.StartOf(values.positions.begin)),
                                             values.positions.size(), cols.stride * row_.channels,
                                             values_.RowsBelow(values.data, 1, 1, sizeof(T)));
    });
    return input_.RowsBelow(top.data, window.Taps() + rows.stride - new_rows, new_rows,
                            kPackLength * sizeof(T));
  }

  template <int N, int K, int kTaps>
  [[gnu::noinline, gnu::flatten]] void FindRows(Line<Format> top, int64_t taps) const {
    const int64_t col = top.positions.begin, width = input_.RowLength();
    using Reals = Pack<Vec<Real, N>, K>;
    Real* const maxima = row_.maxima + OffsetOf(col);
    Key* const keys = row_.keys + OffsetOf(col);
    const int64_t row_stride = input_.row_stride;
    for (int64_t next = 0; next < width; next += N * K) {
      const int64_t at = std::min(next, width - N * K);
      Reals max = Reals::Of([](int) { return Splat<Real, N>(kLowest<Real>); });
      auto key = Pack<Vec<Key, N>, K>::Of([](int) { return Splat<Key, N>(kOnlyNaN); });
      const int64_t last = (kTaps > 0 ? kTaps : taps) - 1;
      auto here = Splat<Key, N>(static_cast<Key>(last << kTapBits));
      // Upwards, so that the first of equals stays, and -inf beats NaN.
      ForTaps<kTaps>(taps, [&](int64_t tap) DYNPOOL_INLINE_LAMBDA {
        Reals::ForEach([&](int i) DYNPOOL_INLINE_LAMBDA {
          const auto element = top.template Load<N>(col, (last - tap) * row_stride + at + i * N);
          key[i] = element >= max[i] ? here : key[i];
          max[i] = Winner(max[i], element);
        });
        here -= 1 << kTapBits;
      });
      Reals::ForEach([&](int i) DYNPOOL_INLINE_LAMBDA {
        StoreUnaligned(maxima + at + i * N, max[i]);
        StoreUnaligned(keys + at + i * N, key[i]);
      });
    }
  }

  [[gnu::noinline, gnu::flatten]] void Spread(Line<Format> values) const {
    const PoolAxis& axis = plan_.cols.axis;
    const auto [begin, end] = values.positions;
    const int64_t pixels = axis.stride == 1 ? end - begin : 1;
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

  // Adds what each column has won to its winning row. The first `stride` rows are then complete,
  // and the others are carried over to the next row of windows.
  void Deliver(int64_t image, int64_t start, bool has_windows, Lookahead ahead) const {
    const PoolAxis& axis = plan_.rows.axis;
    const Range rows = result_.tile.rows;
    const int64_t length = result_.RowLength(), whole = length / kPackLength * kPackLength;
    const Range finished = {std::max<int64_t>(rows.begin - start, 0),
                            std::min({rows.end - start, axis.ksize, axis.stride})};
    T* const first = result_.Row(image, start + finished.begin - rows.begin);
    const int64_t taps_along = has_windows ? row_.ksize : 0;
    WithTaps(taps_along == axis.ksize ? taps_along : 0, [&](auto taps) {
      DeliverPacks<taps>({0, whole}, start, taps_along, finished, first, result_.row_stride, ahead);
      if (whole == length) return;
      DeliverPacks<taps>({whole, length}, start, taps_along, finished, last_packs_, kPackLength,
                         {});
    });
    for (int64_t row = 0; row < finished.end - finished.begin && whole < length; ++row) {
      std::memcpy(first + row * result_.row_stride + whole, last_packs_ + row * kPackLength,
                  (length - whole) * sizeof(T));
    }
  }

  // The taps down that are `finished` go to `target`, and to the rows below it.
  template <int kTaps>
  [[gnu::noinline, gnu::flatten]] void DeliverPacks(Range elements, int64_t start,
                                                    int64_t taps_along, Range finished, T* target,
                                                    int64_t row_stride, Lookahead ahead) const {
    using Reals = typename WindowRow<Real>::Reals;
    constexpr int N = kLanes<Real>, K = kPackVectors;
    const WindowRow<Real> row = row_;
    const int64_t ksize = plan_.rows.axis.ksize, stride = plan_.rows.axis.stride,
                  overlap = overlap_, pitch = pitch_;
    Real* const carried = carried_;
    // Keys count from the first row that is not padding.
    const auto top = Splat<Key, N>(static_cast<Key>(std::min<int64_t>(start, 0) * (1 << kTapBits)));
    for (int64_t at = elements.begin; at < elements.end; at += N * K, target += N * K) {
      ahead.Advance<K * kVectorBytes>();
      const Reals won = row.template Collect<kTaps>(at, taps_along);
      const auto winners = Pack<Vec<Key, N>, K>::Of([&](int i) {
        return LoadUnaligned<Vec<Key, N>>(row.keys + at + i * N) & kTapMask << kTapBits;
      });
      auto here = top;
      ForTaps<kTaps>(ksize, [&](int64_t tap) DYNPOOL_INLINE_LAMBDA {
        Reals sum = Reals::Of([&](int i) { return winners[i] == here ? won[i] : Vec<Real, N>{}; });
        here += 1 << kTapBits;
        if (tap < overlap) {
          const Reals before = row.Load(carried + tap * pitch + at);
          Reals::ForEach([&](int i) { sum[i] += before[i]; });
        }
        if (tap >= stride) {
          Reals::ForEach([&](int i) {
            StoreUnaligned(carried + (tap - stride) * pitch + at + i * N, sum[i]);
          });
        } else if (tap >= finished.begin && tap < finished.end) {
          T* const result = target + (tap - finished.begin) * row_stride;
          PrefetchAhead<N * K>(result);
          Reals::ForEach([&](int i) { Format::template Store<N>(result + i * N, sum[i]); });
        }
      });
    }
  }

  const MaxPoolPlan& plan_;
  Block<Format> input_, values_, result_;
  WindowRow<Real> row_;
  int64_t pitch_, overlap_;
  Real* carried_;
  T* last_packs_;
};

}  // namespace

template <>
void ComputeTile(const ScatterByRows& plan, const Tile& tile, Workspace workspace) {
  const Tile outputs = tile.WithRows(plan.rows.axis.OutputsOver(tile.rows))
                           .WithCols(plan.cols.axis.OutputsOver(tile.cols));
  WithFloat(plan.input.dtype, [&](auto zero) {
    using T = decltype(zero);
    RowScatter<T> scatter(plan, tile, outputs, workspace);
    for (int64_t image = 0; image < tile.images.size(); ++image) scatter.Run(image);
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
