#include "tests/cuda/verdict.h"

#include <cmath>
#include <cstdlib>

#include "cc/core/cuda/run.h"
#include "tests/core/reference.h"
#include "tests/core/test_host.h"

namespace tf_dynpool::testing {
namespace {

// Runs on dense copies, so that the oracle does not depend on padding. False for an invalid call.
bool RunOnCpu(Case dense, bool on_magnitudes, HostTensor* result) {
  for (int i = 0; i < static_cast<int>(dense.operands.size()); ++i) {
    const HostTensor padded = dense.operands[i];
    if (!Fits(padded.shape, padded.capacity)) return false;
    HostTensor& tensor = dense.operands[i] = {padded.dtype, padded.shape, padded.shape};
    const bool is_magnitude =
        on_magnitudes && i == dense.operation->IndexOf(dense.operation->Moved());
    const DType real = RealOf(tensor.dtype);
    if (on_magnitudes && i < dense.operation->data.size()) {
      tensor = {real, padded.shape, padded.shape};
      dense.result_type = RealOf(dense.result_type);
    }
    for (int64_t index = 0; index < tensor.Count(); ++index) {
      const Number value = padded.Get(padded.OffsetOf(index));
      tensor.Set(index, !is_magnitude ? value : std::isfinite(value) ? std::abs(value) : 0);
    }
  }
  // CUDA computes in floats, so it must do better than the flag promises.
  dense.options.fixed_point = false;
  const std::vector<Operand> operands = dense.InMemory();
  const Call call = dense.CallOn(operands);
  Shape shape;
  if (!ResultShape(call, &shape).ok() || !shape.IsCompatibleWith(dense.known_result.shape) ||
      !Fits(shape, dense.known_result.capacity)) {
    return false;
  }
  *result = {dense.result_type, shape, shape};
  TestHost host;
  const Status status = Run(call, result->AsOperand(), host);
  // Only the kernels of an unpooling check anything.
  if (!status.ok() && call.operation.family != Family::kUnpool) std::abort();
  return status.ok();
}

// Whether no sum is taken in another order than on the CPU.
bool IsExact(const Case& tested) {
  const Operation& operation = *tested.operation;
  if (operation.family == Family::kWarp) return operation.role == Role::kForward;
  if (operation.family == Family::kUnpool) return operation.role == Role::kGrad;
  if (operation.role == Role::kGrad) return false;
  if (operation.family != Family::kResize) return operation.engine == Engine::kWindowMax;
  return (tested.options.IsPlainBilinear() && tested.options.spatial_rank < 3) ||
         tested.options.method == Method::kNearest;
}

// The error that rounding may leave in each element's sum, before it is stored.
std::vector<Number> SumErrors(const Case& tested, const HostTensor& expected) {
  std::vector<Number> errors(expected.Count());
  if (IsExact(tested)) return errors;
  if (tested.operation->family >= Family::kWarp) {
    std::vector<std::vector<Number>> values;
    for (const HostTensor& tensor : tested.operands) values.push_back(tensor.Numbers());
    const std::vector<Operand> operands = tested.InMemory();
    const Call call = tested.CallOn(operands);
    const std::vector<Expected> sums = tested.operation->family == Family::kWarp
                                           ? WarpResultOf(call, *WarpGeometryOf(call), values)
                                           : *UnpoolResultOf(call, *UnpoolGeometryOf(call), values);
    for (size_t i = 0; i < errors.size(); ++i)
      errors[i] = std::isinf(sums[i].error) ? 0 : sums[i].error;
    return errors;
  }
  HostTensor magnitudes;
  RunOnCpu(tested, /*on_magnitudes=*/true, &magnitudes);
  const bool is_grad = tested.operation->role == Role::kGrad;
  const HostTensor& values = tested.operands[tested.operation->IndexOf(tested.operation->Moved())];
  // A filter's weights have either sign, and an absolute error, so any value may count.
  Number floor = 0;
  if (tested.operation->family == Family::kResize || tested.operation->family == Family::kCrop) {
    for (int64_t i = 0; i < expected.Count(); ++i)
      floor = std::max(floor, std::abs(magnitudes.Get(i)));
    for (int64_t i = 0; i < values.Count(); ++i) {
      const Number value = values.Get(values.OffsetOf(i));
      if (std::isfinite(value)) floor = std::max(floor, std::abs(value));
    }
  }
  const Number epsilon = Epsilon(RealOf(is_grad ? values.dtype : expected.dtype));
  for (int64_t i = 0; i < expected.Count(); ++i) {
    errors[i] = 8 * epsilon * std::max(floor, std::abs(magnitudes.Get(i)));
  }
  return errors;
}

bool Agrees(Number actual, Number expected, Number sum_error, DType dtype) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return true;
  if (sum_error == 0) return false;
  if (dtype == DType::kFloat16 && sum_error > 32) {
    // Huge terms that cancel may leave one sum beyond the type's range, and not the other.
    for (Number* sum : {&actual, &expected}) *sum = std::clamp<Number>(*sum, -65520, 65520);
  }
  // Two sums that differ at all may be stored as neighbours.
  const Number step = IsInteger(dtype) ? 1 : dtype == DType::kFloat16 ? 0x1p-24 : 0;
  return std::isfinite(expected) &&
         std::abs(actual - expected) <= sum_error + step + Epsilon(dtype) * std::abs(expected);
}

}  // namespace

std::string Judge(const Case& tested, const void* buffer, const int32_t* extents) {
  const Operand& known = tested.known_result;
  HostTensor actual(known.dtype, known.shape, known.capacity), expected;
  std::copy_n(static_cast<const char*>(buffer), actual.bytes.size(), actual.bytes.begin());
  for (int axis = 0; axis < known.shape.rank(); ++axis) {
    if (known.shape[axis] == kUnknown) actual.shape[axis] = extents[axis];
  }
  if (!actual.shape.IsFullyKnown() || !Fits(actual.shape, actual.capacity)) {
    return tested.Complain("The shape is ", actual.shape);
  }
  const bool is_valid = RunOnCpu(tested, /*on_magnitudes=*/false, &expected);
  if (tested.is_compiled && !cuda::IsKnownBeforeTheRun(tested.CallOn(tested.known)) &&
      extents[known.shape.rank()] != is_valid) {
    return tested.Complain("The flag of valid geometry is ", extents[known.shape.rank()]);
  }
  if (!is_valid) {
    for (int64_t i = 0; i < actual.Size(); ++i) {
      if (IsInteger(actual.dtype) ? actual.Get(i) != 0 : !std::isnan(actual.Get(i))) {
        return tested.Complain("The call is invalid, but element ", i, " does not show it");
      }
    }
    return {};
  }
  if (!actual.shape.IsCompatibleWith(expected.shape)) {
    return tested.Complain("The shape is ", actual.shape, ", not ", expected.shape);
  }
  const std::vector<Number> errors = SumErrors(tested, expected);
  for (int64_t i = 0; i < expected.Count(); ++i) {
    const Number value = actual.Get(actual.OffsetOf(i));
    if (!Agrees(value, expected.Get(i), errors[i], actual.dtype)) {
      return tested.Complain("Element ", i, " is ", static_cast<double>(value), ", not ",
                             static_cast<double>(expected.Get(i)), ": off by ",
                             static_cast<double>(value - expected.Get(i)));
    }
  }
  return {};
}

}  // namespace tf_dynpool::testing
