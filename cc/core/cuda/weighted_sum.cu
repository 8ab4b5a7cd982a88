#include "cc/core/cuda/separable.h"

namespace tf_dynpool::cuda {
namespace {

template <typename T, typename Real, int N>
struct SumOp {
  static constexpr int kLanes = N;
  static constexpr bool kSums = true;
  using Weight = Real;
  using Partial = Real;

  template <bool kIsLong>
  struct Reducer {
    __device__ void AddRow(const SumOp&, Real value, Tap<Real> tap) { sum.Add(value, tap.weight); }
    __device__ Real Column() const { return sum.total(); }
    __device__ void AddColumn(const SumOp& op, Real value, Tap<Real> tap) {
      AddRow(op, value, tap);
    }
    __device__ Real Result() const { return sum.total(); }

    Sum<Real, kIsLong> sum;
  };

  __device__ Pack<Real, N> Load(int64_t row, uint32_t offset) const {
    return input.Load<T, Real, N>(row, offset);
  }
  __device__ void Store(int64_t offset, const Pack<Real, N>& sums) const {
    result.Store(offset, sums);
  }

  AnyBuffer input, result;
};

}  // namespace

Status WeightedSum(const Pass& pass, DType real, const Tensor& input, const Tensor& result,
                   const Device& device) {
  return VisitSource(input.dtype, real, [&](auto type, auto zero) {
    using T = typename decltype(type)::type;
    using Real = decltype(zero);
    return WithLanes<T>(pass.channels, {input.data, result.data}, [&](auto lanes) {
      const SumOp<T, Real, lanes()> op = {{input.data, input.dtype}, {result.data, result.dtype}};
      return LaunchSeparable(op, pass, device);
    });
  });
}

}  // namespace tf_dynpool::cuda
