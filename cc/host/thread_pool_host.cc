#include "cc/host/thread_pool_host.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <memory>
#include <mutex>

#include "cc/host/host_memory.h"

namespace tf_dynpool {
namespace {

// The caller takes tasks too, and waits only for those that have begun. It may
// itself be a thread of the pool, and the others may all be doing the same, so
// waiting for a scheduled helper to start could deadlock.
class TaskQueue {
 public:
  TaskQueue(int64_t count, const Host::Task& run) : count_(count), run_(run) {}

  // A late helper finds no task, and never touches `run_`, which may be gone.
  void Drain(int worker) {
    for (int64_t task = next_++; task < count_; task = next_++) {
      run_(worker, task);
      if (++finished_ == count_) {
        const std::lock_guard lock(mutex_);
        all_finished_.notify_one();
      }
    }
  }

  void Wait() {
    // The last task is usually nearly done, and waking from sleep takes longer.
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
    while (finished_ < count_ && std::chrono::steady_clock::now() < deadline) {
    }
    std::unique_lock lock(mutex_);
    all_finished_.wait(lock, [&] { return finished_ == count_; });
  }

 private:
  const int64_t count_;
  const Host::Task& run_;
  std::atomic<int64_t> next_ = 0, finished_ = 0;
  std::mutex mutex_;
  std::condition_variable all_finished_;
};

}  // namespace

ThreadPoolHost::ThreadPoolHost(int num_threads, Schedule schedule, const Operand& result)
    : num_threads_(std::max(num_threads, 1)),
      schedule_(std::move(schedule)),
      bytes_in_use_(result.capacity.Product(0, result.capacity.rank()) * SizeOf(result.dtype)) {
  const int64_t written = result.shape.Product(0, result.shape.rank()) * SizeOf(result.dtype);
  if (written >= bytes_in_use_ / 2) PreferHugePages(result.data, bytes_in_use_);
}

void ThreadPoolHost::ParallelFor(int workers, int64_t count, const Task& run) {
  if (workers == 1) {
    for (int64_t task = 0; task < count; ++task) run(0, task);
    return;
  }
  const auto queue = std::make_shared<TaskQueue>(count, run);
  for (int worker = 1; worker < workers; ++worker) {
    schedule_([queue, worker] { queue->Drain(worker); });
  }
  queue->Drain(0);
  queue->Wait();
}

void* ThreadPoolHost::Allocate(int64_t bytes) {
  if (bytes >= kBytesWorthChecking && bytes > HostMemoryBytes() - bytes_in_use_) return nullptr;
  // aligned_alloc would take a lock even for a small table, which threads then wait for. So we
  // align by hand, and keep the distance in the byte before.
  char* const block = static_cast<char*>(std::malloc(bytes + kMaxVectorBytes));
  if (block == nullptr) return nullptr;
  const char distance = kMaxVectorBytes - reinterpret_cast<uintptr_t>(block) % kMaxVectorBytes;
  char* const memory = block + distance;
  memory[-1] = distance;
  bytes_in_use_ += bytes;
  PreferHugePages(memory, bytes);
  return memory;
}

void ThreadPoolHost::Free(void* memory, int64_t bytes) {
  char* const aligned = static_cast<char*>(memory);
  std::free(aligned - aligned[-1]);
  bytes_in_use_ -= bytes;
}

}  // namespace tf_dynpool
