// Buffers of exactly the size asked for, so that a sanitizer sees any overrun.
#pragma once

#include <vector>

#include "cc/core/cuda/run.h"
#include "tests/cuda/backend.h"

namespace tf_dynpool::testing {

class DeviceMemory final : public cuda::Device {
 public:
  ~DeviceMemory() {
    for (void* memory : owned_) backend::Free(memory);
  }

  Status Allocate(int64_t bytes, void** memory) override {
    *memory = New(bytes);
    lent_ += bytes;
    return {};
  }

  void* New(int64_t bytes, int64_t misalignment = 0) {
    owned_.push_back(backend::Allocate(bytes + misalignment));
    return static_cast<char*>(owned_.back()) + misalignment;
  }

  template <typename T>
  T* Upload(const std::vector<T>& values, int64_t misalignment = 0) {
    void* memory = New(values.size() * sizeof(T), misalignment);
    backend::Copy(memory, values.data(), values.size() * sizeof(T));
    return static_cast<T*>(memory);
  }

  int64_t lent() const { return lent_; }

 private:
  std::vector<void*> owned_;
  int64_t lent_ = 0;
};

}  // namespace tf_dynpool::testing
