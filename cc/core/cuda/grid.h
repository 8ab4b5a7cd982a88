// How work is dealt out to blocks and threads, in 64 bits.
#pragma once

#include "cc/core/cuda/launch.h"
#include "cc/core/range.h"

namespace tf_dynpool::cuda {

inline constexpr int kThreads = 256;

// A kernel takes one argument, and loops over its blocks' work in steps of the grid.
template <typename Job>
Status Launch(void (*kernel)(Job), int64_t blocks, const Device& device, const Job& job) {
  if (blocks == 0 || device.only_plans) return {};
  return LaunchBlocks(kernel, static_cast<unsigned>(Min(blocks, device.max_blocks)), kThreads,
                      device.stream, job);
}

inline int64_t BlocksFor(int64_t threads) { return CeilDiv(threads, kThreads); }

__device__ inline int64_t FirstItem() { return int64_t{blockIdx.x} * kThreads + threadIdx.x; }
__device__ inline int64_t ItemStep() { return int64_t{gridDim.x} * kThreads; }

// One dimension of an index. A GPU divides slowly, so indices of 31 bits are multiplied instead.
class Radix {
 public:
  Radix() = default;
  explicit Radix(int64_t size) : size_(Max<int64_t>(size, 1)) {
    if (size_ > kMaxExtent) return;
    while ((int64_t{1} << shift_) < size_) ++shift_;
    multiplier_ = static_cast<uint32_t>((((uint64_t{1} << shift_) - size_) << 32) / size_ + 1);
  }

  DYNPOOL_HD int64_t size() const { return size_; }

  __device__ int64_t Quotient(int64_t index) const {
    if ((index | size_) > kMaxExtent) return index / size_;
    const auto narrow = static_cast<uint32_t>(index);
    return (static_cast<uint32_t>(uint64_t{narrow} * multiplier_ >> 32) + narrow) >> shift_;
  }

  // Takes the position in this dimension off the end of `index`.
  __device__ int64_t Pop(int64_t& index) const {
    const int64_t whole = index;
    index = Quotient(whole);
    return whole - index * size_;
  }

 private:
  int64_t size_ = 1;
  uint32_t multiplier_ = 1;
  int shift_ = 0;
};

}  // namespace tf_dynpool::cuda
