// The max-pool gradient for wide pixels that lie in at most four windows.
//
// First each window notes the position of its winner; then each input adds up
// the values of those few windows over it that noted its position.
#include "cc/core/cpu/slide.h"
#include "cc/core/cpu/small_window.h"
#include "cc/core/cpu/tile_kernels.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

template <typename T, int N>
class DirectScatter {
 public:
  using Real = RealFor<T>;
  using Place = std::make_unsigned_t<IntegerFor<Real>>;
  using Codec = AsReal<T, Real>;

  DirectScatter(const MaxPoolPlan& plan, const Tile& tile, const Tile& outputs, void* plane)
      : plan_(plan),
        channels_(tile.channels.size()),
        input_(Block<Codec>::Of(plan.input, tile)),
        values_(Block<Codec>::Of(plan.values, outputs)),
        result_(Block<Codec>::Of(plan.result, tile)),
        winners_(Block<Plain<Place>>::InPlane(plane, outputs)) {}

  void Run(int64_t image) const {
    const Range rows = result_.tile.rows;
    int64_t found = winners_.tile.rows.begin;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const Range over = plan_.rows.axis.OutputsOver({row, row + 1});
      for (; found < over.end; ++found) {
        if (!plan_.has_small_windows) {
          FindWinners(image, found);
        } else {
          IsTwoByTwo(plan_) ? FindInSmall<2>(image, found) : FindInSmall<3>(image, found);
        }
      }
      // Each call makes `stride` passes over its columns, which should find them in L1.
      const Range cols = result_.tile.cols;
      const int64_t block = plan_.cols.axis.stride * std::max<int64_t>(512 / channels_, 8);
      for (int64_t col = cols.begin; col < cols.end; col += block) {
        SumRow(image, row, {col, std::min(col + block, cols.end)}, over);
      }
    }
  }

 private:
  // Tells apart the inputs of any one window. It may wrap around.
  static Place PlaceOf(int64_t row, int64_t col) { return row * kDirectScatterWindow + col; }

  // The place of the first tap that equals the maximum, or else of the first tap.
  template <typename Count, typename Tap>
  DYNPOOL_INLINE static Vec<Place, N> FirstMaximum(Count height, Count width, Tap tap) {
    const int rows = height, cols = width;
    Vec<Real, N> max = Splat<Real, N>(kLowest<Real>);
#pragma GCC unroll 3
    for (int y = 0; y < rows; ++y) {
      Vec<Real, N> row_max = Splat<Real, N>(kLowest<Real>);
#pragma GCC unroll 3
      for (int x = 0; x < cols; ++x) row_max = Winner(row_max, tap(y, x));
      max = Winner(max, row_max);
    }
    Vec<Place, N> winner{};
#pragma GCC unroll 3
    for (int y = rows - 1; y >= 0; --y) {
#pragma GCC unroll 3
      for (int x = cols - 1; x >= 0; --x) {
        winner = tap(y, x) == max ? Splat<Place, N>(PlaceOf(y, x)) : winner;
      }
    }
    return winner;
  }

  template <int kSide>
  [[gnu::noinline, gnu::flatten]] void FindInSmall(int64_t image, int64_t row) const {
    constexpr std::integral_constant<int, kSide> kTaps;
    const auto winners = winners_.Along(image, row - winners_.tile.rows.begin);
    const int64_t channels = channels_, top = plan_.rows.windows[row].first;
    const Window* const windows = plan_.cols.windows;
    ForEachSmallWindow<kSide>(
        plan_, input_, image, row, winners.positions, [=](int64_t col, auto pixel) {
          const Place corner = PlaceOf(top, windows[col].first);
          ForEachVector<N>(channels, [&](int64_t offset) {
            PrefetchLaterWindow<kSide>(pixel, offset, 1024);
            const auto tap = [&](int y, int x) {
              return Codec::template Load<N>(pixel(y, x) + offset);
            };
            winners.template Store<N>(col, offset, FirstMaximum(kTaps, kTaps, tap) + corner);
          });
        });
  }

  [[gnu::noinline, gnu::flatten]] void FindWinners(int64_t image, int64_t row) const {
    const auto winners = winners_.Along(image, row - winners_.tile.rows.begin);
    const Window rows = plan_.rows.windows[row];
    const auto top = input_.Along(image, rows.first - input_.tile.rows.begin);
    const int64_t row_stride = input_.row_stride;
    for (int64_t col = winners.positions.begin; col < winners.positions.end; ++col) {
      const Window cols = plan_.cols.windows[col];
      for (int64_t next = 0; next < channels_; next += N) {
        const int64_t offset = std::min(next, channels_ - N);
        const auto winner = FirstMaximum(rows.Taps(), cols.Taps(), [&](int y, int x) {
          return top.template Load<N>(cols.first + x, y * row_stride + offset);
        });
        winners.template Store<N>(col, offset, winner + PlaceOf(rows.first, cols.first));
      }
    }
  }

  // Away from the borders, columns a stride apart lie in the same number of
  // windows, so a run of them needs no look at the geometry between its pixels.
  void SumRow(int64_t image, int64_t row, Range cols, Range output_rows) const {
    const PoolAxis& axis = plan_.cols.axis;
    for (int64_t phase = 0; phase < std::min(axis.stride, cols.size()); ++phase) {
      const int64_t first = cols.begin + phase + axis.pad_before;
      const int64_t windows =
          CeilDiv(std::max<int64_t>(axis.ksize - first % axis.stride, 0), axis.stride);
      // Were there no borders, `col` would lie in the `windows` outputs before `end`.
      int64_t col = cols.begin + phase, end = first / axis.stride + 1;
      for (int64_t left = CeilDiv(cols.size() - phase, axis.stride); left > 0;) {
        const int64_t begin = std::clamp<int64_t>(end - windows, 0, axis.output);
        const Range outputs = {begin, std::min(end, axis.output)};
        const bool is_inside = outputs.size() == windows && end <= axis.output;
        const int64_t pixels = is_inside ? std::min(left, axis.output - end + 1) : 1;
        WithCount<0, 1, 2, 3, 4>(output_rows.size() * outputs.size(), [&](auto count) {
          SumRun<count>(image, row, col, pixels, output_rows, outputs);
        });
        col += pixels * axis.stride;
        end += pixels;
        left -= pixels;
      }
    }
  }

  // The first of `pixels` lies in the kCount windows of `output_rows` x `output_cols`.
  template <int kCount>
  [[gnu::noinline, gnu::flatten]] void SumRun(int64_t image, int64_t row, int64_t col,
                                              int64_t pixels, Range output_rows,
                                              Range output_cols) const {
    std::array<int64_t, kCount> winner_offsets, value_offsets;
    for (int i = 0, y = 0, x = 0; i < kCount; ++i) {
      winner_offsets[i] = y * winners_.row_stride + x * winners_.col_stride;
      value_offsets[i] = y * values_.row_stride + x * values_.col_stride;
      if (++x == output_cols.size()) x = 0, ++y;
    }
    const auto winners = winners_.Along(image, output_rows.begin - winners_.tile.rows.begin);
    const auto values = values_.Along(image, output_rows.begin - winners_.tile.rows.begin);
    const auto result = result_.Along(image, row - result_.tile.rows.begin);
    // Reading later rows now keeps memory busy in both directions at once.
    const int64_t ahead = std::min(row + plan_.rows.taps, plan_.input.height - 1);
    const auto upcoming = input_.Along(image, ahead - input_.tile.rows.begin);
    const int64_t next_values = output_rows.size() * values_.row_stride;
    const int64_t channels = channels_, stride = plan_.cols.axis.stride;
    for (int64_t output = output_cols.begin; pixels > 0; --pixels, ++output, col += stride) {
      const Vec<Place, N> here = Splat<Place, N>(PlaceOf(row, col));
      result.template Fill<N>(col, channels, [&](int64_t offset) {
        __builtin_prefetch(upcoming.At(col) + offset, 0, 2);
        __builtin_prefetch(values.At(output) + next_values + offset, 0, 2);
        Vec<Real, N> sum{};
#pragma GCC unroll 4
        for (int i = 0; i < kCount; ++i) {
          const auto winner = winners.template Load<N>(output, winner_offsets[i] + offset);
          const auto value = values.template Load<N>(output, value_offsets[i] + offset);
          sum += winner == here ? value : Vec<Real, N>{};
        }
        return sum;
      });
    }
  }

  const MaxPoolPlan& plan_;
  int64_t channels_;
  Block<Codec> input_, values_, result_;
  Block<Plain<Place>> winners_;
};

}  // namespace

void DirectScatterTile(const MaxPoolPlan& plan, const Tile& tile, const Workspace& workspace) {
  const Tile outputs = tile.WithRows(plan.rows.axis.OutputsOver(tile.rows))
                           .WithCols(plan.cols.axis.OutputsOver(tile.cols));
  VisitFloat(plan.input.dtype, [&](auto zero) {
    using T = decltype(zero);
    WithLanes<RealFor<T>>(tile.channels.size(), [&](auto lanes) {
      if constexpr (lanes >= std::min<int>(kDirectScatterChannels, kLanes<RealFor<T>>)) {
        const DirectScatter<T, lanes> scatter(plan, tile, outputs, workspace.planes[0]);
        for (int64_t image = 0; image < tile.images.size(); ++image) scatter.Run(image);
      }
    });
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
