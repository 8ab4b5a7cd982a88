// Follows a chain of winners from each output back to its input.
#include "cc/core/cuda/elements.h"
#include "cc/core/cuda/grid.h"
#include "cc/core/cuda/kernels.h"

namespace tf_dynpool::cuda {
namespace {

// A place in a tensor.
struct Place {
  __device__ int64_t OffsetIn(const Shape& capacity) const {
    int64_t offset = 0;
    for (int axis = 0; axis < kMaxPoolRank; ++axis) {
      if (axis < capacity.rank()) offset = offset * capacity[axis] + positions[axis];
    }
    return offset;
  }

  // A run-time index would move the array out of registers.
  __device__ void Set(int wanted, int64_t position) {
    for (int axis = 0; axis < kMaxPoolRank; ++axis) {
      if (axis == wanted) positions[axis] = position;
    }
  }

  int64_t positions[kMaxPoolRank];
};

struct Trail {
  Trail(const WinnerChain& winners, const Shape& result)
      : chain(winners), count(result.Product(0, result.rank())) {
    for (int axis = 0; axis < result.rank(); ++axis) extents[axis] = Radix(result[axis]);
  }

  // False for a window that holds only padding.
  __device__ bool Follow(int64_t output, Place* place) const {
    for (int axis = kMaxPoolRank - 1; axis > 0; --axis) {
      place->positions[axis] = extents[axis].Pop(output);
    }
    place->positions[0] = output;
#pragma unroll
    for (int pass = WinnerChain::kCapacity - 1; pass >= 0; --pass) {
      if (pass >= chain.count) continue;
      const Winners& winners = chain.passes[pass];
      const uint32_t code = winners.codes[place->OffsetIn(winners.capacity)];
      if (code == WinnerCode::kNone) return false;
      place->Set(winners.row_axis, code >> winners.code.col_bits);
      place->Set(winners.col_axis, winners.code.OfCol(code));
    }
    return true;
  }

  WinnerChain chain;
  int64_t count;
  Radix extents[kMaxPoolRank];
};

struct GatherJob {
  Trail trail;
  Tensor values;
  void* result;
};

template <typename Bits>
__global__ void Gather(const GatherJob job) {
  const auto* values = static_cast<const Bits*>(job.values.data);
  for (int64_t output = FirstItem(); output < job.trail.count; output += ItemStep()) {
    Place place;
    static_cast<Bits*>(job.result)[output] =
        job.trail.Follow(output, &place) ? values[place.OffsetIn(job.values.capacity)] : 0;
  }
}

struct IndexJob {
  Trail trail;
  GeometrySource geometry;
  bool includes_batch;
  void* result;
};

template <typename Index>
__global__ void WriteIndices(const __grid_constant__ IndexJob job) {
  // An axis beyond the rank has one position.
  const int rank = job.trail.chain.passes[0].capacity.rank();
  int64_t extents[kMaxPoolRank];
  for (int axis = 1; axis < kMaxPoolRank; ++axis)
    extents[axis] = axis < rank ? job.geometry.get().axes[axis].input : 1;
  for (int64_t output = FirstItem(); output < job.trail.count; output += ItemStep()) {
    Place place;
    int64_t index = -1;
    if (job.trail.Follow(output, &place)) {
      index = job.includes_batch ? place.positions[0] : 0;
      for (int axis = 1; axis < kMaxPoolRank; ++axis)
        index = index * extents[axis] + place.positions[axis];
    }
    static_cast<Index*>(job.result)[output] = static_cast<Index>(index);
  }
}

}  // namespace

Status GatherFromWinners(const WinnerChain& chain, const Tensor& values, const Tensor& result,
                         const Device& device) {
  const GatherJob job = {{chain, result.capacity}, values, result.data};
  const int64_t size = SizeOf(values.dtype);
  const auto kernel = size == 1   ? Gather<uint8_t>
                      : size == 2 ? Gather<uint16_t>
                      : size == 4 ? Gather<uint32_t>
                                  : Gather<uint64_t>;
  return Launch(kernel, BlocksFor(job.trail.count), device, job);
}

Status IndexWinners(const WinnerChain& chain, const GeometrySource& geometry, bool includes_batch,
                    const Tensor& result, const Device& device) {
  const IndexJob job = {{chain, result.capacity}, geometry, includes_batch, result.data};
  return Launch(result.dtype == DType::kInt32 ? WriteIndices<int32_t> : WriteIndices<int64_t>,
                BlocksFor(job.trail.count), device, job);
}

}  // namespace tf_dynpool::cuda
