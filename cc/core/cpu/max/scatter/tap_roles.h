// What each tap of a small window does in scatter_by_taps.simd.cc.
#pragma once

#include "cc/core/cpu/max/windows.h"
#include "cc/core/cpu/simd/vec.h"

namespace tf_dynpool::DYNPOOL_ISA {

// Sets of taps along one axis, or of a whole window in row-major order, with a bit for each.
struct TapRoles {
  // For a window that lies within the input and the tile.
  static constexpr TapRoles OfWhole(int64_t ksize, int64_t stride) {
    const int all = Taps({0, ksize});
    return {all, all, Taps({ksize - stride, ksize}), all & Taps({0, stride})};
  }

  // `output` may lie beyond the axis, and then has no taps inside.
  static TapRoles Of(const PoolAxis& axis, int64_t output, Range tile) {
    const int64_t start = axis.StartOf(output);
    TapRoles roles = OfWhole(axis.ksize, axis.stride);
    roles.inside &= output >= 0 && output < axis.output ? Taps({-start, axis.input - start}) : 0;
    roles.in_tile &= Taps({tile.begin - start, tile.end - start});
    return roles;
  }

  static constexpr TapRoles Crossed(TapRoles down, TapRoles along) {
    const auto cross = [](int rows, int cols) {
      int taps = 0;
      for (int y = 0; y < kSmallWindow; ++y) taps |= (rows >> y & 1) * cols << y * kSmallWindow;
      return taps;
    };
    return {cross(down.inside, along.inside), cross(down.in_tile, along.in_tile),
            cross(down.untouched, along.untouched), cross(down.finished, along.finished)};
  }

  static constexpr int Taps(Range taps) {
    const auto before = [](int64_t tap) {
      return (1 << std::clamp<int64_t>(tap, 0, kSmallWindow)) - 1;
    };
    return before(taps.end) & ~before(taps.begin);
  }

  bool operator==(const TapRoles& other) const {
    return inside == other.inside && in_tile == other.in_tile && untouched == other.untouched &&
           finished == other.finished;
  }

  // Those within the input, and those within the tile.
  int inside, in_tile;
  // Those that no earlier window covers, and those that no later one does.
  int untouched, finished;
};

// Calls `body(tap, y, x)` for each of a window's `taps`.
template <typename Body>
DYNPOOL_INLINE void ForEachTap(int taps, Body body) {
#pragma GCC unroll 9
  for (int tap = 0; tap < kSmallWindow * kSmallWindow; ++tap) {
    if (taps >> tap & 1) body(tap, tap / kSmallWindow, tap % kSmallWindow);
  }
}

}  // namespace tf_dynpool::DYNPOOL_ISA
