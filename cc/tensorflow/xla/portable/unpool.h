// A Family::kUnpool in plain HLO.
#pragma once

#include "cc/core/geometry/call_geometry.h"
#include "cc/tensorflow/xla/portable/resolver.h"

namespace tf_dynpool {

// It tells `resolver` whether the indices are in range. No buffer has 2^31 elements.
Data EmitUnpool(const LoweredCall& lowered, const CallGeometry<Index>& geometry,
                HloResolver& resolver);

}  // namespace tf_dynpool
