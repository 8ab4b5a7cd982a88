// Sums of floats that do not depend on the order in which threads add their terms.
//
// Atomic sums of floats would, and those of integers do not. So one launch notes the exponent of
// the largest term of each sum, a second adds the terms as integers on that scale, and a third
// turns the sums back into floats.
#pragma once

#include "cc/core/cuda/elements.h"
#include "cc/core/geometry/warp_sampler.h"

namespace tf_dynpool::cuda {

// The type of CUDA's atomics.
using Word = unsigned long long;

class ExactSums {
 public:
  template <typename Real>
  Status Borrow(int64_t count, int64_t most_terms, Device& device) {
    bits_ = 62 - WinnerCode::BitsFor(most_terms);
    DYNPOOL_RETURN_IF_ERROR(device.Borrow(count, &scales_));
    return device.Borrow(count * kWords<Real>, &words_);
  }

  template <typename Real>
  __device__ void Clear(int64_t sum) const {
    scales_[sum] = 0;
    for (int word = 0; word < kWords<Real>; ++word) words_[sum * kWords<Real> + word] = 0;
  }

  // Neither this nor Add() takes a term of zero.
  template <typename Real>
  __device__ void NoteScale(int64_t sum, Real term) const {
    atomicMax(scales_ + sum,
              IsFiniteNumber<Real>(term) ? std::ilogb(term) + 1 + kExponentBias : kNotFinite);
  }

  template <typename Real>
  __device__ void Add(int64_t sum, Real term) const {
    Word* const words = words_ + sum * kWords<Real>;
    const int scale = scales_[sum];
    if (scale == kNotFinite) {
      const Word signs = term != term ? 3 : term > 0 ? 1 : 2;
      if (!IsFiniteNumber<Real>(term)) atomicOr(words, signs);
      return;
    }
    Real rest = std::ldexp(term, bits_ + kExponentBias - scale);
    for (int word = 0; word < kWords<Real>; ++word) {
      const Real whole = RoundHalfEven(rest);
      atomicAdd(words + word, static_cast<Word>(static_cast<int64_t>(whole)));
      rest = std::ldexp(rest - whole, bits_);
    }
  }

  template <typename Real>
  __device__ Real Total(int64_t sum) const {
    using Limits = std::numeric_limits<double>;
    const Word* const words = words_ + sum * kWords<Real>;
    double total = 0;
    for (int word = kWords<Real> - 1; word >= 0; --word) {
      total = std::ldexp(total, -bits_) + static_cast<double>(static_cast<int64_t>(words[word]));
    }
    total = scales_[sum] != kNotFinite ? std::ldexp(total, scales_[sum] - kExponentBias - bits_)
            : words[0] == 3            ? Limits::quiet_NaN()
            : words[0] == 1            ? Limits::infinity()
                                       : -Limits::infinity();
    return static_cast<Real>(total);
  }

 private:
  // A sum's scale is an exponent plus this, or 0 without terms.
  static constexpr int kExponentBias = 2048;
  // The scale of a sum that has such a term. Its word then has a bit for each infinity.
  static constexpr int kNotFinite = 2 * kExponentBias;
  // A float64 needs a second word for its lower bits.
  template <typename Real>
  static constexpr int kWords = sizeof(Real) / 4;

  int* scales_ = nullptr;
  Word* words_ = nullptr;
  // Of the largest term in its word. The others leave room for the sum of all terms.
  int bits_ = 0;
};

}  // namespace tf_dynpool::cuda
