// Both passes of a weighted sum at once, for few taps over wide float32 pixels. That never leaves
// memory idle. It rounds as the pass down columns and then the one along rows do.
#include "cc/core/cpu/simd/passes.h"
#include "cc/core/cpu/sum/weighted_sum.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

template <int N>
class OnePassSum {
 public:
  static void Run(const WeightedSumPlan& plan, const Tile& tile) {
    const auto input = Block<Floats>::Of(
        plan.input, tile.WithRows({0, plan.input.height}).WithCols({0, plan.input.width}));
    const auto result = Block<Floats>::Of(plan.result, tile);
    for (int64_t image = 0; image < tile.images.size(); ++image) {
      for (int64_t row = tile.rows.begin; row < tile.rows.end; ++row) {
        const Taps& taps = plan.rows.taps[row];
        const auto out = result.Along(image, row - tile.rows.begin);
        WithCount<1, 2, 3>(taps.count, [&](auto rows) {
          for (int64_t col = tile.cols.begin; col < tile.cols.end;) {
            WithCount<1, 2, 3>(plan.cols.taps[col].count, [&](auto cols) {
              col = RunAlike<rows, cols>(plan.cols, WeightsOf<rows>(plan.rows, taps),
                                         plan.rows.step * input.row_stride, tile.channels.size(),
                                         out.Part({col, tile.cols.end}),
                                         input.Row(image, taps.first));
            });
          }
        });
      }
    }
  }

 private:
  using Floats = Plain<float>;

  template <int kTaps>
  DYNPOOL_INLINE static Pack<float, kTaps> WeightsOf(const TapTable& table, const Taps& taps) {
    const float* const weights = static_cast<const float*>(table.weights) + taps.offset;
    return Pack<float, kTaps>::Of([&](int tap) { return weights[tap * table.weight_step]; });
  }

  template <int kTaps, typename Term>
  DYNPOOL_INLINE static Vec<float, N> Weigh(const Pack<float, kTaps>& weights, Term term) {
    Vec<float, N> sum = term(0) * weights[0];
#pragma GCC unroll 2
    for (int tap = 1; tap < kTaps; ++tap) sum += term(tap) * weights[tap];
    return sum;
  }

  // Returns the first column that does not have kCols taps.
  template <int kRows, int kCols>
  [[gnu::noinline, gnu::flatten]] static int64_t RunAlike(TapTable cols, Pack<float, kRows> down,
                                                          int64_t row_pitch, int64_t channels,
                                                          Line<Floats> out, const float* top) {
    const int64_t pixel = out.pitch, col_pitch = cols.step * pixel, end = out.positions.end;
    float* target = out.data;
    int64_t col = out.positions.begin;
    for (; col < end && cols.taps[col].count == kCols; ++col, target += pixel) {
      const float* const corner = top + cols.taps[col].first * pixel;
      const auto along = WeightsOf<kCols>(cols, cols.taps[col]);
      for (int64_t next = 0; next < channels; next += N) {
        const int64_t offset = std::min(next, channels - N);
        const auto column = [&](int x) {
          return Weigh(down, [&](int y) {
            const float* const source = corner + offset + y * row_pitch + x * col_pitch;
            // A few rows that advance together do not keep the hardware's prefetcher busy.
            if (x < 2) Prefetch(source, 2048);
            return Floats::Load<N>(source);
          });
        };
        PrefetchAhead<N>(target + offset);
        StoreUnaligned(target + offset, Weigh(along, column));
      }
    }
    return col;
  }
};

}  // namespace

template <>
void ComputeTile(const SumInOnePass& job, const Tile& tile, Workspace) {
  WithLanes<float>(tile.channels.size(), [&](auto lanes) {
    if constexpr (lanes >= std::min<int>(SumInOnePass::kFewestChannels, kLanes<float>)) {
      return OnePassSum<lanes>::Run(job, tile);
    }
    Unplanned("number of channels");
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
