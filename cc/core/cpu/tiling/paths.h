// The ways in which the CPU computes a tile. docs/maintainers/cpu_kernels.md describes each.
#pragma once

#include <atomic>
#include <cstdint>

namespace tf_dynpool {

// clang-format off
#define DYNPOOL_PATHS(X) \
  X(MaxByAxis) X(MaxInOnePass) X(MaxOfFlatRows) X(MaxInFours) X(MaxByScans) X(Strips) \
  X(ScatterByScans) X(ScatterInFlatRows) X(ScatterByRows) X(ScatterByTaps) X(ScatterStaged) \
  X(ScatterByWindows) \
  X(SumByAxis) X(SumInOnePass) X(SumSideBySide) X(SumByScans) X(SumInIntegers) \
  X(LerpByAxis) X(LerpCorners) X(LerpSideBySide) X(LerpFlatRows) X(LerpInBands) \
  X(SumOfBoxes) X(AddBoxes) X(Mirror) X(Gather) X(Convert) X(Nearest) X(NearestByShuffles) \
  X(Transpose) \
  X(WarpByTaps) X(WarpByCells) X(WarpNearest) X(WarpTransposed) X(WarpReaches) X(WarpSlopes)
// clang-format on

#define DYNPOOL_ENUMERATOR(name) k##name,
#define DYNPOOL_STRING(name) #name,
enum class Path { DYNPOOL_PATHS(DYNPOOL_ENUMERATOR) };
inline constexpr const char* kPathNames[] = {DYNPOOL_PATHS(DYNPOOL_STRING)};

constexpr uint64_t BitOf(Path path) { return uint64_t{1} << static_cast<int>(path); }

// For tests and benchmarks.
inline std::atomic<uint64_t> paths_run = 0;

inline void NoteRun(Path path) {
  // A write on each call would pass the cache line from core to core.
  if (paths_run.load(std::memory_order_relaxed) & BitOf(path)) return;
  paths_run.fetch_or(BitOf(path), std::memory_order_relaxed);
}

// A kernel calls this on a case that its planner should have ruled out. The call then fails.
[[gnu::cold]] void Unplanned(const char* what);

}  // namespace tf_dynpool
