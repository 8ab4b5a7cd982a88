// Elements as numbers to compare.
#pragma once

#include "cc/core/cuda/elements.h"

namespace tf_dynpool::cuda {

// `T` is a float, or an unsigned integer that also stands for the signed one of its size.
template <typename T>
struct Ordered {
  using Stored = T;
  static constexpr bool kIsFloat = !std::is_integral_v<T>;
  using Rank = std::conditional_t<sizeof(T) == 8, T, std::conditional_t<kIsFloat, float, uint32_t>>;

  template <int N>
  __device__ auto RowAt(AnyBuffer buffer, int64_t offset) const {
    return [*this, row = Pointer<T>(buffer, offset)](uint32_t further) {
      return FlipSigns(row.template Load<Rank, N>(further));
    };
  }

  // Its own inverse.
  template <int N>
  __device__ Pack<Rank, N> FlipSigns(Pack<Rank, N> pack) const {
    if constexpr (!kIsFloat) {
      for (int lane = 0; lane < N; ++lane) pack[lane] ^= sign_bit;
    }
    return pack;
  }

  // Zero for an unsigned type.
  Rank sign_bit;
};

// Calls `visit` with the Ordered for `dtype`, and the lanes that suit the buffers.
template <typename Visitor>
Status VisitOrdered(DType dtype, int64_t channels, std::initializer_list<const void*> buffers,
                    Visitor visit) {
  return VisitDType(dtype, [&](auto zero) {
    using Stored = decltype(zero);
    using T = typename std::conditional_t<std::is_integral_v<Stored>, std::make_unsigned<Stored>,
                                          Type<Stored>>::type;
    Ordered<T> order = {};
    if constexpr (std::is_integral_v<Stored> && std::is_signed_v<Stored>) {
      order.sign_bit = static_cast<T>(std::numeric_limits<Stored>::min());
    }
    return WithLanes<T>(channels, buffers, [&](auto lanes) { return visit(order, lanes); });
  });
}

}  // namespace tf_dynpool::cuda
