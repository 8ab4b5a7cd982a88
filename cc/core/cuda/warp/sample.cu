// A warp, and its gradient to the positions. Each thread gathers what its own pixel needs.
#include "cc/core/cuda/warp/pixel.h"
#include "cc/core/cuda/warp/warp.h"

namespace tf_dynpool::cuda {
namespace {

template <typename T, typename Real, typename Stencil>
__global__ void __launch_bounds__(kThreads) SamplePixels(const __grid_constant__ WarpJob job) {
  ForEachPixel<Real, Stencil>(job, false, [&](const auto& rule, const auto& pixel) {
    pixel.ForEachChannel([&](int64_t channel) {
      const Pack<Real, 1> sum = {
          rule.Blend([&](int axis, int k) { return pixel.WeightOf(axis, k); },
                     [&](int tap) { return pixel.template ValueOf<T>(tap, channel); })};
      VisitTarget<Real>({job.samples.data, job.samples.dtype}, pixel.In(job.samples, channel),
                        [&](auto target) { target.Store(sum); });
    });
  });
}

template <typename Real>
__global__ void __launch_bounds__(kThreads) CopyTaps(const __grid_constant__ WarpJob job) {
  ForEachPixel<Real, AnyStencil>(job, false, [&](const auto&, const auto& pixel) {
    pixel.ForEachChannel([&](int64_t channel) {
      const int64_t source = pixel.TapAt(0, channel), target = pixel.In(job.samples, channel);
      const double fill =
          pixel.is_finite() ? pixel.FillOf(channel) : std::numeric_limits<double>::quiet_NaN();
      VisitDType(job.images.dtype, [&](auto zero) {
        using T = decltype(zero);
        static_cast<T*>(job.samples.data)[target] =
            source < 0 ? Narrow<T>(fill) : static_cast<const T*>(job.images.data)[source];
      });
    });
  });
}

struct SlopesJob : WarpJob {
  WarpBuffer result;
};

// One thread takes all channels of a pixel.
template <typename Real, typename Stencil>
__global__ void __launch_bounds__(kThreads) FindSlopes(const __grid_constant__ SlopesJob job) {
  ForEachPixel<Real, Stencil>(job, true, [&](const auto& rule, const auto& pixel) {
    Real dots[std::is_same_v<Stencil, AnyStencil> ? kMaxTaps : 4] = {};
    pixel.ForEachChannel([&](int64_t channel) {
      const Real sample =
          static_cast<const Real*>(job.samples.data)[pixel.In(job.samples, channel)];
      for (int tap = 0; tap < rule.Taps(); ++tap) {
        dots[tap] += pixel.template ValueOf<Real>(tap, channel) * sample;
      }
    });
    for (int moved = 0; moved < rule.rank; ++moved) {
      const Real sum = rule.Blend(
          [&](int axis, int k) {
            return axis == moved ? pixel.SlopeOf(axis, k) : pixel.WeightOf(axis, k);
          },
          [&](int tap) { return dots[tap]; });
      static_cast<Real*>(job.result.data)[pixel.In(job.result, moved)] =
          pixel.is_placed() ? sum : 0;
    }
  });
}

WarpJob JobOf(const Call& call, const Operand& images, const Operand& samples,
              const GeometrySource& geometry) {
  const Options& options = call.options;
  const bool is_first = options.channels_first;
  const int rank = options.PoolRank(), x_axis = rank - 2 + is_first;
  const Shape& size = samples.capacity;
  // Neighbouring threads read neighbouring channels, and each takes about four.
  const bool is_split = !is_first && call.operation.role != Role::kPositionGrad;
  const int64_t threads = is_split ? Clamp<int64_t>(CeilDiv(size[rank - 1], 4), 1, 32) : 1;
  const int64_t layers = rank == 5 ? size[x_axis - 2] : 1;
  const bool has_fill = call.operation.data.Has(Input::kFillValue);
  return {RuleOf(call),
          geometry,
          x_axis,
          options.ChannelAxis(rank),
          WarpBuffer::Of(images, is_first),
          WarpBuffer::Of(samples, is_first),
          WarpBuffer::Of(call[call.operation.Positions()], false),
          has_fill ? static_cast<const double*>(call[Input::kFillValue].data) : nullptr,
          Radix(threads),
          Radix(size[x_axis]),
          Radix(size[x_axis - 1]),
          Radix(layers),
          size[0] * layers * size[x_axis - 1] * size[x_axis] * threads};
}

Status SampleWarp(const WarpJob& job, const Device& device) {
  const DType real = job.positions.dtype;
  if (job.rule.Copies(job.images.dtype, job.samples.dtype)) {
    return Launch(real == DType::kFloat32 ? CopyTaps<float> : CopyTaps<double>,
                  BlocksFor(job.items), device, job);
  }
  return VisitSource(job.images.dtype, real, [&](auto type, auto zero) {
    using T = typename decltype(type)::type;
    using Real = decltype(zero);
    // Only float32 images have a kernel of their own for the rarer rules.
    using Rare = std::conditional_t<std::is_same_v<T, float>, float, void>;
    return Launch(job.rule.IsPlain() ? SamplePixels<T, Real, PlainStencil<>>
                                     : SamplePixels<Rare, Real, AnyStencil>,
                  BlocksFor(job.items), device, job);
  });
}

}  // namespace

Status RunWarp(const Call& call, const Operand& result, const GeometrySource& geometry,
               Device& device) {
  const Role role = call.operation.role;
  const WarpJob job = JobOf(call, role == Role::kGrad ? result : call.Source(),
                            role == Role::kForward ? result : call.Values(), geometry);
  if (role == Role::kForward) return SampleWarp(job, device);
  if (role == Role::kGrad) {
    return TransposeWarp(job, result.capacity.Product(0, result.capacity.rank()), device);
  }
  return Launch(result.dtype == DType::kFloat64 ? FindSlopes<double, AnyStencil>
                : job.rule.IsPlain()            ? FindSlopes<float, PlainStencil<>>
                                                : FindSlopes<float, AnyStencil>,
                BlocksFor(job.items), device, SlopesJob{job, WarpBuffer::Of(result, false)});
}

}  // namespace tf_dynpool::cuda
