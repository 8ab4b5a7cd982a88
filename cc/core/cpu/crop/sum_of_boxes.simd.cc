// Makes crops straight from the taps of their boxes, which may be sparse, or run backwards.
#include "cc/core/cpu/crop/crop.h"
#include "cc/core/cpu/simd/passes.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

// Some columns of one crop.
template <typename In>
struct CropPart {
  using Real = typename In::Lane;

  template <int N, int K>
  [[gnu::noinline, gnu::flatten]] void Compute(Range part, int64_t width) const {
    using Sums = Pack<Vec<Real, N>, K>;
    const CropPart own = *this;
    for (int64_t row = 0; row < own.tile_rows.size(); ++row) {
      const BoxTaps down = own.rows[own.tile_rows.begin + row];
      const auto *const top = own.source + down.low * own.source_row, *const bottom =
                                                                          own.source +
                                                                          down.high *
                                                                              own.source_row;
      const auto for_each_pixel = [&](auto compute) DYNPOOL_INLINE_LAMBDA {
        Real* target = own.out.At(part.begin) + row * own.target_row;
        for (int64_t col = part.begin; col < part.end; ++col, target += own.out.pitch) {
          const BoxTaps& along = own.cols[col];
          const BoxTaps& next = own.cols[std::min(col + 1, part.end - 1)];
          const auto at = [&](int64_t offset)
                              DYNPOOL_INLINE_LAMBDA { return compute(along, next, offset); };
          if (down.empty() || along.empty()) {
            std::fill_n(target, width, own.fill);
          } else if constexpr (K > 1) {
            FillPacks<Plain<Real>, N, K>(target, width, own.out.stream, at);
          } else {
            StoreUnaligned(target, at(0)[0]);
            for (int64_t done = N; done < width; done += N) {
              const int64_t offset = std::min(done, width - N);
              StoreUnaligned(target + offset, at(offset)[0]);
            }
          }
        }
      };
      if (!own.takes_lerps) {
        for_each_pixel([&](const BoxTaps& along, const BoxTaps&, int64_t offset)
                           DYNPOOL_INLINE_LAMBDA { return own.Sum<N, K>(down, along, offset); });
        continue;
      }
      for_each_pixel(
          [&](const BoxTaps& along, const BoxTaps& next, int64_t offset) DYNPOOL_INLINE_LAMBDA {
            const int64_t left = along.low * own.pixel + offset,
                          right = along.high * own.pixel + offset;
            if constexpr (K > 1) {
              for (const auto* const line : {top, bottom}) {
                Prefetch<N * K * sizeof *line>(line + next.low * own.pixel + offset, 0);
                Prefetch<N * K * sizeof *line>(line + next.high * own.pixel + offset, 0);
              }
            }
            const Real across = along.fraction;
            return Sums::Of([&](int i) DYNPOOL_INLINE_LAMBDA {
              const auto blend = [&](const auto* line) DYNPOOL_INLINE_LAMBDA {
                const auto a = In::template Load<N>(line + left + i * N);
                return a + (In::template Load<N>(line + right + i * N) - a) * across;
              };
              const auto upper = blend(top);
              return upper + (blend(bottom) - upper) * Real{down.fraction};
            });
          });
    }
  }

  template <int N, int K>
  DYNPOOL_INLINE auto Sum(const BoxTaps& down, const BoxTaps& along, int64_t offset) const {
    using Sums = Pack<Vec<Real, N>, K>;
    Sums sums = {};
    for (const BoxTap& y : down) {
      const auto* const row = source + y.position * source_row + offset;
      Sums line = {};
      for (const BoxTap& x : along) {
        const auto* const at = row + x.position * pixel;
        Sums::ForEach(
            [&](int i) { line[i] += In::template Load<N>(at + i * N) * x.Weight<Real>(); });
      }
      Sums::ForEach([&](int i) { sums[i] += line[i] * y.Weight<Real>(); });
    }
    return sums;
  }

  const typename In::Stored* source;
  int64_t source_row, pixel;
  const BoxTaps *rows, *cols;
  Range tile_rows;
  // Its first row.
  Line<Plain<Real>> out;
  int64_t target_row;
  bool takes_lerps;
  Real fill;
};

// A pixel that is just short of a vector, such as RGB, takes a whole one, and the next overwrites
// the surplus. Only those that are or read the last of a row need exact vectors.
template <typename In>
void MakeCrop(const CropPart<In>& crop, int64_t channels, int64_t image_width) {
  using Real = typename In::Lane;
  const Range cols = crop.out.positions;
  if constexpr (kIsCommon<typename In::Stored>) {
    if (channels >= 4 * kLanes<Real>) return crop.template Compute<kLanes<Real>, 4>(cols, channels);
  }
  int64_t rounded_up = 1;
  while (rounded_up < channels) rounded_up *= 2;
  const bool has_surplus = channels < rounded_up && rounded_up <= kLanes<Real>;
  const auto has_room = [&](int64_t col) {
    return has_surplus && col + 1 < cols.end && crop.cols[col].high + 1 < image_width;
  };
  for (Range part = {cols.begin, cols.begin}; part.end < cols.end; part.begin = part.end) {
    const bool is_rounded = has_room(part.begin);
    while (part.end < cols.end && has_room(part.end) == is_rounded) ++part.end;
    const int64_t width = is_rounded ? rounded_up : channels;
    WithLanes<Real>(width, [&](auto lanes) { crop.template Compute<lanes, 1>(part, width); });
  }
}

}  // namespace

template <>
void ComputeTile(const SumOfBoxes& job, const Tile& tile, Workspace workspace) {
  const Images& images = job.images;
  WithReal(RealOf(job.crops.dtype), [&](auto real) {
    using Real = decltype(real);
    using Reals = Block<Plain<Real>>;
    const bool converts = job.crops.dtype != RealOf(job.crops.dtype);
    for (int64_t index = tile.images.begin; index < tile.images.end; ++index) {
      const int64_t box = job.order ? job.order[index / job.planes] : index / job.planes;
      const int64_t plane = index % job.planes, crop = box * job.planes + plane;
      const int64_t image = job.tables.ImageOf(box) * job.planes + plane;
      const Tile own = {{crop, crop + 1}, tile.rows, tile.cols, tile.channels};
      const Reals out =
          converts ? Reals::InPlane(workspace.At(job.plane), own) : Reals::Of(job.crops, own);
      WithSummand<Real>(images.dtype, [&](auto zero) {
        using T = decltype(zero);
        const CropPart<AsReal<T, Real>> part = {
            static_cast<const T*>(images.data) + image * images.image_stride + tile.channels.begin,
            images.row_stride,
            images.channels,
            job.tables.RowsOf(box),
            job.tables.ColsOf(box),
            tile.rows,
            out.Along(0, 0),
            out.row_stride,
            job.takes_lerps,
            static_cast<Real>(job.fill)};
        MakeCrop(part, tile.channels.size(), images.width);
      });
      if (!converts) continue;
      WithType(job.crops.dtype, [&](auto zero) {
        DownColumns(CopyLine{}, Block<AsReal<decltype(zero), Real>>::Of(job.crops, own), out);
      });
    }
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
