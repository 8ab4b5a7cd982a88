// The gradient of crops, a band of an image at a time. For each box, the rows of its crop that took
// from one row of the band are summed into a line, whose pixels then go to their columns.
#include <algorithm>

#include "cc/core/cpu/crop/crop.h"
#include "cc/core/cpu/simd/passes.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

// Lists them by the image's row, and then the crop's. Gives the end of the list.
RowUse* FindUses(const BoxTaps* rows, int64_t height, Range band, RowUse* uses) {
  RowUse* past = uses;
  for (int32_t row = 0; row < height; ++row) {
    if (rows[row].high < band.begin || rows[row].low >= band.end) continue;
    for (const BoxTap& tap : rows[row]) {
      if (tap.position < band.begin || tap.position >= band.end) continue;
      *past++ = {tap.position, {row, tap.narrow_weight, tap.weight}};
    }
  }
  const auto precedes = [](const RowUse& a, const RowUse& b) {
    return std::pair(a.image_row, a.tap.position) < std::pair(b.image_row, b.tap.position);
  };
  if (!std::is_sorted(uses, past, precedes)) std::sort(uses, past, precedes);
  return past;
}

// What one box adds to a band. All its lines are summed before any is read, since a load that
// spans two recent stores would wait for them.
template <typename Real>
struct BoxInBand {
  // Calls `visit(line, first, past)` with the uses of each row of the image.
  template <typename Visitor>
  DYNPOOL_INLINE void ForEachLine(Visitor visit) const {
    Real* line = lines;
    for (const RowUse *first = uses, *past = uses; first < end; first = past, line += line_pitch) {
      while (past < end && past->image_row == first->image_row) ++past;
      visit(line, first, past);
    }
  }

  template <typename In>
  [[gnu::noinline, gnu::flatten]] void SumLines(const typename In::Stored* crop,
                                                int64_t row_stride) const {
    const int64_t length = width * channels;
    WithLanes<Real, 16>(length, [&](auto lanes) {
      constexpr int N = lanes;
      ForEachLine([&](Real* line, const RowUse* first, const RowUse* past) DYNPOOL_INLINE_LAMBDA {
        ForEachVector<N>(length, [&](int64_t offset) DYNPOOL_INLINE_LAMBDA {
          Vec<Real, N> sum = {};
          for (const RowUse* use = first; use < past; ++use) {
            sum += In::template Load<N>(crop + use->tap.position * row_stride + offset) *
                   use->tap.Weight<Real>();
          }
          StoreUnaligned(line + offset, sum);
        });
      });
    });
  }

  // The surplus lanes of a pixel take from the next, and stay in the padding of `sums`.
  template <int N>
  [[gnu::noinline, gnu::flatten]] void AddLines() const {
    using Reals = Vec<Real, N>;
    const BoxInBand own = *this;
    own.ForEachLine([&](const Real* line, const RowUse* use, const RowUse*) DYNPOOL_INLINE_LAMBDA {
      Real* const row = own.sums + (use->image_row - own.top) * own.row_pitch;
      for (int64_t col = 0; col < own.width; ++col, line += own.channels) {
        const BoxTaps taps = own.cols[col];
        const Reals leading = LoadUnaligned<Reals>(line);
        const auto add = [&](const BoxTap& tap) DYNPOOL_INLINE_LAMBDA {
          Real* const target = row + tap.position * (N < kLanes<Real> ? N : own.pitch);
          const Reals weight = Splat<Real, N>(tap.Weight<Real>());
          StoreUnaligned(target, LoadUnaligned<Reals>(target) + leading * weight);
          if constexpr (N == kLanes<Real>) {
#pragma GCC unroll 2
            for (int64_t at = N; at < own.pitch; at += N) {
              StoreUnaligned(target + at, LoadUnaligned<Reals>(target + at) +
                                              LoadUnaligned<Reals>(line + at) * weight);
            }
          }
        };
        if (N < kLanes<Real> && taps.past - taps.first == 2) {
          add(taps.first[0]), add(taps.first[1]);
        } else {
          for (const BoxTap& tap : taps) add(tap);
        }
      }
    });
  }

  Real* sums;
  int64_t top, row_pitch, pitch;
  Real* lines;
  int64_t line_pitch, width, channels;
  const BoxTaps* cols;
  const RowUse *uses, *end;
};

template <typename Real>
void WriteRow(const Images& images, int64_t start, Real* sums, int64_t pitch) {
  WithFloat(images.dtype, [&](auto zero) {
    using Out = AsReal<decltype(zero), Real>;
    auto* const target = static_cast<decltype(zero)*>(images.data) + start;
    const int64_t channels = images.channels, length = images.width * channels;
    if (pitch == channels && length >= kLanes<Real>) {
      const auto load = [&](int64_t at) {
        return Plain<Real>::template Load<kLanes<Real>>(sums + at);
      };
      return Fill<Out, kLanes<Real>>(target, length, images.outgrows_cache, load);
    }
    const Range all = {0, images.width};
    CopyLine{}(channels, Line<Out>{target, channels, all}, Line<Plain<Real>>{sums, pitch, all});
  });
}

template <typename T>
void AddBand(const AddBoxes& job, int64_t image, Range band, Workspace workspace) {
  using Real = RealFor<T>;
  const Images &images = job.images, &crops = job.crops;
  const int64_t channels = images.channels;
  int64_t lanes = 0;
  void (BoxInBand<Real>::*add_lines)() const = nullptr;
  WithLanes<Real>(2 * channels - 1, [&](auto count) {
    lanes = count, add_lines = &BoxInBand<Real>::template AddLines<count>;
  });
  const int64_t pitch = RoundUp(channels, lanes), length = images.width * pitch;
  const int64_t start = image * images.image_stride + band.begin * images.row_stride;
  const bool adds_in_place =
      pitch == channels && images.dtype == RealOf(crops.dtype) && !images.outgrows_cache;
  Real* const sums =
      adds_in_place ? static_cast<Real*>(images.data) + start : workspace.At<Real>(job.sums);
  const int64_t row_pitch = adds_in_place ? images.row_stride : length;
  for (int64_t row = 0; row < band.size(); ++row) {
    std::memset(sums + row * row_pitch, 0, length * sizeof(Real));
  }

  RowUse* const uses = workspace.At<RowUse>(job.uses);
  const int64_t* const bounds = job.first_boxes + image / job.planes;
  const int64_t* const end = job.order + bounds[1];
  const auto find_from = [&](const int64_t* first) {
    return std::find_if(first, end, [&](int64_t box) {
      const Range rows = job.tables.reaches[box].rows;
      return (rows.end > band.begin) & (rows.begin < band.end);
    });
  };
  const auto crop_of = [&](int64_t box) {
    const int64_t crop = box * job.planes + image % job.planes;
    return static_cast<const T*>(crops.data) + crop * crops.image_stride;
  };
  for (const int64_t* next = find_from(job.order + bounds[0]); next < end;) {
    const int64_t box = *next;
    next = find_from(next + 1);
    if (next < end) {
      // A small box is done before the hardware would see a pattern.
      Prefetch<512>(job.tables.RowsOf(*next), 0);
      Prefetch<512>(job.tables.reaches[*next].taps, 0);
      Prefetch<1024>(crop_of(*next), 0);
    }
    const BoxInBand<Real> part = {sums,
                                  band.begin,
                                  row_pitch,
                                  pitch,
                                  workspace.At<Real>(job.lines),
                                  job.line_pitch,
                                  crops.width,
                                  channels,
                                  job.tables.ColsOf(box),
                                  uses,
                                  FindUses(job.tables.RowsOf(box), crops.height, band, uses)};
    part.template SumLines<AsReal<T, Real>>(crop_of(box), crops.row_stride);
    (part.*add_lines)();
  }
  for (int64_t row = 0; row < band.size() && !adds_in_place; ++row) {
    WriteRow(images, start + row * images.row_stride, sums + row * row_pitch, pitch);
  }
}

}  // namespace

template <>
void ComputeTile(const AddBoxes& job, const Tile& tile, Workspace workspace) {
  WithFloat(job.crops.dtype, [&](auto zero) {
    for (int64_t image = tile.images.begin; image < tile.images.end; ++image) {
      AddBand<decltype(zero)>(job, image, tile.rows, workspace);
    }
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
