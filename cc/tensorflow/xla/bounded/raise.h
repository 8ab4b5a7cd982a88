// Raises the first failed check of a compiled function, once that has run.
#pragma once

#include <string_view>
#include <vector>

#include "cc/ffi/bridge.h"

namespace tf_dynpool {

// The custom call takes the `failure` of BoundedRaise, which starts with 0 if nothing has failed.
// Its attribute `messages` has each as a word in Base64.
inline constexpr char kRaiseTarget[] = "tf_dynpool_raise";

ffi::Error ErrorOf(std::string_view messages, const std::vector<int64_t>& failure);

}  // namespace tf_dynpool
