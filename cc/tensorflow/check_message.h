// The message of a failed check on sizes, under XLA and outside it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tf_dynpool {

// `message` with the next of `values` in place of each "{}".
template <typename Values>
std::string FillIn(std::string message, const Values& values) {
  for (const auto value : values) {
    const size_t place = message.find("{}");
    if (place != message.npos) message.replace(place, 2, std::to_string(value));
  }
  return message;
}

// `failure` has the number of one of `messages`, counted from 1, and then its values.
inline std::string MessageOf(const std::vector<std::string>& messages,
                             const std::vector<int64_t>& failure) {
  if (failure.empty() || failure[0] < 1 || failure[0] > static_cast<int64_t>(messages.size())) {
    return "A check has failed that has no message.";
  }
  return FillIn(messages[failure[0] - 1], std::vector(failure.begin() + 1, failure.end()));
}

}  // namespace tf_dynpool
