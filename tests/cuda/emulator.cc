// Runs a grid on the host: one block at a time, one fiber per thread, and a yield at each barrier.
//
// Compile it without sanitizers, which would take a jump between stacks for an exception.
#include "tests/cuda/emulator.h"

#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tests/cuda/backend.h"

GridPosition threadIdx, blockIdx, gridDim;

namespace emulator {
namespace {

constexpr unsigned kMaxThreads = 1024;
constexpr size_t kStackBytes = 256 << 10;
constexpr int kFinished = -1;

// swapcontext() makes a system call, so it only starts a fiber.
using Context = void* [5];

struct Fiber {
  Context context;
  bool has_started;
  // The line of the barrier that it waits at, or kFinished.
  int waits_at;
};

Fiber fibers[kMaxThreads];
Context scheduler;
const std::function<void()>* running;
bool is_reversed, has_vote, had_vote;

[[gnu::noinline]] void Jump(Context& target) { __builtin_longjmp(target, 1); }

[[gnu::noinline]] void Yield(int waits_at) {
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

[[gnu::noinline]] void Resume(Fiber& fiber) {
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
    for (unsigned i = 0; i < threads; ++i) {
      threadIdx.x = is_reversed ? threads - 1 - i : i;
      Resume(fibers[threadIdx.x]);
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

namespace backend {

void* Allocate(int64_t bytes) {
  void* memory;
  if (posix_memalign(&memory, tf_dynpool::cuda::Device::kAlignment, bytes) != 0) std::abort();
  // Far out of range as an index, so that an entry that nothing wrote shows. Most of a huge
  // buffer stays untouched, and takes no memory.
  return std::memset(memory, 0x7f, std::min<int64_t>(bytes, 1 << 26));
}

void Free(void* memory) { std::free(memory); }

void Copy(void* target, const void* source, int64_t bytes) {
  if (bytes > 0) std::memcpy(target, source, bytes);
}

void SetReversed(bool is_reversed) { emulator::is_reversed = is_reversed; }

}  // namespace backend
