// Averages pairs down the columns, along the rows and then across the planes, as passes would.
#include "cc/core/cpu/sum/pairs.h"

#include "cc/core/cpu/simd/passes.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

template <int N, int kPlanes, typename Format>
[[gnu::noinline, gnu::flatten]] void AveragePairs(int64_t channels, Line<Format> out,
                                                  const typename Format::Stored* top,
                                                  int64_t row_stride, int64_t plane_stride) {
  using Lane = typename Format::Lane;
  const auto mean = [](auto of, int64_t at, int64_t gap) DYNPOOL_INLINE_LAMBDA {
    return of(at) * Lane{0.5} + of(at + gap) * Lane{0.5};
  };
  const auto element = [&](int64_t at) DYNPOOL_INLINE_LAMBDA {
    // A few rows that advance together do not keep the hardware's prefetcher busy.
    Prefetch(top + at, 2048);
    return Format::template Load<N>(top + at);
  };
  const auto column = [&](int64_t at)
                          DYNPOOL_INLINE_LAMBDA { return mean(element, at, row_stride); };
  const auto square = [&](int64_t at) DYNPOOL_INLINE_LAMBDA { return mean(column, at, out.pitch); };
  for (int64_t col = out.positions.begin; col < out.positions.end; ++col) {
    for (int64_t next = 0; next < channels; next += N) {
      const int64_t offset = std::min(next, channels - N), at = 2 * col * out.pitch + offset;
      PrefetchAhead<N>(out.At(col) + offset);
      out.template Store<N>(col, offset,
                            kPlanes == 1 ? square(at) : mean(square, at, plane_stride));
    }
  }
}

template <int N, typename Format>
void AverageEachRow(const SumOfPairs& job, const Tile& tile) {
  const Tile source = {
      {0, job.input.count}, {0, job.input.height}, {0, job.input.width}, tile.channels};
  const auto input = Block<Format>::Of(job.input, source),
             result = Block<Format>::Of(job.result, tile);
  const auto average =
      job.depth.IsIdentity() ? AveragePairs<N, 1, Format> : AveragePairs<N, 2, Format>;
  for (int64_t image = 0; image < tile.images.size(); ++image) {
    const int64_t plane = tile.images.begin + image;
    const int64_t first =
        plane / job.depth.output * job.depth.input + job.depth.StartOf(plane % job.depth.output);
    for (int64_t row = 0; row < tile.rows.size(); ++row) {
      average(tile.channels.size(), result.Along(image, row),
              input.Row(first, (tile.rows.begin + row) * 2), input.row_stride, input.image_stride);
    }
  }
}

}  // namespace

template <>
void ComputeTile(const SumOfPairs& job, const Tile& tile, Workspace) {
  WithFloat(job.input.dtype, [&](auto zero) {
    using Real = RealFor<decltype(zero)>;
    WithLanes<Real>(tile.channels.size(), [&](auto lanes) {
      if constexpr (lanes >= std::min(SumOfPairs::kFewestChannels, kLanes<Real>)) {
        return AverageEachRow<lanes, AsReal<decltype(zero), Real>>(job, tile);
      }
      Unplanned("number of channels");
    });
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
