// Runs a grid of threads on the host.
#pragma once

#include <cstdint>
#include <functional>

struct GridPosition {
  unsigned x;
};
extern GridPosition threadIdx, blockIdx, gridDim;

namespace emulator {

// The order of threads and blocks.
inline bool is_reversed = false;

// Waits for the whole block, and tells whether any thread voted.
bool Barrier(int line, bool vote);
// Gives the `value` of that lane of the warp, or beyond the last, this thread's own.
uint32_t Shuffle(uint32_t value, unsigned lane);
void RunGrid(unsigned blocks, unsigned threads, const std::function<void()>& kernel);
// Each program that uses the emulator defines these two, the second around RunGrid().
void ReadBack(void* host, const void* device, int64_t bytes, void* stream);
void Launch(void* stream, unsigned blocks, unsigned threads, const std::function<void()>& kernel);

}  // namespace emulator
