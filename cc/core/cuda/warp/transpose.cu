// The gradient of a warp to its images, in a time that follows the number of samples.
//
// Atomic sums of floats would depend on the order of the threads. Those of integers do not. So a
// first pass finds the exponent of the largest term of each element, a second adds the terms as
// integers on that scale, and a third turns the sums back into floats.
#include "cc/core/cuda/warp/pixel.h"

namespace tf_dynpool::cuda {
namespace {

// An element's scale is an exponent plus this, or 0 without terms.
constexpr int kExponentBias = 2048;
// The scale of an element that has such a term. Its sum then has a bit for each infinity.
constexpr int kNotFinite = 2 * kExponentBias;

// The type of CUDA's atomics.
using Word = unsigned long long;

// A float64 needs a second word for its lower bits.
template <typename Real>
constexpr int kWords = sizeof(Real) / 4;

struct TransposeJob : WarpJob {
  int64_t elements;
  int* scales;
  Word* sums;
  // Of the largest term in its word. The others leave room for the sum of all terms.
  int bits;
};

template <typename Real>
__global__ void ClearSums(const __grid_constant__ TransposeJob job) {
  for (int64_t i = FirstItem(); i < job.elements; i += ItemStep()) {
    job.scales[i] = 0;
    for (int word = 0; word < kWords<Real>; ++word) job.sums[i * kWords<Real> + word] = 0;
  }
}

template <typename Real>
__device__ void NoteScale(const TransposeJob& job, int64_t element, Real term) {
  const int scale = IsFiniteNumber<Real>(term) ? std::ilogb(term) + 1 + kExponentBias : kNotFinite;
  atomicMax(job.scales + element, scale);
}

template <typename Real>
__device__ void AddTerm(const TransposeJob& job, int64_t element, Real term) {
  Word* const sum = job.sums + element * kWords<Real>;
  const int scale = job.scales[element];
  if (scale == kNotFinite) {
    const Word signs = term != term ? 3 : term > 0 ? 1 : 2;
    if (!IsFiniteNumber<Real>(term)) atomicOr(sum, signs);
    return;
  }
  Real rest = std::ldexp(term, job.bits + kExponentBias - scale);
  for (int word = 0; word < kWords<Real>; ++word) {
    const Real whole = RoundHalfEven(rest);
    atomicAdd(sum + word, static_cast<Word>(static_cast<int64_t>(whole)));
    rest = std::ldexp(rest - whole, job.bits);
  }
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
        kAdds ? AddTerm(job, element, term) : NoteScale(job, element, term);
      }
    });
  });
}

template <typename Real>
__global__ void RestoreFloats(const __grid_constant__ TransposeJob job) {
  using Limits = std::numeric_limits<double>;
  for (int64_t i = FirstItem(); i < job.elements; i += ItemStep()) {
    const Word* const words = job.sums + i * kWords<Real>;
    double sum = 0;
    for (int word = kWords<Real> - 1; word >= 0; --word) {
      sum = std::ldexp(sum, -job.bits) + static_cast<double>(static_cast<int64_t>(words[word]));
    }
    sum = job.scales[i] != kNotFinite ? std::ldexp(sum, job.scales[i] - kExponentBias - job.bits)
          : words[0] == 3             ? Limits::quiet_NaN()
          : words[0] == 1             ? Limits::infinity()
                                      : -Limits::infinity();
    static_cast<Real*>(job.images.data)[i] = static_cast<Real>(sum);
  }
}

template <typename Real, typename Stencil>
Status TransposeIn(TransposeJob job, Device& device) {
  DYNPOOL_RETURN_IF_ERROR(device.Borrow(job.elements, &job.scales));
  DYNPOOL_RETURN_IF_ERROR(device.Borrow(job.elements * kWords<Real>, &job.sums));
  const int64_t of_elements = BlocksFor(job.elements), of_pixels = BlocksFor(job.items);
  DYNPOOL_RETURN_IF_ERROR(Launch(ClearSums<Real>, of_elements, device, job));
  for (auto kernel : {VisitTerms<Real, Stencil, false>, VisitTerms<Real, Stencil, true>}) {
    DYNPOOL_RETURN_IF_ERROR(Launch(kernel, of_pixels, device, job));
  }
  return Launch(RestoreFloats<Real>, of_elements, device, job);
}

}  // namespace

Status TransposeWarp(const WarpJob& warp, int64_t elements, Device& device) {
  const int64_t most_terms =
      warp.cols.size() * warp.rows.size() * warp.layers.size() * warp.rule.Taps();
  const TransposeJob job = {warp, elements, nullptr, nullptr, 62 - WinnerCode::BitsFor(most_terms)};
  if (warp.positions.dtype == DType::kFloat64) return TransposeIn<double, AnyStencil>(job, device);
  return (warp.rule.IsPlain() ? TransposeIn<float, PlainStencil<>>
                              : TransposeIn<float, AnyStencil>)(job, device);
}

}  // namespace tf_dynpool::cuda
