// The max-pool gradient for windows of up to 3 x 3, where scans do not pay.
//
// First each window notes which of its taps won; then each input adds up the
// values of the few windows that chose it.
#include "cc/core/cpu/slide.h"
#include "cc/core/cpu/small_window.h"
#include "cc/core/cpu/tile_kernels.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

// Numbers a tap within its window.
constexpr int64_t TapCode(int64_t row, int64_t col) { return row * kSmallWindow + col; }

// Calls `body` with `count`, at most kSmallWindow, as a type.
template <int kCount = 0, typename Body>
DYNPOOL_INLINE void WithCount(int64_t count, Body body) {
  if constexpr (kCount < kSmallWindow) {
    if (count != kCount) return WithCount<kCount + 1>(count, body);
  }
  body(std::integral_constant<int, kCount>{});
}

// Walks along the inputs of an axis, and tracks the outputs whose windows hold each.
class Coverage {
 public:
  Coverage(const WindowTable& table, Range outputs)
      : windows_(table.windows), end_(outputs.end), over_{outputs.begin, outputs.begin} {}

  Range MoveTo(int64_t input) {
    while (over_.end < end_ && windows_[over_.end].first <= input) ++over_.end;
    while (over_.begin < over_.end && EndOf(windows_[over_.begin]) <= input) ++over_.begin;
    return over_;
  }

 private:
  static int64_t EndOf(const Window& window) { return PivotOf(window, 1) + window.tail; }

  const Window* windows_;
  int64_t end_;
  Range over_;
};

template <typename T, int N>
class SmallWindows {
 public:
  using Real = RealFor<T>;
  using Code = IntegerFor<Real>;
  using Codec = AsReal<T, Real>;

  SmallWindows(const MaxPoolPlan& plan, const Tile& tile, const Tile& outputs, void* plane)
      : plan_(plan),
        channels_(tile.channels.size()),
        input_(Block<Codec>::Of(plan.input, tile)),
        values_(Block<Codec>::Of(plan.values, outputs)),
        result_(Block<Codec>::Of(plan.result, tile)),
        winners_(Block<Plain<Code>>::InPlane(plane, outputs)) {}

  void Run(int64_t image) const {
    const Range rows = result_.tile.rows, outputs = winners_.tile.rows;
    Coverage coverage(plan_.rows, outputs);
    int64_t found = outputs.begin;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const Range over = coverage.MoveTo(row);
      for (; found < over.end; ++found) {
        IsTwoByTwo(plan_) ? FindWinners<2>(image, found) : FindWinners<3>(image, found);
      }
      WithCount(over.size(), [&](auto count) { SumRow<count>(image, row, over.begin); });
    }
  }

 private:
  template <int kSide>
  [[gnu::noinline, gnu::flatten]] void FindWinners(int64_t image, int64_t row) const {
    const auto winners = winners_.Along(image, row - winners_.tile.rows.begin);
    const int64_t channels = channels_;
    ForEachSmallWindow<kSide>(
        plan_, input_, image, row, winners.positions, [=](int64_t col, auto tap) {
          ForEachVector<N>(channels, [&](int64_t offset) {
            Vec<Real, N> taps[kSide * kSide];
            Vec<Real, N> max = Splat<Real, N>(kLowest<Real>);
#pragma GCC unroll 9
            for (int i = 0; i < kSide * kSide; ++i) {
              taps[i] = Codec::template Load<N>(tap(i / kSide, i % kSide) + offset);
              max = Winner(max, taps[i]);
            }
            Vec<Code, N> winner{};
#pragma GCC unroll 9
            for (int i = kSide * kSide - 1; i >= 0; --i) {
              winner = taps[i] == max ? Splat<Code, N>(TapCode(i / kSide, i % kSide)) : winner;
            }
            winners.template Store<N>(col, offset, winner);
          });
        });
  }

  // `row` lies in the windows of kRows output rows, from `first_output`.
  template <int kRows>
  [[gnu::noinline, gnu::flatten]] void SumRow(int64_t image, int64_t row,
                                              int64_t first_output) const {
    const auto result = result_.Along(image, row - result_.tile.rows.begin);
    const int64_t first_row = first_output - winners_.tile.rows.begin;
    const auto winners = winners_.Along(image, first_row);
    const auto values = values_.Along(image, first_row);
    const int64_t winner_stride = winners_.row_stride, value_stride = values_.row_stride;
    const int64_t channels = channels_;
    const Window* const col_windows = plan_.cols.windows;
    // Reading a later row now keeps memory busy in both directions at once.
    const int64_t ahead = std::min(row + kSmallWindow, plan_.input.height - 1);
    const auto upcoming = input_.Along(image, ahead - input_.tile.rows.begin);
    std::array<Code, kRows> row_codes;
    for (int i = 0; i < kRows; ++i) {
      row_codes[i] = TapCode(row - plan_.rows.windows[first_output + i].first, 0);
    }
    Coverage coverage(plan_.cols, winners.positions);
    for (int64_t col = result.positions.begin; col < result.positions.end; ++col) {
      const Range over = coverage.MoveTo(col);
      WithCount(over.size(), [&](auto cols) {
        constexpr int kCols = cols;
        std::array<Code, kCols> col_codes;
        for (int i = 0; i < kCols; ++i) col_codes[i] = col - col_windows[over.begin + i].first;
        result.template Fill<N>(col, channels, [&](int64_t offset) {
          __builtin_prefetch(upcoming.At(col) + offset, 0, 2);
          Vec<Real, N> sum{};
#pragma GCC unroll 3
          for (int y = 0; y < kRows; ++y) {
#pragma GCC unroll 3
            for (int x = 0; x < kCols; ++x) {
              const auto winner =
                  winners.template Load<N>(over.begin + x, y * winner_stride + offset);
              const auto value = values.template Load<N>(over.begin + x, y * value_stride + offset);
              sum = winner == row_codes[y] + col_codes[x] ? sum + value : sum;
            }
          }
          return sum;
        });
      });
    }
  }

  const MaxPoolPlan& plan_;
  int64_t channels_;
  Block<Codec> input_, values_, result_;
  Block<Plain<Code>> winners_;
};

}  // namespace

void SmallWindowScatterTile(const MaxPoolPlan& plan, const Tile& tile, const Workspace& workspace) {
  const Tile outputs = tile.WithRows(plan.rows.axis.OutputsOver(tile.rows))
                           .WithCols(plan.cols.axis.OutputsOver(tile.cols));
  VisitFloat(plan.input.dtype, [&](auto zero) {
    using T = decltype(zero);
    WithLanes<RealFor<T>>(tile.channels.size(), [&](auto lanes) {
      if constexpr (lanes >= std::min<int>(kSmallWindowChannels, kLanes<RealFor<T>>)) {
        const SmallWindows<T, lanes> windows(plan, tile, outputs, workspace.planes[0]);
        for (int64_t image = 0; image < tile.images.size(); ++image) windows.Run(image);
      }
    });
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
