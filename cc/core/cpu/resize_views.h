// Turns any resize into resizes of whole images: of signals, volumes, boxes, and into margins.
#pragma once

#include "cc/core/call/operations.h"
#include "cc/core/cpu/volumes.h"

namespace tf_dynpool {

// All of `tensors` take the box of `example`. A gradient leaves its result alone beyond the box.
Status RunResize(const Call& call, const Flow<Operand>& tensors, int64_t example, Host& host);

}  // namespace tf_dynpool
