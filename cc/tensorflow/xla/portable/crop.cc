// A loop takes the boxes in turn, so that no array is larger than the data, and the gradient adds
// them up in a fixed order. Each step costs as much as a pass over a whole image.
#include "cc/core/geometry/box_axis.h"
#include "cc/tensorflow/xla/portable/convert.h"
#include "cc/tensorflow/xla/portable/engines.h"

namespace tf_dynpool {
namespace {

std::vector<xla::XlaOp> StartOf(const Index& example, size_t rank) {
  std::vector<xla::XlaOp> start(rank, Index(0).op());
  start[0] = example.op();
  return start;
}

// One entry of the first axis, which stays.
template <typename T>
Hlo<T> ExampleOf(const Hlo<T>& batch, const Index& example) {
  Dims dims = batch.dims();
  if (dims.empty()) return batch;
  dims[0] = 1;
  return Hlo<T>(xla::DynamicSlice(batch.op(), StartOf(example, dims.size()), dims));
}

template <typename T>
Hlo<T> ScalarAt(const Hlo<T>& vector, const Index& index) {
  return Hlo<T>(xla::Reshape(ExampleOf(vector, index).op(), {}));
}

// Also clears `has_taps` for the outputs that have none.
template <typename Real, typename Axis>
Hlo<Real> SumSide(const Axis& axis, Pass pass, bool transpose, const Hlo<Real>& values,
                  Mask* has_taps) {
  pass.taps_of = [&](const Index& output) {
    const RangeOf<Index> taps = axis.TapsOf(output);
    return WindowTaps<Index>{taps.begin, taps.size()};
  };
  // The taps may run backwards, and may be none at either end.
  pass.outputs_over = [&](const Index& inputs) {
    Index first = inputs * 0, end = first;
    Repeat(pass.output, {&first, &end}, [&](const Index& output) {
      const RangeOf<Index> taps = axis.TapsOf(output);
      const Mask holds = inputs >= taps.begin && inputs < taps.end;
      first = Select(holds && end == 0, output, first);
      end = Select(holds, output + 1, end);
    });
    return RangeOf<Index>{first, end};
  };
  if (!transpose) *has_taps = *has_taps && axis.TapsOf(pass.Outputs()).size() > 0;
  return SumTaps(
      pass, transpose, values,
      [&](const Index& output, const Index& input) { return axis.WeightOf(output, input); },
      /*skips_zeros=*/true);
}

template <typename Real>
Data CropIn(const Call& call, std::vector<Pass> passes, const Boxes& boxes, const Data& data,
            const Dims& dims) {
  const bool transpose = call.operation.role == Role::kGrad;
  if (transpose) std::reverse(passes.begin(), passes.end());
  Hlo<Real> result(BroadcastTo(Hlo<Real>(0), dims));
  Repeat(boxes.count, {&result}, [&](const Index& box) {
    const auto own = [&](const RangeOf<Hlo<float>>& all) {
      return RangeOf<Hlo<float>>{ScalarAt(all.begin, box), ScalarAt(all.end, box)};
    };
    const BoxOf<Hlo<float>> corners = {own(boxes.corners.rows), own(boxes.corners.cols)};
    const Index image = ScalarAt(boxes.images, box), target = transpose ? image : box;
    Hlo<Real> values = Cast<Real>(ExampleOf(data, transpose ? box : image));
    Mask has_taps = true;
    for (const Pass& pass : passes) {
      const int side = pass.axis - call.options.FirstSpatialAxis(4);
      values = WithBoxAxis<Hlo>(call.operation, call.options, side, boxes.sampling_ratio,
                                pass.input, pass.output, corners[side], [&](const auto& axis) {
                                  return SumSide(axis, pass, transpose, values, &has_taps);
                                });
    }
    values = transpose ? ExampleOf(result, target) + values
                       : Select(has_taps, values, Cast<Real>(boxes.fill));
    result = Hlo<Real>(xla::DynamicUpdateSlice(result.op(), values.op(), StartOf(target, 4)));
  });
  return Data(result.op());
}

}  // namespace

Data EmitCrops(const Call& call, const std::vector<Pass>& passes, const Boxes& boxes,
               const Data& values, const Dims& dims, xla::PrimitiveType result_type) {
  const DType crops = call.operation.role == Role::kGrad ? call.Values().dtype : call.result_type;
  const auto crop = crops == DType::kFloat64 ? CropIn<double> : CropIn<float>;
  return ConvertTo(result_type, crop(call, passes, boxes, values, dims));
}

}  // namespace tf_dynpool
