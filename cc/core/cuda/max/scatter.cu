// The gradient of a maximum, by gathering: each input sums the windows that it won.
#include "cc/core/cuda/separable.h"

namespace tf_dynpool::cuda {
namespace {

// Windows over the same columns that were won in the same row were won by the same element,
// the first maximum of that row. So a column of them has one sum and one code.
template <typename T, int N>
struct ScatterOp {
  static constexpr int kLanes = N;
  static constexpr bool kSums = true;
  using Weight = void;
  using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

  struct alignas(2 * sizeof(Real)) Partial {
    Real value;
    uint32_t code;
  };

  template <bool kIsLong>
  struct Reducer {
    __device__ void AddRow(const ScatterOp& op, Partial window, Tap<int> tap) {
      const bool won = (window.code & ~op.code.ColMask()) == op.code.OfRow(tap.target);
      sum.Add(won ? window.value : 0, 1, tap.is_one_of_many);
      if (won) code = window.code;
    }
    __device__ Partial Column() const { return {sum.total(), code}; }
    __device__ void AddColumn(const ScatterOp& op, Partial column, Tap<int> tap) {
      sum.Add(op.code.OfCol(column.code) == op.code.OfCol(tap.target) ? column.value : 0, 1,
              tap.is_one_of_many);
    }
    __device__ Real Result() const { return sum.total(); }

    Sum<Real, kIsLong> sum;
    uint32_t code = 0;
  };

  __device__ auto RowAt(int64_t offset) const {
    return [row = Pinned(values + offset), row_codes = Pinned(codes + offset)](uint32_t further) {
      const Pack<Real, N> loaded = LoadAs<Real, N>(row + further);
      const Pack<uint32_t, N> winners = LoadPack<N>(row_codes + further);
      Pack<Partial, N> windows;
      for (int lane = 0; lane < N; ++lane) windows[lane] = {loaded[lane], winners[lane]};
      return windows;
    };
  }
  template <typename Visitor>
  __device__ void WithTarget(int64_t offset, Visitor visit) const {
    VisitTarget<Real>(result, offset, visit);
  }

  const T* values;
  const uint32_t* codes;
  WinnerCode code;
  AnyBuffer result;
};

}  // namespace

Status ScatterToWinners(const Pass& pass, const Winners& winners, const Tensor& values,
                        const Tensor& result, const Device& device) {
  return VisitFloat(values.dtype, [&](auto zero) {
    using T = decltype(zero);
    const auto launch = [&](auto lanes) {
      const ScatterOp<T, lanes()> op = {static_cast<const T*>(values.data), winners.codes,
                                        winners.code, result};
      return LaunchSeparable(op, pass, device);
    };
    return WithLanes<T>(pass.channels, {values.data, result.data}, launch);
  });
}

}  // namespace tf_dynpool::cuda
