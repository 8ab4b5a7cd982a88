// Bilinear and nearest resizing. A thread walks down a band of rows at one place in the row,
// so it blends each source row along the width once, in the order in which stock rounds.
#include "cc/core/cuda/elements.h"
#include "cc/core/cuda/grid.h"
#include "cc/core/cuda/kernels.h"

namespace tf_dynpool::cuda {
namespace {

constexpr int64_t kLongestBand = 16;
// Bands shrink until there are this many threads, about what a large GPU runs at once.
constexpr int64_t kEnoughThreads = 1 << 19;

struct ResampleJob {
  Pass pass;
  AnyBuffer input, result;
  // In elements.
  int64_t source_row = 0, target_row = 0, source_image = 0, target_image = 0;
  uint32_t band = 0;
  Radix packs = {}, cols = {}, bands = {}, images_per_example = {};
  Slice slice = {};
};

Status LaunchResample(void (*kernel)(ResampleJob), const Pass& pass, int lanes, AnyBuffer input,
                      AnyBuffer result, const Device& device) {
  ResampleJob job = {pass, input, result};
  job.source_row = pass.cols.sources * pass.channels;
  job.target_row = pass.cols.targets * pass.channels;
  job.source_image = pass.rows.sources * job.source_row;
  job.target_image = pass.rows.targets * job.target_row;
  job.band = Clamp(pass.images * job.target_image / lanes / kEnoughThreads, 1, kLongestBand);
  job.packs = Radix(pass.channels / lanes);
  job.cols = Radix(pass.cols.targets);
  job.bands = Radix(CeilDiv(pass.rows.targets, job.band));
  job.images_per_example = Radix(pass.images_per_example);
  const int64_t items = job.target_row / lanes * job.bands.size();
  return LaunchSlices(kernel, pass.images, items, kThreads, device, job);
}

// What one thread does.
template <typename Real>
struct Strand {
  __device__ Strand(const ResampleJob& job, int lanes) {
    uint32_t item = blockIdx.x * kThreads + threadIdx.x;
    if (item >= job.slice.items) return;
    const Pass& pass = job.pass;
    const int64_t channel = int64_t{job.packs.Pop(item)} * lanes;
    const uint32_t target_col = job.cols.Pop(item);
    const uint32_t first_row = job.bands.Pop(item) * job.band;
    const int64_t image = job.slice.first_image + item;
    const int64_t example = pass.rows.examples > 1 ? job.images_per_example.Quotient(image) : 0;
    col =
        static_cast<const Sample<Real>*>(pass.cols.samples)[pass.cols.EntryOf(example, target_col)];
    rows =
        static_cast<const Sample<Real>*>(pass.rows.samples) + pass.rows.EntryOf(example, first_row);
    if (col.IsEmpty() || rows->IsEmpty()) return;
    count = Min<uint32_t>(job.band, pass.rows.targets - first_row);
    source = image * job.source_image + col.low * pass.channels + channel;
    target = image * job.target_image + first_row * job.target_row + target_col * pass.channels +
             channel;
  }

  Sample<Real> col;
  // A row beyond the true extent makes padding, from the first row of the source.
  const Sample<Real>* rows;
  uint32_t count = 0;
  // Offsets in the first row of the source image, and in the first row of the band.
  int64_t source, target;
};

// A float32 would round a wide integer that an unchanged size leaves as it is.
__device__ void CopyElement(const ResampleJob& job, int64_t source, int64_t target) {
  VisitDType(job.input.dtype, [&](auto zero) {
    using T = decltype(zero);
    static_cast<T*>(job.result.data)[target] = static_cast<const T*>(job.input.data)[source];
  });
}

template <typename T, typename Real, int N>
__global__ void __launch_bounds__(kThreads) BlendRows(const ResampleJob job) {
  const Strand<Real> strand(job, N);
  if (strand.count == 0) return;
  const Pointer<T> left(job.input, strand.source);
  const Pointer<T> right(job.input,
                         strand.source + (strand.col.high - strand.col.low) * job.pass.channels);
  const auto load = [&](Pointer<T> column, uint32_t row) {
    column.Advance(row * job.source_row);
    return column.template Load<Real, N>();
  };
  VisitTarget<Real>(job.result, strand.target, [&](auto target) {
    if (strand.col.OnlyConverts()) {
      for (uint32_t i = 0; i < strand.count; ++i, target.Advance(job.target_row)) {
        const uint32_t row = strand.rows[i].low;
        if (std::is_void_v<T> && job.input.dtype == job.result.dtype) {
          CopyElement(job, strand.source + row * job.source_row,
                      strand.target + i * job.target_row);
        } else {
          target.Store(load(left, row));
        }
      }
      return;
    }
    Sample<Real> held = {~0u, ~0u, 0};
    Pack<Real, N> top = {}, bottom = {};
#pragma unroll 1
    for (uint32_t i = 0; i < strand.count; ++i, target.Advance(job.target_row)) {
      const Sample<Real> row = strand.rows[i];
      if (row.low != held.low || row.high != held.high) {
        // These loads are under way beside any for the top row.
        const Pack<Real, N> a = load(left, row.high), b = load(right, row.high);
        top = row.low == held.high
                  ? bottom
                  : Blend(load(left, row.low), load(right, row.low), strand.col.weight);
        bottom = Blend(a, b, strand.col.weight);
        held = row;
      }
      target.Store(Blend(top, bottom, row.weight));
    }
  });
}

// Through a float64, which holds every input but the 64-bit integers exactly.
__device__ void ConvertElement(const ResampleJob& job, int64_t source, int64_t target) {
  const auto is_long = [](DType type) { return type == DType::kInt64 || type == DType::kUInt64; };
  if (is_long(job.input.dtype) && is_long(job.result.dtype)) {
    constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
    const int64_t bits = static_cast<const int64_t*>(job.input.data)[source];
    const int64_t limit = job.input.dtype == DType::kInt64 ? 0 : kHighest;
    static_cast<int64_t*>(job.result.data)[target] = bits < 0 ? limit : bits;
  } else {
    Pointer<void>(job.result, target).Store(Pointer<void>(job.input, source).Load<double, 1>());
  }
}

// `Bits` is any part of a pixel, or void to convert each element.
template <typename Bits>
__global__ void __launch_bounds__(kThreads) CopyPixels(const ResampleJob job) {
  const Strand<float> strand(job, 1);
  for (uint32_t i = 0; i < strand.count; ++i) {
    const int64_t source = strand.source + strand.rows[i].low * job.source_row;
    const int64_t target = strand.target + i * job.target_row;
    if constexpr (std::is_void_v<Bits>) {
      ConvertElement(job, source, target);
    } else {
      static_cast<Bits*>(job.result.data)[target] =
          static_cast<const Bits*>(job.input.data)[source];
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
  using Bits = std::conditional_t<(kBytes > 2), Pack<uint32_t, (kBytes + 3) / 4>,
                                  std::conditional_t<kBytes == 2, uint16_t, uint8_t>>;
  return LaunchResample(CopyPixels<Bits>, pass, 1, input, result, device);
}

}  // namespace

Status Bilinear(const Pass& pass, const Tensor& input, const Tensor& result, const Device& device) {
  return VisitSource(input.dtype, RealOf(result.dtype), [&](auto type, auto zero) {
    using T = typename decltype(type)::type;
    using Real = decltype(zero);
    return WithLanes<T>(pass.channels, {input.data, result.data}, [&](auto lanes) {
      return LaunchResample(BlendRows<T, Real, lanes()>, pass, lanes, input, result, device);
    });
  });
}

Status Nearest(const Pass& pass, const Tensor& input, const Tensor& result, const Device& device) {
  if (input.dtype == result.dtype) return CopyInParts<16>(pass, input, result, device);
  return LaunchResample(CopyPixels<void>, pass, 1, input, result, device);
}

}  // namespace tf_dynpool::cuda
