// Each element of a result belongs to one task, which reads the indices in their order. So no sum
// depends on the threads.
#include "cc/core/cpu/unpool.h"

#include <cstring>

#include "cc/core/cpu/copy/convert.h"
#include "cc/core/cpu/tiling/subnormals.h"
#include "cc/core/geometry/families.h"

namespace tf_dynpool {
namespace {

// Each part of an example's result reads all of its indices, so more parts would gain little.
constexpr int64_t kMostPartsOfExample = 4;
// Zeros are written this far ahead of the values, which then find them in the cache.
constexpr int64_t kBytesClearedAhead = 8 << 10;

// One example, or the whole batch if the indices count through that.
template <typename T, typename Index>
struct Unpooling {
  // Each of these gives false if it meets an index that is out of range.
  template <bool kAdds>
  bool Scatter(Range own) const {
    const T* __restrict const values = pooled;
    T* __restrict const result = unpooled + own.begin;
    const uint64_t size = own.size();
    uint64_t cleared = 0;
    const auto clear_up_to = [&](uint64_t end) {
      std::fill(result + cleared, result + end, T{});
      cleared = end;
    };
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t offset = static_cast<uint64_t>(indices[i]) - own.begin;
      if (__builtin_expect(offset >= cleared, false)) {
        if (!IsIndexOrNone<int64_t>(indices[i], limit)) return false;
        if (offset >= size) continue;
        clear_up_to(std::min<uint64_t>(offset + kBytesClearedAhead / sizeof(T), size));
      }
      result[offset] = kAdds ? static_cast<T>(result[offset] + values[i]) : values[i];
    }
    clear_up_to(size);
    return true;
  }

  // With `taken`, a zeroed bit for each position, only the last index of each gets its value.
  bool Gather(Range own, uint8_t* taken) const {
    for (int64_t i = own.end - 1; taken != nullptr && i >= own.begin; --i) {
      const int64_t index = indices[i];
      if (!IsIndexOrNone(index, limit)) return false;
      const bool is_last = index >= 0 && !(taken[index / 8] >> index % 8 & 1);
      if (is_last) taken[index / 8] |= 1 << index % 8;
      pooled[i] = is_last ? unpooled[index] : T{};
    }
    for (int64_t i = own.begin; taken == nullptr && i < own.end; ++i) {
      const int64_t index = indices[i];
      if (!IsIndexOrNone(index, limit)) return false;
      pooled[i] = index < 0 ? T{} : unpooled[index];
    }
    return true;
  }

  T *pooled, *unpooled;
  const Index* indices;
  // How many elements `pooled` and `unpooled` have.
  int64_t count, limit;
};

// For tensors without padding after their first axis.
template <typename T, typename Index>
Status UnpoolDense(const Call& call, const Operand& values, const Operand& argmax,
                   const Operand& result, Host& host) {
  const bool is_grad = call.operation.role == Role::kGrad, adds = call.options.accumulate;
  const Operand &pooled = is_grad ? result : values, &unpooled = is_grad ? values : result;
  const int first = FirstIndexedAxis(call.options), rank = argmax.shape.rank();
  const int64_t examples = argmax.shape.Product(0, first),
                count = argmax.shape.Product(first, rank),
                limit = unpooled.shape.Product(first, rank), length = is_grad ? count : limit;
  const int64_t traffic = examples * (count * sizeof(Index) + (count + limit) * sizeof(T));
  const int64_t workers =
      std::clamp<int64_t>(traffic / ActiveTuning().traffic_per_worker, 1, host.NumThreads());
  const int64_t most_parts = !is_grad ? kMostPartsOfExample : adds ? workers : 1;
  const int64_t parts = std::clamp<int64_t>(workers / examples, 1, most_parts);
  const int64_t group = CeilDiv(examples, 8 * workers), step = CeilDiv(length, parts);

  const auto run = [&](int, int64_t task) {
    const ScopedSubnormals mode(/*flush=*/false);
    const Range own = {Min(task % parts * step, length), Min((task % parts + 1) * step, length)};
    Scratch scratch(host);
    uint8_t* taken = nullptr;
    if (is_grad && !adds) DYNPOOL_RETURN_IF_ERROR(scratch.Borrow(CeilDiv(limit, 8), &taken));
    for (int64_t i = task / parts * group; i < Min((task / parts + 1) * group, examples); ++i) {
      const Unpooling<T, Index> example = {
          static_cast<T*>(pooled.data) + i * count, static_cast<T*>(unpooled.data) + i * limit,
          static_cast<const Index*>(argmax.data) + i * count, count, limit};
      if (taken != nullptr) std::memset(taken, 0, CeilDiv(limit, 8));
      const bool is_valid = is_grad ? example.Gather(own, taken)
                            : adds  ? example.template Scatter<true>(own)
                                    : example.template Scatter<false>(own);
      if (!is_valid) return UnpoolFamily::CheckIndices(call);
    }
    return Status();
  };
  return RunTasks(host, static_cast<int>(workers), CeilDiv(examples, group) * parts, run);
}

// All but sums of floats work on bits, and so integers wrap around.
template <typename Index>
auto UnpoolerOf(DType dtype, bool adds_floats) {
  switch (SizeOf(dtype)) {
    case 1: return UnpoolDense<uint8_t, Index>;
    case 2: return UnpoolDense<uint16_t, Index>;
    case 4: return adds_floats ? UnpoolDense<float, Index> : UnpoolDense<uint32_t, Index>;
    default: return adds_floats ? UnpoolDense<double, Index> : UnpoolDense<uint64_t, Index>;
  }
}

// The last axis that XLA has padded, or 0.
int LastPaddedAxis(const Operand& tensor) {
  int axis = tensor.shape.rank() - 1;
  while (axis > 0 && tensor.shape[axis] == tensor.capacity[axis]) --axis;
  return axis;
}

// Between tensors of one shape, which may differ in their padding and their float type.
Status CopyTensor(const Operand& from, const Operand& to, Host& host) {
  const Shape& shape = from.shape;
  if (shape.IsEmpty() || from.data == to.data) return {};
  const int rank = shape.rank(), axis = std::max(LastPaddedAxis(from), LastPaddedAxis(to));
  const int64_t length = shape.Product(axis, rank);
  for (int64_t index = 0; index < shape.Product(0, axis); ++index) {
    const auto run_of = [&](const Operand& x) {
      const int64_t start = PaddedIndex(index, shape, x.capacity, axis) *
                            x.capacity.Product(axis, rank) * SizeOf(x.dtype);
      return Images{
          static_cast<char*>(x.data) + start, x.dtype, 1, 1, length, 1, length, length, false};
    };
    const Images source = run_of(from), target = run_of(to);
    if (from.dtype == to.dtype) {
      std::memcpy(target.data, source.data, source.Bytes());
    } else {
      DYNPOOL_RETURN_IF_ERROR(Convert(source, target, DType::kFloat32, host));
    }
  }
  return {};
}

// Moves `tensor` to scratch, unless it has the type `dtype` and no padding after its first axis.
Status MakeDense(DType dtype, Scratch& scratch, Operand* tensor) {
  if (tensor->dtype == dtype && LastPaddedAxis(*tensor) == 0) return {};
  const Shape shape = tensor->shape;
  char* memory;
  DYNPOOL_RETURN_IF_ERROR(scratch.Borrow(shape.Product(0, shape.rank()) * SizeOf(dtype), &memory));
  *tensor = Operand::At(dtype, shape, shape, memory);
  return {};
}

}  // namespace

Status RunUnpool(const Call& call, const Operand& result, Host& host) {
  if (result.shape.IsEmpty()) return UnpoolFamily::CheckIndices(call);
  const bool adds_floats =
      call.operation.role == Role::kForward && call.options.accumulate && !IsInteger(result.dtype);
  const DType dtype = adds_floats ? RealOf(result.dtype) : result.dtype;
  Scratch value_scratch(host), index_scratch(host), result_scratch(host);
  Operand values = call.Values(), argmax = call[Input::kArgmax], dense = result;
  DYNPOOL_RETURN_IF_ERROR(MakeDense(dtype, value_scratch, &values));
  DYNPOOL_RETURN_IF_ERROR(MakeDense(argmax.dtype, index_scratch, &argmax));
  DYNPOOL_RETURN_IF_ERROR(MakeDense(dtype, result_scratch, &dense));
  DYNPOOL_RETURN_IF_ERROR(CopyTensor(call.Values(), values, host));
  DYNPOOL_RETURN_IF_ERROR(CopyTensor(call[Input::kArgmax], argmax, host));
  const auto unpool = argmax.dtype == DType::kInt32 ? UnpoolerOf<int32_t>(dtype, adds_floats)
                                                    : UnpoolerOf<int64_t>(dtype, adds_floats);
  DYNPOOL_RETURN_IF_ERROR(unpool(call, values, argmax, dense, host));
  return CopyTensor(dense, result, host);
}

}  // namespace tf_dynpool
