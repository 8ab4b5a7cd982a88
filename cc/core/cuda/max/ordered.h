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
  using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

  template <int N>
  __device__ auto RowAt(AnyBuffer buffer, int64_t offset) const {
    return [*this, row = Pointer<T>(buffer, offset)](uint32_t further) {
      return Flip(row.template Load<Rank, N>(further));
    };
  }

  // Its own inverse.
  template <int N>
  __device__ Pack<Rank, N> Flip(Pack<Rank, N> pack) const {
    for (int lane = 0; lane < N; ++lane)
      pack[lane] = BitCast<Rank>(BitCast<Bits>(pack[lane]) ^ flips);
    return pack;
  }

  // The sign of a signed integer. A minimum reverses the order: it flips the sign of a float, and
  // all bits of an integer.
  Bits flips;
};

// Calls `visit` with the Ordered for `dtype`, and the lanes that suit the buffers.
template <typename Visitor>
Status VisitOrdered(Extreme extreme, DType dtype, int64_t channels,
                    std::initializer_list<const void*> buffers, Visitor visit) {
  return VisitDType(dtype, [&](auto zero) {
    using Stored = decltype(zero);
    using T = typename std::conditional_t<std::is_integral_v<Stored>, std::make_unsigned<Stored>,
                                          Type<Stored>>::type;
    Ordered<T> order = {};
    if constexpr (std::is_integral_v<Stored> && std::is_signed_v<Stored>) {
      order.flips = static_cast<T>(std::numeric_limits<Stored>::min());
    }
    if (extreme == Extreme::kMinimum) {
      if constexpr (std::is_integral_v<T>) {
        order.flips ^= std::numeric_limits<T>::max();
      } else {
        order.flips = typename Ordered<T>::Bits{1} << (8 * sizeof order.flips - 1);
      }
    }
    return WithLanes<T>(channels, buffers, [&](auto lanes) { return visit(order, lanes); });
  });
}

}  // namespace tf_dynpool::cuda
