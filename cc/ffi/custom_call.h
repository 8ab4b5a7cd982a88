// The custom call that every op lowers to.
//
// Operands: the op's inputs less `xla_constants`, as buffers at their bounds, and
// then one s64 vector that lists the true extents of each in turn.
// Results: the op's output at its bound, and an s32 vector of its true extents, followed by 1 if
// the geometry is valid. The CPU raises instead, unless it has `defers_failure`. Attributes: `op`,
// its name; `options`, from PackOptions(); and `shape`, which is the output's static shape with -1
// on each bounded axis.
//
// On a GPU the host cannot read the operands. So the call has the attribute `known` too, from
// PackKnownParts(), and a u8 vector of scratch as a third result.
#pragma once

#include <cstring>
#include <vector>

#include "cc/core/call/operand.h"

namespace tf_dynpool {

inline constexpr char kCustomCallTarget[] = "tf_dynpool";

template <typename Visitor>
void ForEachScalar(Options& options, Visitor visit) {
  visit(options.channels_first);
  visit(options.spatial_rank);
  visit(options.padding);
  visit(options.method);
  visit(options.fill_mode);
  for (int64_t& order : options.orders) visit(order);
  options.ForEachFlag([&](const char*, bool& flag) { visit(flag); });
}

inline std::vector<int64_t> PackOptions(Options options) {
  std::vector<int64_t> packed;
  ForEachScalar(options, [&](auto field) { packed.push_back(static_cast<int64_t>(field)); });
  packed.insert(packed.end(), options.size_bound.begin(), options.size_bound.end());
  return packed;
}

template <typename Span>
Options UnpackOptions(Span packed) {
  Options options;
  const int64_t* next = packed.begin();
  ForEachScalar(options,
                [&](auto& field) { field = static_cast<std::decay_t<decltype(field)>>(*next++); });
  options.size_bound = Shape::Of(Span(next, packed.end() - next));
  return options;
}

// For each operand: its static shape, a mask of the values that are known, and their bits.
inline std::vector<int64_t> PackKnownParts(Operands operands) {
  std::vector<int64_t> packed;
  for (int i = 0; i < operands.count; ++i) {
    const Operand& operand = operands[i];
    packed.insert(packed.end(), operand.shape.begin(), operand.shape.end());
    const size_t mask = packed.size();
    packed.push_back(0);
    for (int entry = 0; entry < Operand::kMaxValues; ++entry) {
      if (!operand.integers[entry] && !operand.floats[entry]) continue;
      packed[mask] |= 1 << entry;
      packed.push_back(operand.integers[entry].value_or(0));
      if (operand.floats[entry])
        std::memcpy(&packed.back(), &*operand.floats[entry], sizeof(double));
    }
  }
  return packed;
}

// Reads the next operand of PackKnownParts().
inline Operand UnpackKnownParts(DType dtype, const Shape& capacity, const int64_t*& next) {
  Operand operand = Operand::At(dtype, capacity, capacity, nullptr);
  for (int axis = 0; axis < capacity.rank(); ++axis) operand.shape[axis] = *next++;
  const int64_t mask = *next++;
  for (int entry = 0; entry < Operand::kMaxValues; ++entry) {
    if ((mask >> entry & 1) == 0) continue;
    if (dtype == DType::kFloat64) {
      std::memcpy(&operand.floats[entry].emplace(), next++, sizeof(double));
    } else {
      operand.integers[entry] = *next++;
    }
  }
  return operand;
}

}  // namespace tf_dynpool
