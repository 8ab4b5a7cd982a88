// The max-pool gradient along one axis, for any windows.
#pragma once

#include "cc/core/cpu/max/scatter/scatter.h"
#include "cc/core/cpu/max/slide.h"
#include "cc/core/cpu/simd/passes.h"

namespace tf_dynpool::DYNPOOL_ISA {

// Runs the scans of Slide() in reverse. A window's value enters the scan that
// won it, travels along with those of its neighbours, and settles where that
// scan's maximum came from. So each lane sums its runs without any indices.
template <typename Rank, typename Real, int N, int K>
class ReverseScans {
 public:
  using Ranks = Pack<Vec<Rank, N>, K>;
  using Sums = Pack<Vec<Real, N>, K>;

  ReverseScans(const WindowTable& table, Range inputs, const ScatterByScans& job,
               Workspace workspace)
      : windows_(table.windows),
        step_(table.step),
        period_(table.period),
        inputs_(inputs),
        ranks_(workspace.At<Ranks>(job.ranks)),
        suffixes_(workspace.At<Ranks>(job.suffixes)),
        prefixes_(workspace.At<Ranks>(job.prefixes)),
        sums_(workspace.At<Sums>(job.sums)) {}

  template <typename Out, typename In, typename Values>
  void Run(Line<Out> out, Line<In> in, Line<Values> values, int64_t offset) const {
    for (int64_t i = 0; i < inputs_.size(); ++i) {
      ranks_[i] = in.template LoadPack<N, K>(inputs_.begin + i, offset);
      sums_[i] = Sums::Of([](int) { return kZero; });
    }
    const Range outputs = values.positions;
    const auto value = [=](int64_t output) DYNPOOL_INLINE_LAMBDA {
      return values.template LoadPack<N, K>(output, offset);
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
      out.template StorePack<N, K>(position, offset, sums_[position - inputs_.begin]);
    }
  }

 private:
  static constexpr Vec<Real, N> kZero = {};

  // Serves the outputs from `first` to `last`, which share `pivot`.
  template <typename Value>
  DYNPOOL_INLINE void AroundPivot(int64_t pivot, int64_t first, int64_t last, Value value) const {
    const int64_t heads = windows_[first].head, tails = windows_[last].tail;
    const Ranks none = Ranks::Of([](int) { return Splat<Rank, N>(kLowest<Rank>); });
    Ranks max = suffixes_[0] = prefixes_[0] = none;
    for (int64_t head = 1; head <= heads; ++head) {
      suffixes_[head] = max = Winner(ranks_[pivot - head * step_], max);
    }
    max = none;
    for (int64_t tail = 1; tail <= tails; ++tail) {
      prefixes_[tail] = max = Winner(max, ranks_[pivot + (tail - 1) * step_]);
    }
    Sums moving = Sums::Of([](int) { return kZero; });
    const auto enter = [&](int64_t output, bool is_tail) DYNPOOL_INLINE_LAMBDA {
      const Ranks &of_tail = prefixes_[windows_[output].tail],
                  &of_head = suffixes_[windows_[output].head];
      const Sums entering = value(output);
      Sums::ForEach([&](int i) DYNPOOL_INLINE_LAMBDA {
        moving[i] += of_tail[i] > of_head[i] ? (is_tail ? entering[i] : kZero)
                                             : (is_tail ? kZero : entering[i]);
      });
    };

    int64_t output = first;
    for (int64_t head = heads; head > 0; --head) {
      for (; output <= last && windows_[output].head == head; output += period_) {
        enter(output, false);
      }
      Settle(moving, pivot - head * step_, suffixes_[head], [](auto a, auto b) { return a == b; });
    }
    output = last;
    for (int64_t tail = tails; tail > 0; --tail) {
      for (; output >= first && windows_[output].tail == tail; output -= period_) {
        enter(output, true);
      }
      Settle(moving, pivot + (tail - 1) * step_, prefixes_[tail - 1],
             [](auto a, auto b) { return a > b; });
    }
  }

  // Leaves at `position` the lanes of `moving` for which that is the source of the running maximum.
  template <typename IsSource>
  DYNPOOL_INLINE void Settle(Sums& moving, int64_t position, const Ranks& running_max,
                             IsSource is_source) const {
    const Ranks& ranks = ranks_[position];
    Sums& sums = sums_[position];
    Sums::ForEach([&](int i) DYNPOOL_INLINE_LAMBDA {
      const auto here = is_source(ranks[i], running_max[i]);
      sums[i] += here ? moving[i] : kZero;
      moving[i] = here ? kZero : moving[i];
    });
  }

  const Window* windows_;
  int64_t step_, period_;
  Range inputs_;
  Ranks *ranks_, *suffixes_, *prefixes_;
  Sums* sums_;
};

struct ScatterLine {
  template <typename Out, typename Ranks, typename Values>
  [[gnu::noinline, gnu::flatten]] void operator()(int64_t width, Line<Out> out, Line<Ranks> ranks,
                                                  Line<Values> values) const {
    WithPacks<typename Ranks::Lane>(width, [&](auto lanes, auto parts) {
      constexpr int64_t kElements = lanes * parts;
      const ReverseScans<typename Ranks::Lane, typename Values::Lane, lanes, parts> scans(
          table, ranks.positions, job, workspace);
      for (int64_t next = 0; next < width; next += kElements) {
        scans.Run(out, ranks, values, std::min(next, width - kElements));
      }
    });
  }

  const WindowTable& table;
  const ScatterByScans& job;
  Workspace workspace;
};

}  // namespace tf_dynpool::DYNPOOL_ISA
