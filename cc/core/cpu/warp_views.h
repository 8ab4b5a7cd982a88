// Plans a warp, and picks its path.
#pragma once

#include "cc/core/call/operations.h"
#include "cc/core/cpu/tiling/host.h"

namespace tf_dynpool {

Status RunWarp(const Call& call, const Operand& result, Host& host);

}  // namespace tf_dynpool
