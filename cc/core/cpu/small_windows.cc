// The max-pool gradient for windows of up to 3 x 3, where scans do not pay.
//
// First each window notes which of its taps won; then each input adds up the
// values of the few windows that chose it.
#include "cc/core/cpu/passes.h"
#include "cc/core/cpu/slide.h"
#include "cc/core/cpu/tile_kernels.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

// Numbers a tap within its window.
constexpr int64_t TapCode(int64_t row, int64_t col) { return row * kSmallWindow + col; }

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
      : row_table_(plan.rows),
        col_table_(plan.cols),
        channels_(tile.channels.size()),
        input_(Block<Codec>::Of(plan.input, tile)),
        values_(Block<Codec>::Of(plan.values, outputs)),
        result_(Block<Codec>::Of(plan.result, tile)),
        winners_(Block<Plain<Code>>::InPlane(plane, outputs)) {}

  void Run(int64_t image) const {
    const Range rows = result_.tile.rows, outputs = winners_.tile.rows;
    const bool is_two_by_two = std::max(row_table_.taps, col_table_.taps) <= 2;
    Coverage coverage(row_table_, outputs);
    int64_t found = outputs.begin;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const Range over = coverage.MoveTo(row);
      for (; found < over.end; ++found) {
        is_two_by_two ? FindWinners<2>(image, found) : FindWinners<3>(image, found);
      }
      switch (over.size()) {
        case 0: SumRow<0>(image, row, over.begin); break;
        case 1: SumRow<1>(image, row, over.begin); break;
        case 2: SumRow<2>(image, row, over.begin); break;
        default: SumRow<3>(image, row, over.begin);
      }
    }
  }

 private:
  // A window that the border cuts short repeats its last tap, which cannot win twice.
  template <int kSide>
  [[gnu::noinline, gnu::flatten]] void FindWinners(int64_t image, int64_t output_row) const {
    const auto tap = [](const Window& window, int index) {
      return window.first + std::min(index, window.head + window.tail - 1);
    };
    const T* rows[kSide];
    for (int i = 0; i < kSide; ++i) {
      rows[i] = input_.Row(image, tap(row_table_.windows[output_row], i) - input_.tile.rows.begin);
    }
    const auto winners = winners_.Along(image, output_row - winners_.tile.rows.begin);
    const int64_t channels = channels_;
    for (int64_t col = winners.positions.begin; col < winners.positions.end; ++col) {
      int64_t cols[kSide];
      for (int i = 0; i < kSide; ++i) {
        cols[i] = (tap(col_table_.windows[col], i) - input_.tile.cols.begin) * input_.col_stride;
      }
      ForEachVector<N>(channels, [&](int64_t offset) {
        Vec<Real, N> taps[kSide * kSide];
        Vec<Real, N> max = Splat<Real, N>(kLowest<Real>);
#pragma GCC unroll 9
        for (int i = 0; i < kSide * kSide; ++i) {
          taps[i] = Codec::template Load<N>(rows[i / kSide] + cols[i % kSide] + offset);
          max = Winner(max, taps[i]);
        }
        Vec<Code, N> winner{};
#pragma GCC unroll 9
        for (int i = kSide * kSide - 1; i >= 0; --i) {
          winner = taps[i] == max ? Splat<Code, N>(TapCode(i / kSide, i % kSide)) : winner;
        }
        winners.template Store<N>(col, offset, winner);
      });
    }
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
    const Window* const col_windows = col_table_.windows;
    Vec<Code, N> row_codes[kRows + 1];
    for (int i = 0; i < kRows; ++i) {
      row_codes[i] = Splat<Code, N>(TapCode(row - row_table_.windows[first_output + i].first, 0));
    }
    Coverage coverage(col_table_, winners.positions);
    for (int64_t col = result.positions.begin; col < result.positions.end; ++col) {
      const Range over = coverage.MoveTo(col);
      ForEachVector<N>(channels, [&](int64_t offset) {
        Vec<Real, N> sum{};
        for (int64_t output = over.begin; output < over.end; ++output) {
          const auto col_code = static_cast<Code>(col - col_windows[output].first);
          for (int i = 0; i < kRows; ++i) {
            const auto winner = winners.template Load<N>(output, i * winner_stride + offset);
            const auto value = values.template Load<N>(output, i * value_stride + offset);
            sum += winner == row_codes[i] + col_code ? value : Vec<Real, N>{};
          }
        }
        result.template Store<N>(col, offset, sum);
      });
    }
  }

  const WindowTable &row_table_, &col_table_;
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
      const SmallWindows<T, lanes> windows(plan, tile, outputs, workspace.planes[0]);
      for (int64_t image = 0; image < tile.images.size(); ++image) windows.Run(image);
    });
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
