// Each position of the pool's input first learns the last value that goes there. Only if some
// position has several do further launches add them up, in the place of that last one.
#include "cc/core/cuda/exact_sums.h"
#include "cc/core/cuda/grid.h"
#include "cc/core/cuda/unpool.h"

namespace tf_dynpool::cuda {
namespace {

// A buffer whose elements are named by their flat index in its true shape.
struct FlatTensor : Tensor {
  __device__ int64_t SizeFrom(int first) const {
    int64_t size = 1;
    for (int axis = first; axis < capacity.rank(); ++axis) {
      size *= extents == nullptr ? capacity[axis] : extents[axis];
    }
    return size;
  }

  __device__ int64_t OffsetOf(int64_t index) const {
    if (extents == nullptr) return index;
    int64_t offset = 0, pitch = 1;
    for (int axis = capacity.rank() - 1; axis >= 0; pitch *= capacity[axis--]) {
      offset += index % extents[axis] * pitch;
      index /= extents[axis];
    }
    return offset;
  }

  // An element of any type, as its bits.
  template <typename Visitor>
  __device__ void VisitBits(int64_t index, Visitor visit) const {
    const int64_t offset = OffsetOf(index);
    if (bytes == 4) return visit(static_cast<uint32_t*>(data)[offset]);
    if (bytes == 2) return visit(static_cast<uint16_t*>(data)[offset]);
    if (bytes == 8) return visit(static_cast<uint64_t*>(data)[offset]);
    visit(static_cast<uint8_t*>(data)[offset]);
  }
  __device__ Word Get(int64_t index) const {
    Word word;
    VisitBits(index, [&](auto bits) { word = bits; });
    return word;
  }
  __device__ void Set(int64_t index, Word word) const {
    VisitBits(index, [&](auto& bits) { bits = static_cast<std::decay_t<decltype(bits)>>(word); });
  }

  int64_t bytes;
  // In device memory, or null if they are the capacity.
  const int64_t* extents;
};

struct UnpoolJob {
  __device__ bool HasRepeats() const { return last[positions] != 0; }

  FlatTensor argmax, pooled, unpooled;
  int first_indexed_axis;
  Geometry* geometry;
  // Null, or the flag that a compiled call gives to XLA.
  int32_t* is_valid;
  // The capacity of `unpooled`.
  int64_t positions;
  // For each position, 0 or one more than the index of its last value. A last entry tells whether
  // any position has several. A gradient with `accumulate` needs none of this.
  int* last;
  // For each value that is the last of its position: the sum of the floats or of the integers.
  ExactSums sums;
  Word* integer_sums;
};

// Calls `visit(source, target)` for the index of each value, and that of its position or -1.
template <typename Visitor>
__device__ void ForEachValue(const UnpoolJob& job, Visitor visit) {
  if (!job.geometry->is_valid) return;
  const int64_t count = job.argmax.SizeFrom(0),
                per_example = job.argmax.SizeFrom(job.first_indexed_axis),
                limit = job.unpooled.SizeFrom(job.first_indexed_axis);
  for (int64_t source = FirstItem(); source < count; source += ItemStep()) {
    const Word bits = job.argmax.Get(source);
    const int64_t index =
        job.argmax.bytes == 4 ? static_cast<int32_t>(bits) : static_cast<int64_t>(bits);
    if (!IsIndexOrNone(index, limit)) {
      job.geometry->is_valid = false;
      if (job.is_valid != nullptr) *job.is_valid = 0;
      return;
    }
    // Both are below 2^31, and a GPU divides longer numbers slowly.
    const int64_t example = static_cast<uint32_t>(source) / static_cast<uint32_t>(per_example);
    visit(source, index < 0 ? -1 : example * limit + index);
  }
}

__global__ void ClearLast(const __grid_constant__ UnpoolJob job) {
  for (int64_t i = FirstItem(); i <= job.positions; i += ItemStep()) job.last[i] = 0;
}

__global__ void FindLast(const __grid_constant__ UnpoolJob job) {
  ForEachValue(job, [&](int64_t source, int64_t target) {
    if (target < 0 || atomicMax(job.last + target, static_cast<int>(source + 1)) == 0) return;
    job.last[job.positions] = 1;
  });
}

enum class SumStep { kClear, kNoteScale, kAdd };

// `Number` is the float type of the sums, or Word for integers, which wrap around.
template <typename Number, SumStep kStep>
__global__ void SumRepeats(const __grid_constant__ UnpoolJob job) {
  if (!job.HasRepeats()) return;
  ForEachValue(job, [&](int64_t source, int64_t target) {
    if (target < 0) return;
    const int64_t sum = job.last[target] - 1;
    if constexpr (std::is_same_v<Number, Word>) {
      if (kStep == SumStep::kClear) job.integer_sums[source] = 0;
      if (kStep == SumStep::kAdd) atomicAdd(job.integer_sums + sum, job.pooled.Get(source));
    } else if constexpr (kStep == SumStep::kClear) {
      job.sums.Clear<Number>(source);
    } else {
      const Number term =
          Pointer<void>(job.pooled, job.pooled.OffsetOf(source)).Load<Number, 1>()[0];
      if (term == 0) return;
      kStep == SumStep::kAdd ? job.sums.Add(sum, term) : job.sums.NoteScale(sum, term);
    }
  });
}

// With a `Number` of void, the last value of each position stays.
template <typename Number>
__global__ void WritePositions(const __grid_constant__ UnpoolJob job) {
  if (!job.geometry->is_valid) return;
  const int64_t count = job.unpooled.SizeFrom(0);
  for (int64_t target = FirstItem(); target < count; target += ItemStep()) {
    const int64_t source = job.last[target] - 1;
    if (source < 0 || std::is_void_v<Number> || !job.HasRepeats()) {
      job.unpooled.Set(target, source < 0 ? 0 : job.pooled.Get(source));
    } else if constexpr (std::is_floating_point_v<Number>) {
      Pointer<void>(job.unpooled, job.unpooled.OffsetOf(target))
          .Store(Pack<Number, 1>{job.sums.Total<Number>(source)});
    } else {
      job.unpooled.Set(target, job.integer_sums[source]);
    }
  }
}

__global__ void TakeBack(const __grid_constant__ UnpoolJob job) {
  ForEachValue(job, [&](int64_t source, int64_t target) {
    const bool counts = target >= 0 && (job.last == nullptr || job.last[target] == source + 1);
    job.pooled.Set(source, counts ? job.unpooled.Get(target) : 0);
  });
}

template <typename Number>
Status Accumulate(UnpoolJob job, int64_t values, Device& device) {
  if constexpr (std::is_same_v<Number, Word>) {
    DYNPOOL_RETURN_IF_ERROR(device.Borrow(values, &job.integer_sums));
  } else {
    DYNPOOL_RETURN_IF_ERROR(job.sums.Borrow<Number>(values, values, device));
  }
  for (auto kernel : {SumRepeats<Number, SumStep::kClear>, SumRepeats<Number, SumStep::kNoteScale>,
                      SumRepeats<Number, SumStep::kAdd>}) {
    DYNPOOL_RETURN_IF_ERROR(Launch(kernel, BlocksFor(values), device, job));
  }
  return Launch(WritePositions<Number>, BlocksFor(job.positions), device, job);
}

}  // namespace

Status RunUnpool(const Call& call, const Operand& result, Geometry* geometry,
                 const Buffers* compiled, Device& device) {
  const Operand &argmax = call[Input::kArgmax], &values = call.Values();
  const int rank = argmax.capacity.rank();
  const int64_t count = argmax.capacity.Product(0, rank);
  if (count > kMaxExtent) {
    return InvalidArgument("argmax of shape ", argmax.capacity,
                           " has more than a GPU's limit of 2^31 - 1 entries. Unpool it in parts.");
  }
  const bool is_grad = call.operation.role == Role::kGrad, runs = compiled && !device.only_plans;
  const auto view = [&](const Operand& buffer, const Operand& like) {
    const bool is_padded = runs && !buffer.shape.IsFullyKnown();
    return FlatTensor{
        {{buffer.data, buffer.dtype}, buffer.capacity},
        SizeOf(buffer.dtype),
        is_padded ? compiled->extents + (&like - call.operands.first) * rank : nullptr};
  };
  const Operand& unpooled = is_grad ? values : result;
  UnpoolJob job = {view(argmax, argmax),
                   view(is_grad ? result : values, argmax),
                   view(unpooled, Unpooled(call)),
                   FirstIndexedAxis(call.options),
                   geometry,
                   runs ? compiled->result_extents + rank : nullptr,
                   unpooled.capacity.Product(0, rank),
                   nullptr,
                   {},
                   nullptr};
  if (!is_grad || !call.options.accumulate) {
    DYNPOOL_RETURN_IF_ERROR(device.Borrow(job.positions + 1, &job.last));
    DYNPOOL_RETURN_IF_ERROR(Launch(ClearLast, BlocksFor(job.positions + 1), device, job));
    DYNPOOL_RETURN_IF_ERROR(Launch(FindLast, BlocksFor(count), device, job));
  }
  if (is_grad) return Launch(TakeBack, BlocksFor(count), device, job);
  if (!call.options.accumulate) {
    return Launch(WritePositions<void>, BlocksFor(job.positions), device, job);
  }
  return (IsInteger(result.dtype)           ? Accumulate<Word>
          : result.dtype == DType::kFloat64 ? Accumulate<double>
                                            : Accumulate<float>)(job, count, device);
}

}  // namespace tf_dynpool::cuda
