// Bilinear and nearest resizing. A thread walks down a band of rows at one place in the row,
// so it blends each source row along the width once, in the order in which stock rounds.
#include "cc/core/cuda/elements.h"
#include "cc/core/cuda/grid.h"
#include "cc/core/cuda/kernels.h"

namespace tf_dynpool::cuda {
namespace {

#ifndef TUNE_BAND
#define TUNE_BAND 16
#endif
constexpr int64_t kLongestBand = TUNE_BAND;
// Bands shrink until there are this many threads, about what a large GPU runs at once.
constexpr int64_t kEnoughThreads = 1 << 19;

struct ResampleJob {
  ResampleJob(const Pass& plan, int lanes, const Tensor& from, const Tensor& to)
      : pass(plan),
        input{from.data, from.dtype},
        result{to.data, to.dtype},
        source_row(pass.cols.sources * pass.channels),
        target_row(pass.cols.targets * pass.channels) {
    const int64_t per_band = pass.images * target_row / lanes;
    band = Clamp(per_band * pass.rows.targets / kEnoughThreads, 1, kLongestBand);
    packs = Radix(pass.channels / lanes);
    cols = Radix(pass.cols.targets);
    bands = Radix(CeilDiv(pass.rows.targets, band));
    images_per_example = Radix(pass.images_per_example);
    threads = per_band * bands.size();
  }

  Pass pass;
  AnyBuffer input, result;
  int64_t source_row, target_row, band, threads;
  Radix packs, cols, bands, images_per_example;
};

// What one thread does.
template <typename Real>
struct Strand {
  __device__ Strand(const ResampleJob& job, int lanes, int64_t item) {
    const Pass& pass = job.pass;
    const int64_t channel = job.packs.Pop(item) * lanes;
    const int64_t target_col = job.cols.Pop(item);
    const int64_t first_row = job.bands.Pop(item) * job.band;
    const int64_t image = item;
    const int64_t example = pass.rows.examples > 1 ? job.images_per_example.Quotient(image) : 0;
    col = static_cast<const Sample<Real>*>(
        pass.cols.samples)[example * pass.cols.targets + target_col];
    rows = static_cast<const Sample<Real>*>(pass.rows.samples) + example * pass.rows.targets +
           first_row;
    count = static_cast<int>(Min(job.band, pass.rows.targets - first_row));
    if (col.low == Sample<Real>::kNone) count = 0;
    source = image * pass.rows.sources * job.source_row + col.low * pass.channels + channel;
    target = (image * pass.rows.targets + first_row) * job.target_row + target_col * pass.channels +
             channel;
  }

  Sample<Real> col;
  const Sample<Real>* rows;
  int count;
  // Offsets in the first row of the source image, and in the first row of the band.
  int64_t source, target;
};

template <typename Real, int N>
__device__ Pack<Real, N> Blend(Pack<Real, N> a, const Pack<Real, N>& b, Real weight) {
  for (int i = 0; i < N; ++i) a[i] = weight < 0 ? a[i] : a[i] + (b[i] - a[i]) * weight;
  return a;
}

// A float32 would round a wide integer that an unchanged size leaves as it is.
__device__ void CopyElement(const ResampleJob& job, int64_t source, int64_t target) {
  VisitDType(job.input.dtype, [&](auto zero) {
    using T = decltype(zero);
    static_cast<T*>(job.result.data)[target] = static_cast<const T*>(job.input.data)[source];
  });
}

template <typename T, typename Real, int N>
__global__ void __launch_bounds__(kThreads) BlendRows(const ResampleJob job) {
  for (int64_t item = FirstItem(); item < job.threads; item += ItemStep()) {
    Strand<Real> strand(job, N, item);
    const int64_t right = (strand.col.high - strand.col.low) * job.pass.channels;
    const auto blend_row = [&](int32_t row) {
      const int64_t left = strand.source + row * job.source_row;
      return Blend(job.input.Load<T, Real, N>(left), job.input.Load<T, Real, N>(left + right),
                   strand.col.weight);
    };
    Sample<Real> held = {Sample<Real>::kNone, Sample<Real>::kNone, 0};
    Pack<Real, N> top = {}, bottom = {};
    for (int i = 0; i < strand.count; ++i, strand.target += job.target_row) {
      const Sample<Real> row = strand.rows[i];
      if (row.low == Sample<Real>::kNone) break;
      if (std::is_void_v<T> && row.weight < 0 && job.input.dtype == job.result.dtype) {
        CopyElement(job, strand.source + row.low * job.source_row, strand.target);
        continue;
      }
      if (row.low != held.low && row.low != held.high) {
        top = blend_row(row.low);
        bottom = blend_row(row.high);
      } else if (row.low != held.low || row.high != held.high) {
        if (row.low != held.low) top = bottom;
        bottom = blend_row(row.high);
      }
      held = row;
      job.result.Store(strand.target, Blend(top, bottom, row.weight));
    }
  }
}

// `Bits` is any part of a pixel, or void to convert each element through a float64.
template <typename Bits>
__global__ void __launch_bounds__(kThreads) CopyPixels(const ResampleJob job) {
  for (int64_t item = FirstItem(); item < job.threads; item += ItemStep()) {
    Strand<float> strand(job, 1, item);
    for (int i = 0; i < strand.count; ++i, strand.target += job.target_row) {
      const int32_t row = strand.rows[i].low;
      if (row == Sample<float>::kNone) break;
      const int64_t source = strand.source + row * job.source_row;
      if constexpr (std::is_void_v<Bits>) {
        job.result.Store(strand.target, job.input.Load<void, double, 1>(source));
      } else {
        static_cast<Bits*>(job.result.data)[strand.target] =
            static_cast<const Bits*>(job.input.data)[source];
      }
    }
  }
}

// Takes the widest access that the pixels and the buffers allow.
template <int kBytes>
Status CopyInParts(Pass pass, const Tensor& input, const Tensor& result, const Device& device) {
  const int64_t pixel = pass.channels * SizeOf(input.dtype);
  if constexpr (kBytes > 1) {
    if (pixel % kBytes != 0 || !IsAligned(input.data, kBytes) || !IsAligned(result.data, kBytes)) {
      return CopyInParts<kBytes / 2>(pass, input, result, device);
    }
  }
  pass.channels = pixel / kBytes;
  const ResampleJob job(pass, 1, input, result);
  using Bits = std::conditional_t<(kBytes > 2), Pack<uint32_t, (kBytes + 3) / 4>,
                                  std::conditional_t<kBytes == 2, uint16_t, uint8_t>>;
  return Launch(CopyPixels<Bits>, BlocksFor(job.threads), device, job);
}

}  // namespace

Status Bilinear(const Pass& pass, const Tensor& input, const Tensor& result, const Device& device) {
  return VisitSource(input.dtype, RealOf(result.dtype), [&](auto type, auto zero) {
    using T = typename decltype(type)::type;
    using Real = decltype(zero);
    return WithLanes<T>(pass.channels, {input.data, result.data}, [&](auto lanes) {
      const ResampleJob job(pass, lanes, input, result);
      return Launch(BlendRows<T, Real, lanes()>, BlocksFor(job.threads), device, job);
    });
  });
}

Status Nearest(const Pass& pass, const Tensor& input, const Tensor& result, const Device& device) {
  if (input.dtype == result.dtype) return CopyInParts<16>(pass, input, result, device);
  const ResampleJob job(pass, 1, input, result);
  return Launch(CopyPixels<void>, BlocksFor(job.threads), device, job);
}

}  // namespace tf_dynpool::cuda
