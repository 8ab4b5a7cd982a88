// The max-pool gradient for windows that tile each row. Each finds its winner in registers, and
// writes the results of all its inputs.
#include "cc/core/cpu/max/scatter/scatter.h"
#include "cc/core/cpu/max/slide.h"
#include "cc/core/cpu/simd/passes.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

template <int N, int K>
[[gnu::noinline, gnu::flatten]] void FillWindows(int32_t ksize, int64_t channels,
                                                 Line<Plain<float>> out, Line<Plain<float>> in,
                                                 Line<Plain<float>> values) {
  using Reals = Pack<Vec<float, N>, K>;
  for (int64_t window = values.positions.begin; window < values.positions.end; ++window) {
    for (int64_t next = 0; next < channels; next += N * K) {
      const int64_t offset = std::min(next, channels - N * K), first = window * ksize;
      Reals max = Reals::Of([](int) { return Splat<float, N>(kLowest<float>); });
      Pack<Vec<int32_t, N>, K> winner = {};
      // Backwards, so that the first of equals stays, and -inf beats NaN.
      for (int32_t tap = ksize - 1; tap >= 0; --tap) {
        Prefetch<N * K * sizeof(float)>(in.At(first + tap) + offset, 2048);
        Reals::ForEach([&](int i) DYNPOOL_INLINE_LAMBDA {
          const auto element = in.Load<N>(first + tap, offset + i * N);
          winner[i] = element >= max[i] ? Splat<int32_t, N>(tap) : winner[i];
          max[i] = Winner(max[i], element);
        });
      }
      // As in a sum from zero, a negative zero turns positive.
      const Reals value =
          Reals::Of([&](int i) { return values.Load<N>(window, offset + i * N) + 0.0f; });
      for (int32_t tap = 0; tap < ksize; ++tap) {
        Prefetch<N * K * sizeof(float)>(out.At(first + tap) + offset, 2048);
        Reals::ForEach([&](int i) DYNPOOL_INLINE_LAMBDA {
          out.Store<N>(first + tap, offset + i * N, winner[i] == tap ? value[i] : Vec<float, N>{});
        });
      }
    }
  }
}

}  // namespace

template <>
void ComputeTile(const ScatterByWindows& job, const Tile& windows, Workspace) {
  using Pixels = Block<Plain<float>>;
  const Tile source = job.SourceOf(windows);
  const auto ksize = static_cast<int32_t>(job.cols.axis.ksize);
  WithPacks<float>(windows.channels.size(), [&](auto lanes, auto parts) {
    if constexpr (lanes >= std::min(ScatterByWindows::kFewestChannels, kLanes<float>)) {
      return ForEachRow([&](auto... row) { FillWindows<lanes, parts>(ksize, row...); },
                        Pixels::Of(job.result, source), Pixels::Of(job.input, source),
                        Pixels::Of(job.values, windows));
    }
    Unplanned("number of channels");
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
