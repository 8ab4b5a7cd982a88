// The max-pool gradient's passes along the float32 rows of flat_max.h.
#pragma once

#include "cc/core/cpu/max/flat_max.h"
#include "cc/core/cpu/max/scatter/scatter.h"

namespace tf_dynpool::DYNPOOL_ISA {

class FlatWinners {
 public:
  using Rank = Ranked<float>::Lane;
  static constexpr int N = kLanes<Rank>;

  // For the windows of `outputs`.
  FlatWinners(const ScatterInFlatRows& job, Range outputs, Workspace workspace)
      : ksize_(job.cols.axis.ksize),
        channels_(job.input.channels),
        span_(job.cols.SpanOf(outputs)),
        outputs_(outputs.size() * channels_),
        length_(span_.size() * channels_),
        pitch_(job.row_bytes / sizeof(float)),
        sums_(workspace.At<float>(job.flat_sums)),
        ranks_(workspace.At<Rank>(job.flat_ranks)) {
    FillWith(sums_ - pitch_, sums_, 0.0f);
  }

  // The best rank in each window.
  [[gnu::noinline, gnu::flatten]] void FindBest(Line<Plain<Rank>> best,
                                                Line<Ranked<float>> input) const {
    Read(input);
    FlatMax<Plain<Rank>>::Run(ksize_, channels_, ranks_, outputs_, best.data);
  }

  // Doubles the windows up to their size. Then values go back through the same steps, each time
  // to the half that won. Those steps fetch the next call's rows, one each.
  [[gnu::noinline, gnu::flatten]] void Scatter(Line<Plain<float>> out, Line<Ranked<float>> input,
                                               Line<Plain<float>> values,
                                               const std::array<Lookahead, 3>& next_rows) const {
    Read(input);
    Rank* ranks = ranks_;
    int64_t reach = 1;
    for (; 2 * reach < ksize_; reach *= 2, ranks += pitch_) {
      Double(ranks, ranks + pitch_, reach * channels_, length_ - (2 * reach - 1) * channels_);
    }
    std::memcpy(sums_, values.data, outputs_ * sizeof(float));
    FillWith(sums_ + outputs_, sums_ + pitch_, 0.0f);
    const Range inside = {OffsetOf(input.positions.begin), OffsetOf(input.positions.end)};
    size_t step = 0;
    for (int64_t shift = ksize_ - reach; reach > 0; shift = reach /= 2, ranks -= pitch_, ++step) {
      // A half that lies wholly in the padding gets nothing.
      const int64_t rest = (reach - 1) * channels_;
      Halve(ranks, sums_, shift * channels_,
            {std::max<int64_t>(inside.begin - rest, 0), std::min(inside.end, length_ - rest)},
            next_rows[std::min(step, next_rows.size() - 1)].OneRow());
    }
    Copy<Plain<float>, Plain<float>>(out.data, sums_ + OffsetOf(out.positions.begin),
                                     out.positions.size());
  }

 private:
  int64_t OffsetOf(int64_t position) const { return (position - span_.begin) * channels_; }

  void Read(Line<Ranked<float>> input) const {
    const auto [begin, end] = input.positions;
    FillWith(ranks_, ranks_ + OffsetOf(begin), kLowest<Rank>);
    Copy<Plain<Rank>, Ranked<float>>(ranks_ + OffsetOf(begin), input.data, end - begin);
    FillWith(ranks_ + OffsetOf(end), ranks_ + length_, kLowest<Rank>);
  }

  template <typename Out, typename In>
  void Copy(typename Out::Stored* target, typename In::Stored* source, int64_t pixels) const {
    CopyLine{}(pixels * channels_, Line<Out>{target, 0, {0, 1}}, Line<In>{source, 0, {0, 1}});
  }

  static Vec<Rank, N> Ranks(const Rank* source) { return Plain<Rank>::Load<N>(source); }

  static void Double(const Rank* halves, Rank* wholes, int64_t gap, int64_t length) {
#pragma GCC unroll 2
    for (int64_t i = 0; i < length; i += N) {
      StoreUnaligned(wholes + i, Winner(Ranks(halves + i), Ranks(halves + i + gap)));
    }
  }

  // In place, and so backwards. Beyond the windows, the sums are zero and the ranks do not matter.
  static void Halve(const Rank* halves, float* sums, int64_t gap, Range starts, Lookahead ahead) {
    using Sums = Vec<float, N>;
#pragma GCC unroll 2
    for (int64_t i = RoundUp(starts.end, N) - N; i > starts.begin - N; i -= N) {
      ahead.Advance();
      const Vec<Rank, N> here = Ranks(halves + i);
      const Sums as_first = LoadUnaligned<Sums>(sums + i),
                 as_second = LoadUnaligned<Sums>(sums + i - gap);
      StoreUnaligned(sums + i, (Ranks(halves + i + gap) > here ? Sums{} : as_first) +
                                   (here > Ranks(halves + i - gap) ? as_second : Sums{}));
    }
  }

  int64_t ksize_, channels_;
  Range span_;
  // In elements.
  int64_t outputs_, length_, pitch_;
  float* sums_;
  Rank* ranks_;
};

}  // namespace tf_dynpool::DYNPOOL_ISA
