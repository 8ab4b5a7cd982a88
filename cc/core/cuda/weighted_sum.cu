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
    __device__ void AddRow(const SumOp&, Real value, Tap<Real> tap) {
      sum.Add(value, tap.weight, tap.is_one_of_many);
    }
    __device__ Real Column() const { return sum.total(); }
    __device__ void AddColumn(const SumOp& op, Real value, Tap<Real> tap) {
      AddRow(op, value, tap);
    }
    __device__ Real Result() const { return sum.total(); }

    Sum<Real, kIsLong> sum;
  };

  __device__ auto RowAt(int64_t offset) const {
    return [row = Pointer<T>(input, offset)](uint32_t further) {
      return row.template Load<Real, N>(further);
    };
  }
  template <typename Visitor>
  __device__ void WithTarget(int64_t offset, Visitor visit) const {
    VisitTarget<Real>(result, offset, visit);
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
      const SumOp<T, Real, lanes()> op = {input, result};
      return LaunchSeparable(op, pass, device);
    });
  });
}

}  // namespace tf_dynpool::cuda
