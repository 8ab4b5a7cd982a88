// Bilinear resizing: along the rows first, since that is how stock rounds.
#include "cc/core/cpu/tile_kernels.h"
#include "cc/core/cpu/weighted_line.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

template <typename Real>
struct LerpLine {
  template <typename Out, typename In>
  void operator()(int64_t width, Line<Out> out, Line<In> in) const {
    ComputeLine(*this, width, out, in);
  }

  Range InputsOf(Range outputs) const { return tf_dynpool::InputsOf(lerps, outputs); }

  template <int N, typename Out, typename In>
  [[gnu::noinline, gnu::flatten]] void Compute(int64_t width, Line<Out> out, Line<In> in) const {
    const Lerp<Real>* const table = lerps;
    const auto blend = [=](Lerp<Real> lerp, int64_t offset) {
      const auto a = in.template Load<N>(lerp.low, offset);
      const auto b = in.template Load<N>(lerp.high, offset);
      return a + (b - a) * lerp.weight;
    };
    const auto [begin, end] = out.positions;
    if (width == N) {
#pragma GCC unroll 2
      for (int64_t position = begin; position < end; ++position) {
        out.template Store<N>(position, 0, blend(table[position], 0));
      }
      return;
    }
    for (int64_t position = begin; position < end; ++position) {
      const Lerp<Real> lerp = table[position];
      out.template Fill<N>(position, width, [&](int64_t offset) { return blend(lerp, offset); });
    }
  }

  const Lerp<Real>* lerps;
};

// Calls `visit` with a zero of a type that is resized in Real arithmetic.
template <typename Real, typename Visitor>
void VisitResult(DType dtype, Visitor visit) {
  VisitDType(dtype, [&](auto zero) {
    if constexpr (std::is_same_v<RealFor<decltype(zero)>, Real>) visit(zero);
  });
}

}  // namespace

void BilinearTile(const BilinearPlan& plan, const Tile& tile, const Workspace& workspace) {
  VisitReal(plan.real, [&](auto real) {
    using Real = decltype(real);
    const LerpLine<Real> down{static_cast<const Lerp<Real>*>(plan.rows)};
    const LerpLine<Real> along{static_cast<const Lerp<Real>*>(plan.cols)};
    const Tile between = tile.WithRows(down.InputsOf(tile.rows));
    const Tile source = between.WithCols(along.InputsOf(tile.cols));
    const auto plane = Block<Plain<Real>>::InPlane(workspace.planes[0], between);
    VisitDType(plan.input.dtype, [&](auto zero) {
      using Input = Block<AsReal<decltype(zero), Real>>;
      AlongRows(along, plan.use_strips, workspace, plane,
                Input::Of(plan.input, source, plan.sampled_rows));
    });
    VisitResult<Real>(plan.result.dtype, [&](auto zero) {
      DownColumns(down, Block<AsReal<decltype(zero), Real>>::Of(plan.result, tile), plane);
    });
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
