// The decisions that make up a test case: a fuzzer's bytes while they last, then seeded numbers.
#pragma once

#include <cstdint>
#include <limits>
#include <random>
#include <string_view>

namespace tf_dynpool::testing {

class Choices {
 public:
  explicit Choices(uint64_t seed, std::string_view script = {}) : random_(seed), script_(script) {}

  int64_t Between(int64_t low, int64_t high) {
    uint64_t number = 0;
    for (uint64_t rest = high - low; rest > 0; rest >>= 8) number = number << 8 | NextByte();
    return low + number % (high - low + 1);
  }

  bool Chance(int one_in) { return Between(1, one_in) == one_in; }

  // A number at which a product, a sum or a narrow integer is apt to overflow.
  int64_t Extreme() {
    constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
    const int powers[] = {16, 26, 31, 31, 32, 52, 62, static_cast<int>(Between(1, 62))};
    if (Chance(6)) return kMost - Between(0, 2);
    if (Chance(8)) return Chance(3) ? -kMost - 1 : Between(-2, 0);
    const int64_t power = int64_t{1} << powers[Between(0, 7)];
    return power + Between(-2, 1);
  }

 private:
  uint8_t NextByte() {
    if (script_.empty()) return static_cast<uint8_t>(random_());
    const uint8_t byte = script_.front();
    script_.remove_prefix(1);
    return byte;
  }

  std::mt19937_64 random_;
  std::string_view script_;
};

}  // namespace tf_dynpool::testing
