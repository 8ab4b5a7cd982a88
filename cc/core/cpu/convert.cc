// Copies a tile, and changes its element type.
#include "cc/core/cpu/tile_kernels.h"
#include "cc/core/cpu/weighted_line.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

struct CopyLine {
  template <typename Out, typename In>
  void operator()(int64_t width, Line<Out> out, Line<In> in) const {
    WithLanes<typename In::Lane>(width, [&](auto lanes) {
      constexpr int N = lanes;
      for (int64_t position = out.positions.begin; position < out.positions.end; ++position) {
        for (int64_t next = 0; next < width; next += N) {
          const int64_t offset = std::min(next, width - N);
          out.template Store<N>(position, offset, in.template Load<N>(position, offset));
        }
      }
    });
  }
};

// int64 as uint64 or the reverse, which no float could carry.
template <typename T>
struct OtherSign : Plain<int64_t> {
  template <int N>
  DYNPOOL_INLINE static Vec<int64_t, N> Load(const int64_t* source) {
    const auto lanes = Plain<int64_t>::Load<N>(source);
    const int64_t limit = std::is_signed_v<T> ? 0 : std::numeric_limits<int64_t>::max();
    return lanes < 0 ? Splat<int64_t, N>(limit) : lanes;
  }
};

}  // namespace

void ConvertTile(const ConvertPlan& plan, const Tile& tile, const Workspace& workspace) {
  if (plan.input.dtype == plan.result.dtype) {
    return VisitDType(plan.input.dtype, [&](auto zero) {
      using T = decltype(zero);
      using Bits = Block<Plain<std::conditional_t<kIsHalf<T>, uint16_t, T>>>;
      DownColumns(CopyLine{}, Bits::Of(plan.result, tile), Bits::Of(plan.input, tile));
    });
  }
  const auto is_long = [](DType type) { return type == DType::kInt64 || type == DType::kUInt64; };
  if (plan.real == DType::kFloat64 && is_long(plan.input.dtype) && is_long(plan.result.dtype)) {
    const auto copy = [&](auto zero) {
      DownColumns(CopyLine{}, Block<Plain<int64_t>>::Of(plan.result, tile),
                  Block<OtherSign<decltype(zero)>>::Of(plan.input, tile));
    };
    return plan.input.dtype == DType::kInt64 ? copy(int64_t{}) : copy(uint64_t{});
  }
  VisitReal(plan.real, [&](auto real) {
    using Real = decltype(real);
    const auto plane = Block<Plain<Real>>::InPlane(workspace.planes[0], tile);
    VisitDType(plan.input.dtype, [&](auto zero) {
      DownColumns(CopyLine{}, plane, Block<AsReal<decltype(zero), Real>>::Of(plan.input, tile));
    });
    VisitDType(plan.result.dtype, [&](auto zero) {
      DownColumns(CopyLine{}, Block<AsReal<decltype(zero), Real>>::Of(plan.result, tile), plane);
    });
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
