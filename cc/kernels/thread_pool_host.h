// Lends the core the threads of TensorFlow's pool, or XLA's.
#pragma once

#include <functional>
#include <utility>

#include "cc/core/host.h"

namespace tf_dynpool {

class ThreadPoolHost final : public Host {
 public:
  using Schedule = std::function<void(std::function<void()>)>;

  ThreadPoolHost(int num_threads, Schedule schedule)
      : num_threads_(std::max(num_threads, 1)), schedule_(std::move(schedule)) {}

  int NumThreads() const override { return num_threads_; }
  void ParallelFor(int workers, int64_t count, Tasks& tasks) override;
  void* Allocate(int64_t bytes) override;
  void Free(void* memory) override;

 private:
  int num_threads_;
  Schedule schedule_;
};

}  // namespace tf_dynpool
