// The custom call that every op lowers to.
//
// Operands: the op's inputs less `xla_constants`, as buffers at their bounds, and
// then one s64 vector that lists the true extents of each in turn.
// Results: the op's output at its bound, and an s32 vector of its true extents.
// Attributes: `op`, its name; `options`, from PackOptions(); and `shape`, which is
// the output's static shape with -1 on each bounded axis.
#pragma once

#include <vector>

#include "cc/core/options.h"

namespace tf_dynpool {

inline constexpr char kCustomCallTarget[] = "tf_dynpool";

template <typename Visitor>
void ForEachScalar(Options& options, Visitor visit) {
  visit(options.channels_first);
  visit(options.spatial_rank);
  visit(options.padding);
  visit(options.method);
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

}  // namespace tf_dynpool
