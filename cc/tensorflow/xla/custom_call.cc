#include "cc/ffi/custom_call.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cc/tensorflow/xla/emitters.h"
#include "xla/shape_util.h"

namespace tf_dynpool {
namespace {

template <typename Integers>
std::string MlirArray(const Integers& values) {
  return absl::StrCat("array<i64: ", absl::StrJoin(values.begin(), values.end(), ", "), ">");
}

}  // namespace

Padded EmitCustomCall(const LoweredCall& lowered, std::optional<int64_t> gpu_scratch) {
  const Call& call = lowered.call;
  xla::XlaBuilder* builder = lowered.operands[0].buffer.builder();
  std::vector<xla::XlaOp> buffers, extents;
  for (const Padded& operand : lowered.operands) {
    buffers.push_back(operand.buffer);
    for (xla::XlaOp extent : operand.extents) extents.push_back(xla::Reshape(extent, {1}));
  }
  buffers.push_back(xla::ConcatInDim(builder, extents, 0));
  std::vector<xla::Shape> row_major;
  for (xla::XlaOp buffer : buffers) {
    const xla::Shape shape = builder->GetShape(buffer).value_or(lowered.buffer);
    row_major.push_back(xla::ShapeUtil::MakeShape(shape.element_type(), shape.dimensions()));
  }

  std::string attributes =
      absl::StrCat("op = \"", call.operation.name, "\", shape = ", MlirArray(lowered.shape),
                   ", options = ", MlirArray(PackOptions(call.options)));
  std::vector<xla::Shape> outputs = {
      lowered.buffer, xla::ShapeUtil::MakeShape(xla::S32, {lowered.shape.rank() + 1})};
  if (gpu_scratch) {
    absl::StrAppend(&attributes, ", known = ", MlirArray(PackKnownParts(call.operands)));
    outputs.push_back(xla::ShapeUtil::MakeShape(xla::U8, {*gpu_scratch}));
  }
  // XLA drops a call whose result is unused or empty, and its checks with it. A GPU cannot raise.
  const bool must_run =
      !gpu_scratch && !lowered.is_validity_read &&
      (call.options.size_bound.rank() > 0 || xla::ShapeUtil::IsZeroElementArray(lowered.buffer));
  const xla::XlaOp results = xla::CustomCallWithLayout(
      builder, kCustomCallTarget, buffers, xla::ShapeUtil::MakeTupleShape(outputs), row_major,
      "{" + attributes + "}", must_run, {}, nullptr, xla::SCHEDULE_NONE,
      xla::API_VERSION_TYPED_FFI);

  Padded result = {xla::GetTupleElement(results, 0), {}};
  const xla::XlaOp shape = xla::ConvertElementType(xla::GetTupleElement(results, 1), xla::S64);
  const auto entry = [&](int i) {
    return xla::Reshape(xla::SliceInDim(shape, i, i + 1, 1, 0), {});
  };
  for (int axis = 0; axis < lowered.shape.rank(); ++axis) result.extents.push_back(entry(axis));
  result.is_valid = xla::ConvertElementType(entry(lowered.shape.rank()), xla::PRED);
  return result;
}

}  // namespace tf_dynpool
