#include "cc/core/cuda/max/ordered.h"
#include "cc/core/cuda/separable.h"

namespace tf_dynpool::cuda {
namespace {

template <typename T, int N>
struct WinnersOp {
  static constexpr int kLanes = N;
  static constexpr bool kSums = false;
  using Weight = void;
  using Rank = typename Ordered<T>::Rank;

  struct alignas(2 * sizeof(Rank)) Partial {
    Rank rank;
    uint32_t code;
  };

  // NaN ranks below every number, and ties with itself.
  __device__ static bool Beats(Rank a, Rank b) { return !(a <= b) && a == a; }

  // Codes are in row-major order, so the lower one wins a tie.
  template <bool>
  struct Reducer {
    __device__ void AddRow(const WinnersOp& op, Rank rank, Tap<int> tap) {
      if (Beats(rank, best.rank) || best.code == WinnerCode::kNone) {
        best = {rank, op.code.OfRow(tap.source)};
      }
    }
    __device__ Partial Column() const { return best; }
    __device__ void AddColumn(const WinnersOp& op, Partial candidate, Tap<int> tap) {
      candidate.code |= op.code.OfCol(tap.source);
      if (candidate.code < best.code ? !Beats(best.rank, candidate.rank)
                                     : Beats(candidate.rank, best.rank)) {
        best = candidate;
      }
    }
    __device__ uint32_t Result() const { return best.code; }

    Partial best = {Ordered<T>::kIsFloat ? std::numeric_limits<Rank>::quiet_NaN() : 0,
                    WinnerCode::kNone};
  };

  __device__ auto RowAt(int64_t offset) const { return order.template RowAt<N>(input, offset); }
  template <typename Visitor>
  __device__ void WithTarget(int64_t offset, Visitor visit) const {
    visit(Pointer<uint32_t>({codes, DType::kUInt32}, offset));
  }

  Ordered<T> order;
  AnyBuffer input;
  uint32_t* codes;
  WinnerCode code;
};

}  // namespace

Status FindWinners(Extreme extreme, const Pass& pass, const Tensor& input, const Winners& winners,
                   const Device& device) {
  return VisitOrdered(extreme, input.dtype, pass.channels, {input.data},
                      [&](auto order, auto lanes) {
                        const WinnersOp<typename decltype(order)::Stored, lanes()> op = {
                            order, input, winners.codes, winners.code};
                        return LaunchSeparable(op, pass, device);
                      });
}

}  // namespace tf_dynpool::cuda
