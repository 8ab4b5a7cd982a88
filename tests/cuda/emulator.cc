// One block at a time, one fiber per thread, and a yield at each barrier.
//
// Compile it without sanitizers, which would take a jump between stacks for an exception.
#include "tests/cuda/emulator.h"

#include <ucontext.h>

#include <cstdio>
#include <cstdlib>

GridPosition threadIdx, blockIdx, gridDim;

namespace emulator {
namespace {

constexpr unsigned kMaxThreads = 1024;
constexpr size_t kStackBytes = 256 << 10;
constexpr int kFinished = -1, kShuffling = -2;

// swapcontext() makes a system call, so it only starts a fiber.
using Context = void* [5];

struct Fiber {
  Context context;
  bool has_started;
  // The line of the barrier that it waits at, kShuffling or kFinished.
  int waits_at;
  uint32_t offered;
};

Fiber fibers[kMaxThreads];
Context scheduler;
const std::function<void()>* running;
bool has_vote, had_vote;

// Callers of these must not count on the registers that they seem to leave alone.
[[gnu::noipa]] void Jump(Context& target) { __builtin_longjmp(target, 1); }

[[gnu::noipa]] void Yield(int waits_at) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.waits_at = waits_at;
  if (__builtin_setjmp(fiber.context) == 0) Jump(scheduler);
}

void Serve() {
  while (true) {
    (*running)();
    Yield(kFinished);
  }
}

void Start() {
  static ucontext_t start;
  getcontext(&start);
  start.uc_stack = {std::malloc(kStackBytes), 0, kStackBytes};
  makecontext(&start, Serve, 0);
  setcontext(&start);
}

[[gnu::noipa]] void Resume(Fiber& fiber) {
  if (__builtin_setjmp(scheduler) != 0) return;
  if (fiber.has_started) Jump(fiber.context);
  fiber.has_started = true;
  Start();
}

[[noreturn]] void Fail(const char* problem) {
  std::fprintf(stderr, "The emulator found %s.\n", problem);
  std::abort();
}

void RunBlock(unsigned threads) {
  do {
    had_vote = has_vote;
    has_vote = false;
    for (bool is_first = true, goes_on = true; goes_on; is_first = false) {
      goes_on = false;
      for (unsigned i = 0; i < threads; ++i) {
        Fiber& fiber = fibers[threadIdx.x = is_reversed ? threads - 1 - i : i];
        if (is_first || fiber.waits_at == kShuffling) Resume(fiber);
        goes_on |= fiber.waits_at == kShuffling;
      }
    }
    for (unsigned i = 1; i < threads; ++i) {
      if (fibers[i].waits_at != fibers[0].waits_at) Fail("a barrier that only some threads reach");
    }
  } while (fibers[0].waits_at != kFinished);
}

}  // namespace

bool Barrier(int line, bool vote) {
  has_vote |= vote;
  Yield(line);
  return had_vote;
}

uint32_t Shuffle(uint32_t value, unsigned lane) {
  fibers[threadIdx.x].offered = value;
  Yield(kShuffling);
  if (lane < 32) value = fibers[threadIdx.x / 32 * 32 + lane].offered;
  Yield(kShuffling);
  return value;
}

void RunGrid(unsigned blocks, unsigned threads, const std::function<void()>& kernel) {
  if (blocks == 0 || blocks >> 31 != 0 || threads == 0 || threads > kMaxThreads) {
    Fail("a grid that CUDA refuses");
  }
  running = &kernel;
  gridDim.x = blocks;
  for (unsigned i = 0; i < blocks; ++i) {
    blockIdx.x = is_reversed ? blocks - 1 - i : i;
    RunBlock(threads);
  }
}

}  // namespace emulator
