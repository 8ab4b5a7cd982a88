// Runs a call on a GPU. Nothing here needs CUDA's headers.
#pragma once

#include "cc/core/call/operations.h"

namespace tf_dynpool::cuda {

// The stream and the memory that a caller lends.
class Device {
 public:
  static constexpr int64_t kAlignment = 16;

  // Device memory that lasts until the stream has run the call.
  virtual Status Allocate(int64_t bytes, void** memory) = 0;

  template <typename T>
  Status Borrow(int64_t count, T** memory) {
    void* bytes = nullptr;
    const Status status = Allocate(count * sizeof(T), &bytes);
    *memory = static_cast<T*>(bytes);
    return status;
  }

  // A cudaStream_t.
  void* stream = nullptr;
  // More work than this takes a loop, or several launches.
  int64_t max_blocks = 1 << 24;
  // Borrows as a run would, and launches nothing.
  bool only_plans = false;

 protected:
  ~Device() = default;
};

// Hands out one buffer piece by piece, or without one, counts the bytes that it would need.
class Arena final : public Device {
 public:
  Arena() { only_plans = true; }
  Arena(void* memory, int64_t bytes) : memory_(static_cast<char*>(memory)), capacity_(bytes) {}

  Status Allocate(int64_t bytes, void** memory) override;
  int64_t used() const { return used_; }

 private:
  char* memory_ = nullptr;
  int64_t capacity_ = 0, used_ = 0;
};

// Enqueues the kernels that fill `result`, which has the shape from ResultShape(). The
// operands that StaysOnDevice() names are in device memory, and the others in host memory.
Status Run(const Call& call, const Operand& result, Device& device);

// The tensors of a compiled call, all in device memory.
struct Buffers {
  const void* operands[kMaxOperands];
  // The true extents of each operand in turn.
  const int64_t* extents;
  void* result;
  // The result's extents, and then 1 if the geometry is valid or 0 if not. They are written only
  // if the call is not known before the run.
  int32_t* result_extents;
};

// Whether the host can validate all of a compiled call.
bool IsKnownBeforeTheRun(const Call& call);

// The same for a call whose geometry is in device memory. `call` and `result` hold no data,
// only what was known when compiling, and that alone decides the launches and the scratch.
// Geometry that proves invalid fills the result with NaN, or zero in an integer type.
Status RunCompiled(const Call& call, const Operand& result, const Buffers& buffers, Device& device);

}  // namespace tf_dynpool::cuda
