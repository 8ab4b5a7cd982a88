#include "cc/core/cuda/max/ordered.h"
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

  struct Target : Pointer<T> {
    __device__ void Store(const Pack<Partial, N>& maxima) const {
      Pointer<T>::Store(order.Flip(maxima));
    }

    Ordered<T> order;
  };

  __device__ auto RowAt(int64_t offset) const { return order.template RowAt<N>(input, offset); }
  template <typename Visitor>
  __device__ void WithTarget(int64_t offset, Visitor visit) const {
    visit(Target{{result, offset}, order});
  }

  Ordered<T> order;
  AnyBuffer input, result;
};

}  // namespace

Status WindowMax(Extreme extreme, const Pass& pass, const Tensor& input, const Tensor& result,
                 const Device& device) {
  const auto launch = [&](auto order, auto lanes) {
    const MaxOp<typename decltype(order)::Stored, lanes()> op = {order, input, result};
    return LaunchSeparable(op, pass, device);
  };
  return VisitOrdered(extreme, input.dtype, pass.channels, {input.data, result.data}, launch);
}

}  // namespace tf_dynpool::cuda
