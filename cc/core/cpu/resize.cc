#include "cc/core/cpu/resize.h"

#include "cc/core/cpu/bilinear/bilinear.h"
#include "cc/core/cpu/copy/convert.h"
#include "cc/core/cpu/copy/nearest.h"
#include "cc/core/cpu/sum/fixed_point.h"

namespace tf_dynpool {
namespace {

// The table of a resize along one axis, or of its transpose.
class AxisTable {
 public:
  AxisTable(Host& host, DType resized)
      : resized_(resized), forward_(host, RealOf(resized)), transposed_(host, RealOf(resized)) {}

  // The kernels see `inputs` of the axis.
  Status Make(const Options& options, const SampledAxis& axis, int64_t inputs, bool transpose) {
    const int64_t outputs = axis.output;
    DYNPOOL_RETURN_IF_ERROR(HasFloat64Positions(options, resized_)
                                ? Tabulate(axis.In<double>(options), outputs, axis.skipped)
                                : Tabulate(axis.In<float>(options), outputs, axis.skipped));
    if (transpose) DYNPOOL_RETURN_IF_ERROR(Transpose(inputs, outputs));
    table_ = transpose ? transposed_.Finish(outputs) : forward_.Finish(inputs);
    return {};
  }

  const TapTable& table() const { return table_; }

 private:
  template <typename Float>
  Status Tabulate(const SamplingAxis<Float>& axis, int64_t outputs, int64_t skipped) {
    DYNPOOL_RETURN_IF_ERROR(forward_.BorrowTaps(outputs));
    for (int64_t output = 0; output < outputs; ++output) {
      const Range taps = axis.TapsOf(output);
      forward_[output] = {static_cast<int32_t>(taps.begin - skipped),
                          static_cast<int32_t>(taps.size()), weights_};
      weights_ += taps.size();
    }
    DYNPOOL_RETURN_IF_ERROR(forward_.BorrowWeights(weights_));
    for (int64_t output = 0; output < outputs; ++output) {
      const Taps taps = forward_[output];
      double sum = 0;
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        const Float weight = axis.WeightOf(output, skipped + taps.first + tap);
        forward_.SetWeight(taps.offset + tap, weight);
        sum += weight;
      }
      if (!axis.IsNormalized()) continue;
      const double normalizer = axis.Normalizer(static_cast<Float>(sum));
      for (int64_t offset = taps.offset; offset < taps.offset + taps.count; ++offset) {
        forward_.SetWeight(offset, forward_.Weight(offset) * normalizer);
      }
    }
    return {};
  }

  // For each input, the outputs that it feeds and its weight in each.
  Status Transpose(int64_t inputs, int64_t outputs) {
    DYNPOOL_RETURN_IF_ERROR(transposed_.BorrowTaps(inputs));
    DYNPOOL_RETURN_IF_ERROR(transposed_.BorrowWeights(weights_));
    int64_t first = 0, offset = 0;
    for (int64_t input = 0; input < inputs; ++input) {
      while (first < outputs && forward_[first].first + forward_[first].count <= input) ++first;
      int64_t count = 0;
      for (; first + count < outputs && forward_[first + count].first <= input; ++count) {
        const Taps& taps = forward_[first + count];
        transposed_.SetWeight(offset + count, forward_.Weight(taps.offset + input - taps.first));
      }
      transposed_[input] = {static_cast<int32_t>(first), static_cast<int32_t>(count), offset};
      offset += count;
    }
    return {};
  }

  DType resized_;
  TapStorage forward_, transposed_;
  int64_t weights_ = 0;
  TapTable table_ = {};
};

Status SumTaps(const Sampling& sampling, const Images& original, const Images& resized,
               bool transpose, Host& host) {
  const Options& options = sampling.options;
  AxisTable rows(host, resized.dtype), cols(host, resized.dtype);
  DYNPOOL_RETURN_IF_ERROR(rows.Make(options, sampling.rows, original.height, transpose));
  DYNPOOL_RETURN_IF_ERROR(cols.Make(options, sampling.cols, original.width, transpose));
  if (options.fixed_point) {
    const auto status = TrySumInIntegers(rows.table(), cols.table(), original, resized, host);
    if (status) return *status;
  }
  return WeightedSum(rows.table(), cols.table(), RealOf(resized.dtype),
                     transpose ? resized : original, transpose ? original : resized, host);
}

bool OnlyConverts(const Sampling& sampling) {
  const auto stays = [](const SampledAxis& axis) { return !axis.box && axis.input == axis.output; };
  return sampling.options.IsPlainBilinear() && stays(sampling.rows) && stays(sampling.cols);
}

}  // namespace

Status Resize(const Sampling& sampling, const Images& input, const Images& result, Host& host) {
  const Options& options = sampling.options;
  if (OnlyConverts(sampling)) {
    return Convert(input, result, RealOf(result.dtype), host);
  }
  if (options.method == Method::kNearest) return ResizeNearest(sampling, input, result, host);
  Scratch scratch(host);
  Images summands = input;
  DYNPOOL_RETURN_IF_ERROR(WidenFor(result.dtype, scratch, host, &summands));
  // Integers take the pass down columns first, even down those that a strong reduction skips.
  const bool skips_most = input.width >= (input.channels == 1 ? 8 : 3) * result.width;
  if (options.IsPlainBilinear() && (!options.fixed_point || skips_most)) {
    return ResizeBilinear(sampling, summands, result, host);
  }
  return SumTaps(sampling, summands, result, /*transpose=*/false, host);
}

Status ResizeTransposed(const Sampling& sampling, const Images& gradient, const Images& result,
                        Host& host) {
  if (OnlyConverts(sampling)) {
    return Convert(gradient, result, RealOf(gradient.dtype), host);
  }
  return SumTaps(sampling, result, gradient, /*transpose=*/true, host);
}

}  // namespace tf_dynpool
