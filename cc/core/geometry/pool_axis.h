// Where the pooling windows lie along one axis, in any number type.
#pragma once

#include "cc/core/base/range.h"
#include "cc/core/call/options.h"

namespace tf_dynpool {

// The inputs of one window, less its padding: `count` of them from `first`, a dilation apart.
template <typename Int>
struct WindowTaps {
  Int first;
  Int count;
};

// The methods need fields that pool_geometry.h has found valid.
template <typename Int>
struct PoolAxisOf {
  // Bins that share out the input evenly. They only roughly have a ksize and a stride.
  DYNPOOL_HD static PoolAxisOf Adaptive(Int input, Int output) {
    return {input, output, CeilDiv(input, output) + 1, Max(input / output, 1), 1, 0, 0, true};
  }

  // The distance that a window covers, gaps included.
  DYNPOOL_HD Int Span() const { return (ksize - 1) * dilation + 1; }
  DYNPOOL_HD bool IsIdentity() const { return ksize == 1 && stride == 1; }
  // Whether each input lies in exactly one window, and all windows are whole.
  DYNPOOL_HD bool Tiles() const {
    return !is_adaptive && ksize == stride && dilation == 1 && pad_before == 0 &&
           input % ksize == 0 && input / ksize == output;
  }

  DYNPOOL_HD WindowTaps<Int> TapsOf(Int position) const {
    if (is_adaptive) {
      const RangeOf<Int> bin = InputsOf({position, position + 1});
      return {bin.begin, bin.size()};
    }
    const Int start = StartOf(position);
    if constexpr (std::is_integral_v<Int>) {
      // This spares a long table two divisions for each entry.
      const Int first = Max(start, 0), count = Min(ksize - (first - start), input - first);
      if (dilation == 1 && count > 0) return {first, count};
    }
    const Int skipped = CeilDiv(Max(0 - start, 0), dilation);
    const Int first = start + skipped * dilation;
    const Int count = Min(ksize - skipped, CeilDiv(Max(input - first, 0), dilation));
    return {Select(count > 0, first, 0), count};
  }

  // What the sum of a window is divided by in an average.
  DYNPOOL_HD Int DivisorOf(Int position, const Options& options) const {
    if (!options.count_include_pad) return Max(TapsOf(position).count, 1);
    if (options.padding == Padding::kSame) return ksize;
    return Min(ksize, CeilDiv(input + pad_after - StartOf(position), dilation));
  }

  // The inputs that the windows of `outputs` span.
  DYNPOOL_HD RangeOf<Int> InputsOf(RangeOf<Int> outputs) const {
    if (is_adaptive) return Rescale(outputs, output, input);
    const auto is_empty = outputs.size() == 0;
    const Int last = Max(outputs.end - 1, 0);
    return {Select(is_empty, Int(0), Clamp(StartOf(Min(outputs.begin, last)), 0, input)),
            Select(is_empty, Int(0), Clamp(StartOf(last) + Span(), 0, input))};
  }

  // The outputs whose windows span any of `inputs`.
  DYNPOOL_HD RangeOf<Int> OutputsOver(RangeOf<Int> inputs) const {
    if (is_adaptive) return Rescale(inputs, input, output);
    const Int earliest_start = Max(inputs.begin + pad_before - (Span() - 1), 0);
    const Int latest_start = inputs.end - 1 + pad_before;
    const Int begin = Min(CeilDiv(earliest_start, stride), output);
    return {begin, Clamp(latest_start / stride + 1, begin, output)};
  }

  // The windows that hold an input, a Period() apart. This and Period() take bare numbers.
  DYNPOOL_HD WindowTaps<Int> WindowsHolding(Int position) const {
    const RangeOf<Int> spanning = OutputsOver({position, position + 1});
    if (dilation == 1) return {spanning.begin, spanning.size()};
    // A dilated window spans inputs that it does not hold.
    const Int period = Period();
    for (Int first = spanning.begin; first < Min(spanning.end, spanning.begin + period);) {
      const Int gap = (position - StartOf(first)) % dilation;
      if (gap == 0) return {first, CeilDiv(spanning.end - first, period)};
      first += Min(CeilDiv(gap, stride), output);
    }
    return {0, 0};
  }

  // Dilated windows interleave: only outputs this far apart share inputs.
  DYNPOOL_HD Int Period() const {
    Int common = dilation;
    for (Int rest = stride; rest != 0;) {
      const Int next = common % rest;
      common = rest;
      rest = next;
    }
    return Min(dilation / common, output);
  }

  DYNPOOL_HD Int StartOf(Int position) const { return position * stride - pad_before; }

  DYNPOOL_HD static RangeOf<Int> Rescale(RangeOf<Int> range, Int from, Int to) {
    return {range.begin * to / from, CeilDiv(range.end * to, from)};
  }

  Int input{};
  Int output{};
  Int ksize = 1;
  Int stride = 1;
  Int dilation = 1;
  Int pad_before = 0;
  Int pad_after = 0;
  bool is_adaptive = false;
};

using PoolAxis = PoolAxisOf<int64_t>;

}  // namespace tf_dynpool
