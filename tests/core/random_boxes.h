// Seeded random boxes, for random_case.cc.
#pragma once

#include "tests/core/choices.h"
#include "tests/core/host_tensor.h"

namespace tf_dynpool::testing {

// From 0 to 1, with all the digits that a float has, so that no sample ties with a border.
inline float Fraction(Choices& choices) { return choices.Between(0, (1 << 24) - 1) * 0x1p-24f; }

struct Edges {
  float lo, hi;
};

// Within an axis of a resize.
inline Edges DrawPartOf(int64_t extent, Choices& choices) {
  if (choices.Chance(6)) return {0, static_cast<float>(extent)};
  if (choices.Chance(3)) {
    const int64_t lo = choices.Between(0, std::max<int64_t>(extent - 1, 0));
    return {static_cast<float>(lo),
            static_cast<float>(choices.Between(lo + 1, std::max(extent, lo + 1)))};
  }
  const float lo = Fraction(choices) * extent;
  if (choices.Chance(6)) return {lo, std::nextafter(lo + 1e-20f, INFINITY)};
  return {lo, lo + Fraction(choices) * (extent - lo)};
}

// Of a crop, on an axis that runs from 0 to `whole` and is cut into `bins`. It may be reversed,
// empty, outside the image, or huge.
inline Edges DrawCrop(float whole, int64_t bins, bool may_be_huge, Choices& choices) {
  if (choices.Chance(8)) return choices.Chance(3) ? Edges{whole, 0} : Edges{0, whole};
  if (choices.Chance(8) && whole > 1) {
    // Samples that lie exactly on pixels and borders.
    const float lo = choices.Between(-8, 2 * static_cast<int64_t>(whole)) * 0.5f;
    return {lo, lo + bins * (1 << choices.Between(0, 1))};
  }
  const auto draw = [&] {
    const float fraction = Fraction(choices);
    return choices.Chance(4) ? (3 * fraction - 1) * (whole + 1) : fraction * whole;
  };
  const float a = draw(), b = choices.Chance(12) ? a : draw();
  Edges edges = choices.Chance(6) ? Edges{a, b} : Edges{std::min(a, b), std::max(a, b)};
  if (may_be_huge && choices.Chance(3)) edges.hi = 3.7e29f;
  if (may_be_huge && choices.Chance(3)) edges.lo = -1e30f;
  return edges;
}

// Fills a row of a table of [y1, x1, y2, x2].
inline void SetSide(HostTensor& table, int64_t row, int side, Edges edges) {
  table.Set(table.OffsetOf(4 * row + side), edges.lo);
  table.Set(table.OffsetOf(4 * row + 2 + side), edges.hi);
}

}  // namespace tf_dynpool::testing
