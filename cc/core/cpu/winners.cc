// Moves values to and from the winners of windows of any size.
//
// Reducing along rows first and down columns second, keeping the earlier on a
// tie, finds the first maximum in row-major order. Values follow it one axis
// at a time.
#include "cc/core/cpu/max_line.h"
#include "cc/core/cpu/tile_kernels.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

struct GatherLine {
  template <typename Out, typename Ranks, typename Values>
  [[gnu::flatten]] void operator()(int64_t width, Line<Out> out, Line<Ranks> ranks,
                                   Line<Values> values) const {
    using Rank = typename Ranks::Lane;
    WithLanes<Rank>(width, [&](auto lanes) {
      constexpr int N = lanes;
      using Item = Carried<Vec<Rank, N>, Vec<typename Values::Lane, N>>;
      for (int64_t next = 0; next < width; next += N) {
        const int64_t offset = std::min(next, width - N);
        Slide(
            table, out.positions, Item{Splat<Rank, N>(kLowest<Rank>), {}},
            static_cast<Item*>(scratch),
            [=](int64_t position) {
              return Item{ranks.template Load<N>(position, offset),
                          values.template Load<N>(position, offset)};
            },
            [=](int64_t position, Item winner) {
              out.template Store<N>(position, offset, winner.value);
            });
      }
    });
  }

  const WindowTable& table;
  void* scratch;
};

// Runs the scans of Slide() in reverse. A window's value enters the scan that
// won it, travels along with those of its neighbours, and settles where that
// scan's maximum came from. So each lane sums its runs without any indices.
template <typename Rank, typename Real, int N>
class ReverseScans {
 public:
  using Ranks = Vec<Rank, N>;
  using Sums = Vec<Real, N>;

  // `scratch` has room for 2 * (inputs + taps + 1) vectors.
  ReverseScans(const WindowTable& table, Range inputs, void* scratch)
      : windows_(table.windows),
        step_(table.step),
        period_(table.period),
        inputs_(inputs),
        ranks_(static_cast<Ranks*>(scratch)),
        suffixes_(ranks_ + inputs.size()),
        prefixes_(suffixes_ + table.taps + 1),
        sums_(reinterpret_cast<Sums*>(prefixes_ + table.taps + 1)) {}

  template <typename Out, typename In, typename Values>
  void Run(Line<Out> out, Line<In> in, Line<Values> values, int64_t offset) const {
    for (int64_t i = 0; i < inputs_.size(); ++i) {
      ranks_[i] = in.template Load<N>(inputs_.begin + i, offset);
      in.PrefetchBeside(inputs_.begin + i, offset);
      sums_[i] = Sums{};
    }
    const Range outputs = values.positions;
    const auto value = [=](int64_t output) {
      values.PrefetchBeside(output, offset);
      return values.template Load<N>(output, offset);
    };
    for (int64_t phase = 0; phase < std::min(period_, outputs.size()); ++phase) {
      for (int64_t first = outputs.begin + phase; first < outputs.end;) {
        const int64_t pivot = PivotOf(windows_[first], step_);
        int64_t last = first;
        while (last + period_ < outputs.end && PivotOf(windows_[last + period_], step_) == pivot) {
          last += period_;
        }
        AroundPivot(pivot - inputs_.begin, first, last, value);
        first = last + period_;
      }
    }
    for (int64_t position = out.positions.begin; position < out.positions.end; ++position) {
      out.PrefetchBeside(position, offset);
      out.template Store<N>(position, offset, sums_[position - inputs_.begin]);
    }
  }

 private:
  // Serves the outputs from `first` to `last`, which share `pivot`.
  template <typename Value>
  void AroundPivot(int64_t pivot, int64_t first, int64_t last, Value value) const {
    const int64_t heads = windows_[first].head, tails = windows_[last].tail;
    Ranks max = suffixes_[0] = prefixes_[0] = Splat<Rank, N>(kLowest<Rank>);
    for (int64_t head = 1; head <= heads; ++head) {
      suffixes_[head] = max = Winner(ranks_[pivot - head * step_], max);
    }
    max = prefixes_[0];
    for (int64_t tail = 1; tail <= tails; ++tail) {
      prefixes_[tail] = max = Winner(max, ranks_[pivot + (tail - 1) * step_]);
    }
    const auto tail_wins = [&](int64_t output) {
      return prefixes_[windows_[output].tail] > suffixes_[windows_[output].head];
    };
    Sums moving{};
    const auto settle = [&](int64_t position, Ranks running_max, auto is_source) {
      const auto here = is_source(ranks_[position], running_max);
      sums_[position] += here ? moving : Sums{};
      moving = here ? Sums{} : moving;
    };

    int64_t output = first;
    for (int64_t head = heads; head > 0; --head) {
      for (; output <= last && windows_[output].head == head; output += period_) {
        moving += tail_wins(output) ? Sums{} : value(output);
      }
      settle(pivot - head * step_, suffixes_[head], [](Ranks a, Ranks b) { return a == b; });
    }
    output = last;
    for (int64_t tail = tails; tail > 0; --tail) {
      for (; output >= first && windows_[output].tail == tail; output -= period_) {
        moving += tail_wins(output) ? value(output) : Sums{};
      }
      settle(pivot + (tail - 1) * step_, prefixes_[tail - 1],
             [](Ranks a, Ranks b) { return a > b; });
    }
  }

  const Window* windows_;
  int64_t step_, period_;
  Range inputs_;
  Ranks *ranks_, *suffixes_, *prefixes_;
  Sums* sums_;
};

struct ScatterLine {
  template <typename Out, typename Ranks, typename Values>
  [[gnu::flatten]] void operator()(int64_t width, Line<Out> out, Line<Ranks> ranks,
                                   Line<Values> values) const {
    WithLanes<typename Ranks::Lane>(width, [&](auto lanes) {
      const ReverseScans<typename Ranks::Lane, typename Values::Lane, lanes> scans(
          table, ranks.positions, scratch);
      for (int64_t next = 0; next < width; next += lanes) {
        scans.Run(out, ranks, values, std::min<int64_t>(next, width - lanes));
      }
    });
  }

  const WindowTable& table;
  void* scratch;
};

// The best rank in each row of each window, for the pass down columns.
template <typename T>
auto RankRows(const MaxPoolPlan& plan, const Tile& source, Range outputs,
              const Workspace& workspace) {
  const auto ranks = Block<Plain<typename Ranked<T>::Lane>>::InPlane(workspace.planes[0],
                                                                     source.WithCols(outputs));
  AlongRows(MaxLine{plan.cols, workspace.line}, plan.use_strips, workspace, ranks,
            Block<Ranked<T>>::Of(plan.input, source));
  return ranks;
}

}  // namespace

void ScatterTile(const MaxPoolPlan& plan, const Tile& tile, const Workspace& workspace) {
  const Tile between = tile.WithCols(plan.cols.axis.OutputsOver(tile.cols));
  const Tile outputs = between.WithRows(plan.rows.axis.OutputsOver(tile.rows));
  const Tile wide = tile.WithCols(plan.cols.RivalsOf(tile.cols));
  VisitFloat(plan.input.dtype, [&](auto zero) {
    using T = decltype(zero);
    using Values = Block<AsReal<T, RealFor<T>>>;
    const auto ranks =
        RankRows<T>(plan, wide.WithRows(plan.rows.RivalsOf(tile.rows)), between.cols, workspace);
    const auto sums = Block<Plain<RealFor<T>>>::InPlane(workspace.planes[1], between);
    DownColumns(ScatterLine{plan.rows, workspace.line}, sums, ranks,
                Values::Of(plan.values, outputs));
    AlongRows(ScatterLine{plan.cols, workspace.line}, plan.use_strips, workspace,
              Values::Of(plan.result, tile), Block<Ranked<T>>::Of(plan.input, wide), sums);
  });
}

void GatherTile(const MaxPoolPlan& plan, const Tile& tile, const Workspace& workspace) {
  const Tile between = tile.WithRows(plan.rows.axis.InputsOf(tile.rows));
  const Tile source = between.WithCols(plan.cols.axis.InputsOf(tile.cols));
  VisitFloat(plan.input.dtype, [&](auto zero) {
    using T = decltype(zero);
    using Values = Block<AsReal<T, RealFor<T>>>;
    const auto ranks = RankRows<T>(plan, source, tile.cols, workspace);
    const auto chosen = Block<Plain<RealFor<T>>>::InPlane(workspace.planes[1], between);
    AlongRows(GatherLine{plan.cols, workspace.line}, plan.use_strips, workspace, chosen,
              Block<Ranked<T>>::Of(plan.input, source), Values::Of(plan.values, source));
    DownColumns(GatherLine{plan.rows, workspace.line}, Values::Of(plan.result, tile), ranks,
                chosen);
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
