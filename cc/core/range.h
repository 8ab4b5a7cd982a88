// Half-open intervals of positions along an axis.
#pragma once

#include <algorithm>
#include <cstdint>

namespace tf_dynpool {

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

// The smallest range that holds both. `a` is not empty.
inline Range Hull(Range a, Range b) {
  return b.size() == 0 ? a : Range{std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

// For a dividend that is not negative.
inline int64_t CeilDiv(int64_t dividend, int64_t divisor) {
  return dividend / divisor + (dividend % divisor != 0);
}

inline int64_t RoundUp(int64_t value, int64_t multiple) {
  return CeilDiv(value, multiple) * multiple;
}

}  // namespace tf_dynpool
