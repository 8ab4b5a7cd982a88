// Sums of weighted taps, one axis at a time. Each output gathers its own
// inputs, so threads never add to the same element.
#include "cc/core/cpu/tile_kernels.h"
#include "cc/core/cpu/weighted_line.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

// Longer sums are split in halves, so that rounding errors do not pile up.
constexpr int64_t kLongestRun = 32;

template <int N, typename In, typename Real>
DYNPOOL_INLINE Vec<Real, N> SumRun(const typename In::Stored* source, int64_t pitch,
                                   const Real* __restrict weights, int64_t count) {
  if (count == 0) return Vec<Real, N>{};
  Vec<Real, N> sum = In::template Load<N>(source) * weights[0];
  for (int64_t tap = 1; tap < count; ++tap) {
    sum += In::template Load<N>(source + tap * pitch) * weights[tap];
  }
  return sum;
}

template <int N, typename In, typename Real>
[[gnu::noinline]] Vec<Real, N> SumHalves(const typename In::Stored* source, int64_t pitch,
                                         const Real* weights, int64_t count) {
  if (count <= kLongestRun) return SumRun<N, In>(source, pitch, weights, count);
  const int64_t half = count / 2;
  return SumHalves<N, In>(source, pitch, weights, half) +
         SumHalves<N, In>(source + half * pitch, pitch, weights + half, count - half);
}

template <typename Real>
struct SumLine {
  template <typename Out, typename In>
  void operator()(int64_t width, Line<Out> out, Line<In> in) const {
    ComputeLine(*this, width, out, in);
  }

  Range InputsOf(Range outputs) const { return tf_dynpool::InputsOf(table.taps, outputs); }

  template <int N, typename Out, typename In>
  [[gnu::noinline, gnu::flatten]] void Compute(int64_t width, Line<Out> out, Line<In> in) const {
    const TapTable local = table;
    for (int64_t position = out.positions.begin; position < out.positions.end; ++position) {
      const Taps taps = local.taps[position];
      const auto* const source = in.At(taps.first);
      const Real* const weights = static_cast<const Real*>(local.weights) + taps.offset;
      const auto store = [&](auto sum) {
        out.template Fill<N>(position, width, [&](int64_t offset) { return sum(source + offset); });
      };
      if (taps.count <= kLongestRun) {
        store([&](auto* first) { return SumRun<N, In>(first, in.pitch, weights, taps.count); });
      } else {
        store([&](auto* first) { return SumHalves<N, In>(first, in.pitch, weights, taps.count); });
      }
    }
  }

  TapTable table;
};

}  // namespace

void WeightedSumTile(const WeightedSumPlan& plan, const Tile& tile, const Workspace& workspace) {
  VisitReal(plan.real, [&](auto real) {
    using Real = decltype(real);
    const SumLine<Real> down{plan.rows}, along{plan.cols};
    const Tile source = tile.WithRows(down.InputsOf(tile.rows)).WithCols(along.InputsOf(tile.cols));
    const auto plane = Block<Plain<Real>>::InPlane(
        workspace.planes[0],
        plan.along_rows_first ? tile.WithRows(source.rows) : tile.WithCols(source.cols));
    const auto pass = [&](bool along_rows, const auto& out, const auto& in) {
      along_rows ? AlongRows(along, plan.use_strips, workspace, out, in)
                 : DownColumns(down, out, in);
    };
    VisitFloat(plan.input.dtype, [&](auto zero) {
      using Input = Block<AsReal<decltype(zero), Real>>;
      pass(plan.along_rows_first, plane, Input::Of(plan.input, source));
    });
    VisitFloat(plan.result.dtype, [&](auto zero) {
      using Result = Block<AsReal<decltype(zero), Real>>;
      pass(!plan.along_rows_first, Result::Of(plan.result, tile), plane);
    });
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
