// The custom call that every op lowers to.
//
// Operands: the op's inputs less `xla_constants`, as buffers at their bounds, and
// then one s64 vector that lists the true extents of each in turn.
// Results: the op's output at its bound, and an s32 vector of its true extents.
// Attributes: the op's name, the fields of Options, and `shape`, which is the
// output's static shape with -1 on each bounded axis.
#pragma once

namespace tf_dynpool {

inline constexpr char kCustomCallTarget[] = "tf_dynpool";

}  // namespace tf_dynpool
