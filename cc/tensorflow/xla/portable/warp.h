// The warps in plain HLO.
#pragma once

#include "cc/core/geometry/families.h"
#include "cc/tensorflow/xla/emitters.h"
#include "cc/tensorflow/xla/portable/hlo.h"

namespace tf_dynpool {

// The elements of the result's buffer, in their order.
Data EmitWarp(const LoweredCall& lowered, const CallGeometry<Index>& geometry);

}  // namespace tf_dynpool
