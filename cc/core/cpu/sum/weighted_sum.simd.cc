// Sums of weighted taps, one axis at a time. Each output gathers its own
// inputs, so threads never add to the same element.
#include "cc/core/cpu/simd/weighted_line.h"
#include "cc/core/cpu/sum/next_inputs.h"
#include "cc/core/cpu/sum/sliding_sum.h"
#include "cc/core/cpu/sum/sum_rows.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

constexpr int64_t kLongestRun = SumByAxis::kLongestRun, kShortRun = 4;

// The taps of one output, for any of its packs.
template <int N, int K, typename In, typename Real>
struct Run {
  using Sums = Pack<Vec<Real, N>, K>;

  DYNPOOL_INLINE Sums Sum(int64_t offset, int64_t taps) const {
    const auto term = [&](int64_t tap, int i) {
      return In::template Load<N>(source + tap * pitch + offset + i * N) *
             weights[tap * weight_step];
    };
    Sums sums = Sums::Of([&](int i) { return term(0, i); });
    for (int64_t tap = 1; tap < taps; ++tap) {
      if constexpr (K == 1) PrefetchAhead<N>(source + tap * pitch + offset, 512);
      Sums::ForEach([&](int i) { sums[i] += term(tap, i); });
    }
    return sums;
  }

  // Sum() as a function of the offset, with the weights in registers.
  template <int kTaps>
  DYNPOOL_INLINE auto Unrolled() const {
    const auto held = Pack<Real, kTaps>::Of([&](int tap) { return weights[tap * weight_step]; });
    return [held, source = source, pitch = pitch](int64_t offset) {
      PrefetchAhead<N>(source + (kTaps - 1) * pitch + offset);
      Vec<Real, N> sum = In::template Load<N>(source + offset) * held[0];
#pragma GCC unroll 4
      for (int tap = 1; tap < kTaps; ++tap) {
        sum += In::template Load<N>(source + tap * pitch + offset) * held[tap];
      }
      return sum;
    };
  }

  [[gnu::noinline]] Sums SumHalves(int64_t offset, int64_t taps) const {
    if (taps <= kLongestRun) return Sum(offset, taps);
    const int64_t half = taps / 2;
    const Run rest = {source + half * pitch, pitch, weights + half * weight_step, weight_step};
    const Sums a = SumHalves(offset, half), b = rest.SumHalves(offset, taps - half);
    return Sums::Of([&](int i) { return a[i] + b[i]; });
  }

  const typename In::Stored* source;
  int64_t pitch;
  const Real* weights;
  int64_t weight_step;
};

template <typename Real>
struct SumLine {
  template <typename Out, typename In>
  void operator()(int64_t width, Line<Out> out, Line<In> in) const {
    constexpr int N = kLanes<Real>;
    if (table.slides) {
      if constexpr (kIsAveraged<typename Out::Stored> && kIsAveraged<typename In::Stored>) {
        NoteRun(Path::kSumByScans);
        return WithPacks<Real>(width, [&](auto lanes, auto parts) {
          SlideSums<lanes, parts>(table, heads, width, out, in);
        });
      }
      return Unplanned("dtype");
    }
    if constexpr (kUnrolls<Out, In> ||
                  (kIsCommon<typename Out::Stored> && kIsCommon<typename In::Stored>)) {
      // One vector alone would wait for each of its additions. A cubic has a fifth tap at times.
      const bool is_unrolled = kUnrolls<Out, In> && table.most_taps <= kShortRun + 1;
      // But memory serves many rows faster if they take short turns.
      const bool takes_turns = kUnrolls<Out, In> && is_first_pass && shrinks_much;
      if (width >= 4 * N && !is_unrolled && !takes_turns) return Compute<N, 4>(width, out, in);
    }
    ComputeLine(*this, width, out, in);
  }

  Range InputsOf(Range outputs) const { return table.InputsOf(outputs); }

  template <int N, int K = 1, typename Out, typename In>
  [[gnu::noinline, gnu::flatten]] void Compute(int64_t width, Line<Out> out, Line<In> in) const {
    using Sums = Pack<Vec<Real, N>, K>;
    const TapTable local = table;
    // A first pass writes a plane.
    out.stream &= std::is_same_v<In, Plain<Real>>;
    for (int64_t position = out.positions.begin; position < out.positions.end; ++position) {
      const Taps& taps = local.taps[position];
      const int64_t count = taps.count;
      const auto store = [&](auto sum) {
        FillPacks<Out, N, K>(out.At(position), width, out.stream, sum);
      };
      if (count == 0) {
        store([](int64_t) { return Sums{}; });
        continue;
      }
      const Run<N, K, In, Real> run = {in.At(taps.first), local.step * in.pitch,
                                       static_cast<const Real*>(local.weights) + taps.offset,
                                       local.weight_step};
      if constexpr (K == 1 && N == kLanes<Real> && kUnrolls<Out, In>) {
        if (count <= kShortRun) {
          WithCount<1, 2, 3, 4>(count, [&](auto few) {
            out.template Fill<N>(position, width, run.template Unrolled<few>());
          });
          continue;
        }
      }
      Lookahead ahead =
          K > 1 && is_first_pass ? NextInputs(local, position, out, in, N * K) : Lookahead{};
      store([&](int64_t offset) DYNPOOL_INLINE_LAMBDA {
        ahead.Advance<N * K * sizeof *in.data>();
        return count <= kLongestRun ? run.Sum(offset, count)
                                    : Run<N, K, In, Real>(run).SumHalves(offset, count);
      });
    }
  }

  template <typename T>
  static constexpr bool kIsAveraged = !std::is_integral_v<T> && std::is_same_v<RealFor<T>, Real>;
  // Only the commonest types, since each case is compiled for every pair of them.
  template <typename Out, typename In>
  static constexpr bool kUnrolls = std::is_same_v<Out, Plain<Real>> && std::is_same_v<In, Out>;

  TapTable table;
  void* heads;
  // Whether it reads rows of the caller's images.
  bool is_first_pass = false;
  bool shrinks_much = false;
};

// Fetches the input of the tile below, over `steps` steps, while a second pass leaves memory idle.
Lookahead InputOfTileBelow(const SumByAxis& job, const Tile& tile, int64_t steps) {
  if (job.along_rows_first || tile.cols.size() < job.result.width || tile.images.size() > 1 ||
      tile.rows.end == job.result.height) {
    return {};
  }
  const Images& input = job.input;
  const int64_t first = job.rows.InputsOf(tile.rows).end;
  const int64_t end =
      job.rows
          .InputsOf({tile.rows.end, std::min(tile.rows.end + tile.rows.size(), job.result.height)})
          .end;
  const int64_t size = SizeOf(input.dtype);
  const int64_t step = CeilDiv(std::max<int64_t>(end - first, 0) * input.row_stride * size, steps);
  return {reinterpret_cast<uintptr_t>(input.data) +
              (tile.images.begin * input.image_stride + first * input.row_stride) * size,
          64, static_cast<uintptr_t>(step), step > 1024 ? 0 : CeilDiv(step, 64)};
}

template <typename Real, typename Out, typename In>
void SumRows(const SumByAxis& job, Workspace workspace, const Block<Out>& out,
             const Block<In>& in) {
  const SumLine<Real> along{job.cols, workspace.At(job.heads)};
  const Tile& tile = out.tile;
  const int64_t channels = in.col_stride;
  const auto over_groups_of = [&](int64_t rows) {
    NoteRun(Path::kSumSideBySide);
    return InputOfTileBelow(job, tile, CeilDiv(tile.rows.size(), rows) * tile.cols.size());
  };
  if (job.side_by_side && job.strips.are_used) {
    Lookahead ahead = over_groups_of(kLanes<Real>);
    const auto sum = [&](int64_t, auto... lines) { SumStrip(job.cols, channels, lines..., ahead); };
    return AlongStrips(sum, job.strips, workspace, std::index_sequence<0>{}, out, in);
  }
  Range rest = tile.cols;
  if constexpr (std::is_same_v<Out, Plain<float>> && std::is_same_v<In, Out>) {
    if (job.side_by_side && channels >= 4) {
      rest.begin = FirstAtEnd(along, tile.cols, in.tile.cols);
      Lookahead ahead = over_groups_of(kSharingRows);
      SumPixels(job.cols, out.Columns({tile.cols.begin, rest.begin}), in, ahead);
    }
  }
  AlongRows(along, job.strips, workspace, out.Columns(rest), in);
}

}  // namespace

template <>
void ComputeTile(const SumByAxis& job, const Tile& tile, Workspace workspace) {
  WithReal(job.real, [&](auto real) {
    using Real = decltype(real);
    const SumLine<Real> down{job.rows, workspace.At(job.heads), !job.along_rows_first,
                             job.input.height / 6 >= job.result.height};
    // With one pass, the input or the result is in the place of the plane.
    using Plane = Block<Plain<Real>>;
    const bool skips_first = job.HasOnePass() && job.input.dtype == job.real,
               skips_second = job.HasOnePass() && !skips_first;
    const Plane plane = skips_first    ? Plane::Of(job.input, job.SourceOf(tile))
                        : skips_second ? Plane::Of(job.result, tile)
                                       : Plane::InPlane(workspace.At(job.plane), job.Between(tile));
    const auto pass = [&](bool along_rows, const auto& out, const auto& in) {
      if (job.HasOnePass()) along_rows = !job.cols.is_identity;
      along_rows ? SumRows<Real>(job, workspace, out, in) : DownColumns(down, out, in);
    };
    WithSummand<Real>(job.input.dtype, [&](auto zero) {
      using Input = Block<AsReal<decltype(zero), Real>>;
      if (!skips_first) pass(job.along_rows_first, plane, Input::Of(job.input, job.SourceOf(tile)));
    });
    WithType</*kWithIntegers=*/std::is_same_v<Real, float>>(job.result.dtype, [&](auto zero) {
      using Result = Block<AsReal<decltype(zero), Real>>;
      if (!skips_second) pass(!job.along_rows_first, Result::Of(job.result, tile), plane);
    });
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
