// The gradient of a warp to its images, in a time that follows the number of samples.
#include "cc/core/cuda/exact_sums.h"
#include "cc/core/cuda/warp/pixel.h"

namespace tf_dynpool::cuda {
namespace {

struct TransposeJob : WarpJob {
  int64_t elements;
  ExactSums sums;
};

template <typename Real>
__global__ void ClearSums(const __grid_constant__ TransposeJob job) {
  for (int64_t i = FirstItem(); i < job.elements; i += ItemStep()) job.sums.Clear<Real>(i);
}

template <typename Real, typename Stencil, bool kAdds>
__global__ void __launch_bounds__(kThreads) VisitTerms(const __grid_constant__ TransposeJob job) {
  ForEachPixel<Real, Stencil>(job, false, [&](const auto& rule, const auto& pixel) {
    pixel.ForEachChannel([&](int64_t channel) {
      const Real sample =
          static_cast<const Real*>(job.samples.data)[pixel.In(job.samples, channel)];
      for (int tap = 0; tap < rule.Taps(); ++tap) {
        Real weight = pixel.WeightOf(0, rule.Along(0, tap));
        for (int axis = 1; axis < rule.rank; ++axis) {
          weight *= pixel.WeightOf(axis, rule.Along(axis, tap));
        }
        const int64_t element = pixel.TapAt(tap, channel);
        const Real term = weight * sample;
        if (element < 0 || term == 0) continue;
        kAdds ? job.sums.Add(element, term) : job.sums.NoteScale(element, term);
      }
    });
  });
}

template <typename Real>
__global__ void RestoreFloats(const __grid_constant__ TransposeJob job) {
  for (int64_t i = FirstItem(); i < job.elements; i += ItemStep()) {
    static_cast<Real*>(job.images.data)[i] = job.sums.Total<Real>(i);
  }
}

template <typename Real, typename Stencil>
Status TransposeIn(TransposeJob job, Device& device) {
  const int64_t most_terms =
      job.cols.size() * job.rows.size() * job.layers.size() * job.rule.Taps();
  DYNPOOL_RETURN_IF_ERROR(job.sums.Borrow<Real>(job.elements, most_terms, device));
  const int64_t of_elements = BlocksFor(job.elements), of_pixels = BlocksFor(job.items);
  DYNPOOL_RETURN_IF_ERROR(Launch(ClearSums<Real>, of_elements, device, job));
  for (auto kernel : {VisitTerms<Real, Stencil, false>, VisitTerms<Real, Stencil, true>}) {
    DYNPOOL_RETURN_IF_ERROR(Launch(kernel, of_pixels, device, job));
  }
  return Launch(RestoreFloats<Real>, of_elements, device, job);
}

}  // namespace

Status TransposeWarp(const WarpJob& warp, int64_t elements, Device& device) {
  const TransposeJob job = {warp, elements, {}};
  if (warp.positions.dtype == DType::kFloat64) return TransposeIn<double, AnyStencil>(job, device);
  return (warp.rule.IsPlain() ? TransposeIn<float, PlainStencil<>>
                              : TransposeIn<float, AnyStencil>)(job, device);
}

}  // namespace tf_dynpool::cuda
