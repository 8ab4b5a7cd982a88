#include "cc/core/geometry/sampling.h"
#include "cc/tensorflow/xla/portable/convert.h"
#include "cc/tensorflow/xla/portable/engines.h"

namespace tf_dynpool {
namespace {

template <typename Values, typename Apply>
Values ApplyPasses(std::vector<Pass> passes, bool transpose, Values values, Apply apply) {
  if (transpose) std::reverse(passes.begin(), passes.end());
  for (const Pass& pass : passes) values = apply(pass, values);
  return values;
}

// For each input, the first output for which `is_past(output)` holds, by bisection.
template <typename IsPast>
Index FirstOutput(const Pass& pass, IsPast is_past) {
  Index low = pass.Fill(Index(0), pass.input, pass.input_capacity);
  Index high = low + pass.output;
  int64_t steps = 0;
  while (pass.output_capacity >> steps != 0) ++steps;
  Repeat(steps, {&low, &high}, [&](const Index&) {
    const Index middle = (low + high) / 2;
    const Mask moves_down = low >= high || is_past(middle);
    low = Select(moves_down, low, middle + 1);
    high = Select(moves_down, middle, high);
  });
  return low;
}

template <typename Float>
SamplingAxis<Float, Hlo> SamplerOf(const Options& options, const Pass& pass) {
  if (!pass.box) return {options, pass.input, pass.output};
  return {
      options, pass.input, pass.output, {Cast<Float>(pass.box->begin), Cast<Float>(pass.box->end)}};
}

template <typename Float, typename Real>
Hlo<Real> Resample(const Options& options, Pass pass, bool transpose, const Hlo<Real>& values) {
  const auto axis = SamplerOf<Float>(options, pass);
  if (options.IsPlainBilinear() && !transpose) {
    const auto [low, high, weight] = axis.LerpOf(pass.Outputs());
    const Hlo<Real> a = Take(values, low, pass.axis), b = Take(values, high, pass.axis);
    return a + (b - a) * Cast<Real>(weight);
  }
  pass.taps_of = [&](const Index& output) {
    const RangeOf<Index> taps = axis.TapsOf(output);
    return WindowTaps<Index>{taps.begin, taps.size()};
  };
  pass.outputs_over = [&](const Index& input) {
    return RangeOf<Index>{
        FirstOutput(pass, [&](const Index& output) { return axis.TapsOf(output).end > input; }),
        FirstOutput(pass, [&](const Index& output) { return axis.TapsOf(output).begin > input; })};
  };
  const auto weight_of = [&](const Index& o, const Index& i) { return axis.WeightOf(o, i); };
  if (!axis.IsNormalized()) return SumTaps(pass, transpose, values, weight_of);

  const Hlo<Float> ones = pass.Fill(Hlo<Float>(1), pass.input, 1);
  const Hlo<Float> normalizers = axis.Normalizer(SumTaps(pass, false, ones, weight_of));
  return SumTaps(pass, transpose, values, [&](const Index& output, const Index& input) {
    return weight_of(output, input) * Take(normalizers, output, pass.axis);
  });
}

template <typename Float, typename Real>
Data ResizeIn(const Call& call, const std::vector<Pass>& passes, const Data& values) {
  const bool transpose = call.operation.role == Role::kGrad;
  if (call.options.method == Method::kNearest && !transpose) {
    return ApplyPasses(passes, false, values, [&](const Pass& pass, const Data& data) {
      return Take(data, SamplerOf<Float>(call.options, pass).NearestOf(pass.Outputs()), pass.axis);
    });
  }
  const auto resample = [&](const Pass& pass, const Hlo<Real>& data) {
    return Resample<Float>(call.options, pass, transpose, data);
  };
  return Data(ApplyPasses(passes, transpose, Cast<Real>(values), resample).op());
}

// A bilinear resize to the same size only converts, which keeps infinities and long integers.
Data UnlessSameSize(const std::vector<Pass>& passes, const Data& values, const Data& resized) {
  Mask is_same = true;
  Data copy = values;
  for (const Pass& pass : passes) {
    is_same = is_same && pass.input == pass.output;
    copy = Take(copy, pass.Outputs(), pass.axis);
  }
  if (copy.type() != resized.type() && resized.type() != xla::F64) copy = ConvertTo(xla::F32, copy);
  return Select(is_same, ConvertTo(resized.type(), copy), resized);
}

}  // namespace

Data EmitAverage(const Call& call, const std::vector<Pass>& passes,
                 const std::array<PoolAxisOf<Index>, kMaxSpatialRank + 2>& windows,
                 const Data& values, xla::PrimitiveType result_type) {
  const bool transpose = call.operation.role == Role::kGrad;
  const auto average = [&](auto zero) {
    using Real = decltype(zero);
    const auto apply = [&](const Pass& pass, const Hlo<Real>& data) {
      return SumTaps(pass, transpose, data, [&](const Index& output, const Index&) {
        return 1 / Cast<Real>(windows[pass.axis].DivisorOf(output, call.options));
      });
    };
    return ConvertTo(result_type, ApplyPasses(passes, transpose, Cast<Real>(values), apply));
  };
  return result_type == xla::F64 ? average(double{}) : average(float{});
}

Data EmitResize(const Call& call, const std::vector<Pass>& passes, const Data& values,
                xla::PrimitiveType result_type) {
  const bool transpose = call.operation.role == Role::kGrad;
  const DType resized = transpose ? call.Values().dtype : call.result_type;
  const bool has_long_sums = resized == DType::kFloat64;
  const auto resize = HasFloat64Positions(call.options, resized)
                          ? (has_long_sums ? ResizeIn<double, double> : ResizeIn<double, float>)
                          : (has_long_sums ? ResizeIn<float, double> : ResizeIn<float, float>);
  const Data result = ConvertTo(result_type, resize(call, passes, values));
  const bool may_only_convert =
      call.options.IsPlainBilinear() && !transpose && !call.operation.HasBox();
  return may_only_convert ? UnlessSameSize(passes, values, result) : result;
}

Data EmitResizeWithPad(const Call& call, const std::vector<Pass>& targets, Data values,
                       const Hlo<double>& fill, xla::PrimitiveType result_type) {
  const bool transpose = call.operation.role == Role::kGrad;
  std::vector<Pass> passes = targets;
  std::vector<RangeOf<Index>> placed;
  for (int i = 0; i < 2; ++i) {
    const Pass &own = targets[i], &other = targets[1 - i];
    placed.push_back(Fitted(own.input, own.output, other.input, other.output));
    passes[i].output = placed[i].size();
    if (transpose) values = Take(values, own.Outputs() + placed[i].begin, own.axis);
  }
  values = EmitResize(call, passes, values, result_type);
  for (int i = 0; i < 2 && !transpose; ++i) {
    const Index position = passes[i].Outputs() - placed[i].begin;
    values = Select(position >= 0 && position < passes[i].output,
                    Take(values, position, passes[i].axis), ConvertTo(result_type, fill));
  }
  return values;
}

}  // namespace tf_dynpool
