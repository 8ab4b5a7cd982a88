#include "cc/core/cuda/ordered.h"
#include "cc/core/cuda/separable.h"

namespace tf_dynpool::cuda {
namespace {

template <typename T, int N>
struct MaxOp {
  static constexpr int kLanes = N;
  static constexpr bool kSums = false;
  using Weight = void;
  using Partial = typename Ordered<T>::Rank;

  template <bool>
  struct Reducer {
    __device__ void AddRow(const MaxOp&, Partial value, Tap<int>) {
      if constexpr (Ordered<T>::kIsFloat) {
        best = std::fmax(best, value);  // It passes over NaN.
      } else {
        best = Max(best, value);
      }
    }
    __device__ Partial Column() const { return best; }
    __device__ void AddColumn(const MaxOp& op, Partial value, Tap<int> tap) {
      AddRow(op, value, tap);
    }
    __device__ Partial Result() const { return best; }

    Partial best = Ordered<T>::kIsFloat ? -std::numeric_limits<Partial>::infinity() : 0;
  };

  __device__ Pack<Partial, N> Load(int64_t row, uint32_t offset) const {
    return order.template Load<N>(input + row + offset);
  }
  __device__ void Store(int64_t offset, const Pack<Partial, N>& maxima) const {
    order.Store(result + offset, maxima);
  }

  Ordered<T> order;
  const T* input;
  T* result;
};

template <int N, typename T>
MaxOp<T, N> MakeOp(Ordered<T> order, const Tensor& input, const Tensor& result) {
  return {order, static_cast<const T*>(input.data), static_cast<T*>(result.data)};
}

}  // namespace

Status WindowMax(const Pass& pass, const Tensor& input, const Tensor& result,
                 const Device& device) {
  return VisitOrdered(input.dtype, pass.channels, {input.data, result.data},
                      [&](auto order, auto lanes) {
                        return LaunchSeparable(MakeOp<lanes()>(order, input, result), pass, device);
                      });
}

}  // namespace tf_dynpool::cuda
