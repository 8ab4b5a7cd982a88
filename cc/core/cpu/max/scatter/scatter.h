// The paths that add a value to the winner of each window.
#pragma once

#include "cc/core/cpu/max/windows.h"

namespace tf_dynpool {

struct ScatterByScans : MaxPoolPlan {
  static constexpr Path kPath = Path::kScatterByScans;

  void Carve(const TileSize& size, Carver& carver);

  // Planes with a column for each window: the best rank in each row, and what that row has won.
  Buffer row_ranks = {}, row_sums = {};
  // Lines, for reverse_scans.h.
  Buffer ranks = {}, sums = {}, suffixes = {}, prefixes = {};
};

// The same, with the passes of flat_winners.h along rows.
struct ScatterInFlatRows : ScatterByScans {
  static constexpr Path kPath = Path::kScatterInFlatRows;

  void Carve(const TileSize& size, Carver& carver);

  int64_t row_bytes = 0;
  // A row after one of zeros, and a row for each power of two below the window.
  Buffer flat_sums = {}, flat_ranks = {};
};

struct ScatterByRows : MaxPoolPlan {
  static constexpr Path kPath = Path::kScatterByRows;
  static constexpr int64_t kLongestWindow = 1 << 13;

  int64_t CarriedRows() const { return std::max<int64_t>(rows.axis.ksize - rows.axis.stride, 0); }
  void Carve(const TileSize& size, Carver& carver);

  int64_t margin_bytes = 0, row_bytes = 0;
  // The rows of window_row.h, each with a margin at both ends.
  Buffer maxima = {}, keys = {}, choices = {}, offers = {};
  // Sums for the rows that the next row of windows starts with.
  Buffer carried = {};
  // The end of each finished row, which a whole pack would overrun.
  Buffer last_packs = {};
};

// Its tiles count windows.
struct ScatterByWindows : MaxPoolPlan {
  static constexpr Path kPath = Path::kScatterByWindows;
  static constexpr int kFewestChannels = 8;
  static_assert(kFewestChannels <= kChannelGroup);

  void Carve(const TileSize&, Carver&) {}
};

struct ScatterByTaps : MaxPoolPlan {
  static constexpr Path kPath = Path::kScatterByTaps;
  static constexpr int64_t kFewestChannels = 4, kFewestIfOverlapping = 8;
  static_assert(kFewestIfOverlapping <= kChannelGroup);

  void Carve(const TileSize& size, Carver& carver);
  bool MirrorsAsItLoads() const {
    return extreme == Extreme::kMinimum && input.dtype == DType::kFloat32;
  }

  // The sums of overlapping windows wait in a ring of kSmallWindow rows.
  int64_t pixel_bytes = 0;
  Buffer ring = {};
  // A result that goes past the cache is put in order first, so many windows at a time.
  int64_t staged_windows = 0;
  Buffer stage[kSmallWindow] = {};
};

}  // namespace tf_dynpool
