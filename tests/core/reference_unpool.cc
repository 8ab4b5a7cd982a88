#include <map>

#include "tests/core/reference.h"

namespace tf_dynpool::testing {
namespace {

std::vector<int64_t> ExtentsIn(const Shape& shape) { return {shape.begin(), shape.end()}; }

Wide SizeFrom(const std::vector<int64_t>& shape, size_t first, int64_t least = 0) {
  Wide size = 1;
  for (size_t axis = first; axis < shape.size() && size >> 60 == 0; ++axis) {
    size *= std::max(shape[axis], least);
  }
  return size;
}

// As integers do, if they overflow.
Number Wrapped(Wide sum, DType dtype) {
  const auto [lowest, highest] = ExtremesOf(dtype);
  const Wide low = static_cast<Wide>(lowest), period = static_cast<Wide>(highest) - low + 1;
  return static_cast<Number>(((sum - low) % period + period) % period + low);
}

Expected SumOf(const std::vector<Number>& terms, DType dtype) {
  Expected sum;
  Wide whole = 0;
  for (const Number term : terms) {
    sum.value += term;
    if (IsInteger(dtype)) whole += static_cast<Wide>(term);
    if (std::isfinite(term))
      sum.error += (terms.size() - 1) * Epsilon(RealOf(dtype)) * std::abs(term);
  }
  return IsInteger(dtype) ? Expected{Wrapped(whole, dtype)} : sum;
}

}  // namespace

std::optional<ReferenceGeometry> UnpoolGeometryOf(const Call& call) {
  for (int i = 0; i < call.operands.count; ++i) {
    const Shape& shape = call.operands[i].shape;
    if (shape.rank() > 16 || SizeFrom(ExtentsIn(shape), 0, 1) > Wide{1} << 52) return {};
  }
  const std::vector<int64_t> pooled = ExtentsIn(call.operands[0].shape),
                             unpooled = ExtentsIn(call.operands[call.operands.count - 1].shape);
  if (pooled.empty() || pooled != ExtentsIn(call[Input::kArgmax].shape) ||
      pooled.size() != unpooled.size() || pooled[0] != unpooled[0]) {
    return {};
  }
  return ReferenceGeometry{pooled, unpooled, {}, 1, 1};
}

std::optional<std::vector<Expected>> UnpoolResultOf(
    const Call& call, const ReferenceGeometry& geometry,
    const std::vector<std::vector<Number>>& values) {
  const bool is_grad = call.operation.role == Role::kGrad;
  const std::vector<Number>&indices = values[is_grad ? 0 : 1], &moved = values[is_grad ? 1 : 0];
  const size_t first = !call.options.include_batch_in_index;
  const auto count = static_cast<int64_t>(SizeFrom(geometry.input, first)),
             limit = static_cast<int64_t>(SizeFrom(geometry.output, first));
  // The places in `indices` that name each position.
  std::map<int64_t, std::vector<size_t>> sources;
  for (size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] < -1 || indices[i] >= limit) return {};
    if (indices[i] < 0) continue;
    std::vector<size_t>& places = sources[i / count * limit + static_cast<int64_t>(indices[i])];
    if (!call.options.accumulate) places.clear();
    places.push_back(i);
  }
  std::vector<Expected> result(SizeFrom(is_grad ? geometry.input : geometry.output, 0));
  for (const auto& [position, places] : sources) {
    std::vector<Number> terms;
    for (const size_t place : places) {
      if (is_grad) result[place].value = moved[position];
      if (!is_grad) terms.push_back(moved[place]);
    }
    if (!is_grad) result[position] = SumOf(terms, call.result_type);
  }
  return result;
}

}  // namespace tf_dynpool::testing
