// Moves values to the positions that an argmax names, or takes them back from there.
#pragma once

#include "cc/core/call/operations.h"
#include "cc/core/cpu/tiling/host.h"

namespace tf_dynpool {

// For a Family::kUnpool. It checks each index as it reads it.
Status RunUnpool(const Call& call, const Operand& result, Host& host);

}  // namespace tf_dynpool
