// The gradient of crops, a row of an image at a time. For each box, the rows of its crop that took
// from that row are summed into a line, whose pixels then go to their columns.
#include "cc/core/cpu/crop/crop.h"
#include "cc/core/cpu/simd/passes.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

template <typename In, typename Real>
[[gnu::noinline, gnu::flatten]] void SumUses(Real* line, int64_t length,
                                             const typename In::Stored* crop, int64_t row_stride,
                                             const RowUse* first, const RowUse* past) {
  WithLanes<Real, 16>(length, [&](auto lanes) {
    constexpr int N = lanes;
    ForEachVector<N>(length, [&](int64_t offset) DYNPOOL_INLINE_LAMBDA {
      Vec<Real, N> sum = {};
      for (const RowUse* use = first; use < past; ++use) {
        sum += In::template Load<N>(crop + use->tap.position * row_stride + offset) *
               use->tap.Weight<Real>();
      }
      StoreUnaligned(line + offset, sum);
    });
  });
}

// The surplus lanes of a pixel take from the next, and stay in the padding of `sums`.
template <int N, typename Real>
[[gnu::noinline, gnu::flatten]] void AddLine(Real* sums, int64_t pitch, const Real* line,
                                             int64_t channels, const BoxTaps* cols, int64_t width) {
  using Reals = Vec<Real, N>;
  for (int64_t col = 0; col < width; ++col, line += channels) {
    const BoxTaps taps = cols[col];
    for (const BoxTap& tap : taps) {
      Real* const target = sums + tap.position * pitch;
      const Reals weight = Splat<Real, N>(tap.Weight<Real>());
      const auto add = [&](int64_t at) DYNPOOL_INLINE_LAMBDA {
        StoreUnaligned(target + at, LoadUnaligned<Reals>(target + at) +
                                        LoadUnaligned<Reals>(line + at) * weight);
      };
      add(0);
      if constexpr (N == kLanes<Real>) {
#pragma GCC unroll 2
        for (int64_t at = N; at < pitch; at += N) add(at);
      }
    }
  }
}

template <typename T>
void AddRows(const AddBoxes& job, const Tile& tile, Workspace workspace) {
  using Real = RealFor<T>;
  const Images &images = job.images, &crops = job.crops;
  const int64_t channels = images.channels, length = crops.width * channels;
  int64_t lanes = 0;
  decltype(&AddLine<1, Real>) add_line = nullptr;
  WithLanes<Real>(2 * channels - 1,
                  [&](auto count) { lanes = count, add_line = AddLine<count, Real>; });
  const int64_t pitch = RoundUp(channels, lanes);
  const bool adds_in_place = pitch == channels && images.dtype == RealOf(crops.dtype);
  Real* const line = workspace.At<Real>(job.line);
  std::memset(line + length, 0, kMaxVectorBytes);

  for (int64_t image = tile.images.begin; image < tile.images.end; ++image) {
    for (int64_t row = tile.rows.begin; row < tile.rows.end; ++row) {
      const int64_t start = image * images.image_stride + row * images.row_stride;
      Real* const sums =
          adds_in_place ? static_cast<Real*>(images.data) + start : workspace.At<Real>(job.sums);
      std::memset(sums, 0, images.width * pitch * sizeof(Real));
      const int64_t* const bounds = job.first_uses + image / job.planes * images.height + row;
      for (const RowUse *first = job.uses + bounds[0], *end = job.uses + bounds[1]; first < end;) {
        const RowUse* past = first;
        while (past < end && past->box == first->box) ++past;
        const int64_t crop = first->box * job.planes + image % job.planes;
        SumUses<AsReal<T, Real>>(line, length,
                                 static_cast<const T*>(crops.data) + crop * crops.image_stride,
                                 crops.row_stride, first, past);
        add_line(sums, pitch, line, channels, job.tables.ColsOf(first->box), crops.width);
        first = past;
      }
      if (adds_in_place) continue;
      WithFloat(images.dtype, [&](auto zero) {
        using Out = AsReal<decltype(zero), Real>;
        const Range all = {0, images.width};
        CopyLine{}(channels,
                   Line<Out>{static_cast<decltype(zero)*>(images.data) + start, channels, all},
                   Line<Plain<Real>>{sums, pitch, all});
      });
    }
  }
}

}  // namespace

template <>
void ComputeTile(const AddBoxes& job, const Tile& tile, Workspace workspace) {
  WithFloat(job.crops.dtype, [&](auto zero) { AddRows<decltype(zero)>(job, tile, workspace); });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
