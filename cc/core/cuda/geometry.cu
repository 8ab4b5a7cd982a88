#include <new>

#include "cc/core/cuda/elements.h"
#include "cc/core/cuda/geometry.h"
#include "cc/core/cuda/read_boxes.h"

namespace tf_dynpool::cuda {
namespace {

// A copy from pageable host memory may wait for the stream. A kernel's argument does not.
struct UploadJob {
  static constexpr int kCapacity = 3 * kThreads;

  int32_t* target;
  int count;
  int32_t values[kCapacity];
};

__global__ void Upload(const __grid_constant__ UploadJob job) {
  for (int i = threadIdx.x; i < job.count; i += kThreads) job.target[i] = job.values[i];
}

// Reads geometry from device memory. The rows of a valid_size and the boxes are left to all
// threads.
struct DeviceResolver {
  template <typename T>
  using Number = T;

  DYNPOOL_HD static Extents<int64_t> ShapeOf(const Operand& operand) {
    Extents<int64_t> extents = {operand.shape.rank()};
    for (int axis = 0; axis < extents.rank; ++axis) extents[axis] = operand.shape[axis];
    return extents;
  }
  DYNPOOL_HD static int64_t Integer(const Operand& operand, int64_t index) {
    return operand.IntegerAt(index);
  }
  DYNPOOL_HD static double Float(const Operand& operand, int64_t index) {
    return static_cast<const double*>(operand.data)[index];
  }

  template <typename... Parts>
  DYNPOOL_HD static Status Require(bool condition, const Parts&...) {
    return condition ? Status() : InvalidArgument("");
  }
  template <typename Check>
  DYNPOOL_HD static Status CheckEachRow(const Operand&, Check) {
    return {};
  }
};

struct ResolveJob {
  // An Operand is too large for seven to fit in a kernel's argument.
  struct Buffer {
    DType dtype;
    Shape capacity;
    const void* data;
    const int64_t* extents;
  };

  Operation operation;
  Options options;
  Buffer inputs[kMaxOperands];
  int count;
  DType result_type;
  Shape result_shape, result_capacity;
  int32_t* result_extents;
  GeometrySource geometry;
};

// In shared memory, because a kernel's stack is reserved for every thread that the GPU can hold.
struct Resolution {
  Operation operation;
  Options options;
  Operand operands[kMaxOperands];
  CallGeometry<int64_t> geometry;
};

// XLA does not check a dynamic size against its bound.
__device__ bool ReadOperand(const ResolveJob::Buffer& input, Operand* operand) {
  operand->dtype = input.dtype;
  operand->shape = operand->capacity = input.capacity;
  operand->data = const_cast<void*>(input.data);
  bool fits = true;
  for (int axis = 0; axis < input.capacity.rank(); ++axis) {
    const int64_t extent = input.extents[axis];
    operand->shape[axis] = Clamp(extent, 0, input.capacity[axis]);
    fits = fits && operand->shape[axis] == extent;
  }
  return fits;
}

// All threads share the rows.
__device__ bool ReadSizes(const Call& call, int32_t* sizes) {
  const Operand &input = call.Source(), &valid_size = call[Input::kValidSize];
  const int rank = input.shape.rank(), batch_rank = call.options.BatchRank(rank);
  const int spatial_rank = call.options.SpatialRank();
  const int64_t padded = input.capacity.Product(0, batch_rank) * spatial_rank;
  for (int64_t i = threadIdx.x; i < padded; i += kThreads) sizes[i] = 1;
  __syncthreads();
  bool is_valid = true;
  for (int64_t row = threadIdx.x; is_valid && row < valid_size.Rows(); row += kThreads) {
    const Shape size = valid_size.Row(row);
    const int64_t example = PaddedIndex(row, input.shape, input.capacity, batch_rank);
    for (int i = 0; i < spatial_rank; ++i) {
      const int64_t limit = input.shape[call.options.FirstSpatialAxis(rank) + i];
      is_valid = is_valid && size[i] >= 1 && size[i] <= limit;
      sizes[example * spatial_rank + i] = static_cast<int32_t>(size[i]);
    }
  }
  return is_valid;
}

// After ReadSizes().
__device__ bool ReadBoxOfEachImage(const Call& call, const GeometrySource& geometry) {
  const Operand& input = call.Source();
  const int rank = input.shape.rank(), batch_rank = call.options.BatchRank(rank);
  for (int64_t i = threadIdx.x; i < geometry.box_count; i += kThreads)
    geometry.boxes[i] = {{0, 1}, {0, 1}};
  __syncthreads();
  const int64_t* const size = input.shape.begin() + call.options.FirstSpatialAxis(rank);
  const Operand& table = call[Input::kBox];
  // A lone box must suit the images even if there are none.
  bool is_valid =
      table.shape.rank() > 1 || geometry.sizes || IsWithin(table.BoxAt(0), size[0], size[1]);
  for (int64_t row = threadIdx.x; row < input.shape.Product(0, batch_rank); row += kThreads) {
    const int64_t example = PaddedIndex(row, input.shape, input.capacity, batch_rank);
    const auto extent = [&](int i) {
      return geometry.sizes ? geometry.sizes[2 * example + i] : size[i];
    };
    geometry.boxes[example] = table.BoxAt(row);
    is_valid = is_valid && IsWithin(table.BoxAt(row), extent(0), extent(1));
  }
  return is_valid;
}

__device__ void Publish(const ResolveJob& job, const Call& call,
                        const CallGeometry<int64_t>& geometry, bool is_valid) {
  const bool has_like = job.operation.HasLike();
  const Shape& like = call.ShapedLike().shape;
  const int rank = job.result_shape.rank();
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t extent = geometry.result[axis], expected = job.result_shape[axis];
    is_valid = is_valid &&
               (expected == kUnknown ? extent <= job.result_capacity[axis] : extent == expected);
  }
  for (int axis = 0; axis < rank; ++axis) {
    // An invalid result has the size of its bound, so that its NaNs show.
    const int64_t capacity = job.result_capacity[axis];
    const int64_t extent = has_like ? like[axis] : is_valid ? geometry.result[axis] : capacity;
    job.result_extents[axis] = static_cast<int32_t>(Min(extent, capacity));
  }
  job.result_extents[rank] = is_valid;
  Geometry& resolved = *job.geometry.resolved;
  resolved.is_valid = is_valid;
  resolved.fill =
      is_valid && call.HasFill() ? DeviceResolver::Float(call[Input::kFillValue], 0) : 0;
  const bool has_ratio = is_valid && job.operation.geometry.Has(Input::kSamplingRatio);
  resolved.sampling_ratio = has_ratio ? call[Input::kSamplingRatio].IntegerAt(0) : 0;
  if (job.operation.family == Family::kUnpool) return;
  const int merged = rank - job.options.PoolRank();
  for (int axis = merged != 0; axis < job.options.PoolRank(); ++axis) {
    resolved.axes[axis] =
        job.operation.family == Family::kPool
            ? geometry.windows[axis]
            : PoolAxis{geometry.input[merged + axis], geometry.output[merged + axis]};
  }
}

__global__ void Resolve(const __grid_constant__ ResolveJob job) {
  __shared__ Pack<int64_t, sizeof(Resolution) / sizeof(int64_t)> memory;
  auto& resolution = *reinterpret_cast<Resolution*>(&memory);
  const int thread = threadIdx.x;
  if (thread == kMaxOperands) {
    resolution.operation = job.operation;
    resolution.options = job.options;
    new (&resolution.geometry) CallGeometry<int64_t>;
  }
  bool is_valid =
      thread >= job.count || ReadOperand(job.inputs[thread], &resolution.operands[thread]);
  is_valid = __syncthreads_and(is_valid);
  const Call call = {
      resolution.operation, resolution.options, {resolution.operands, job.count}, job.result_type};
  if (thread == 0 && is_valid) {
    DeviceResolver resolver;
    is_valid = CallResolution(resolver, call, &resolution.geometry).Resolve().ok();
  }
  is_valid = __syncthreads_and(is_valid);
  if (is_valid && job.geometry.sizes != nullptr)
    is_valid = __syncthreads_and(ReadSizes(call, job.geometry.sizes));
  if (is_valid && job.operation.family == Family::kCrop)
    is_valid = __syncthreads_and(ReadBoxes(call[Input::kBoxes], call[Input::kBoxIndices],
                                           call.Source().shape[0], job.geometry));
  if (is_valid && job.operation.HasBox())
    is_valid = __syncthreads_and(ReadBoxOfEachImage(call, job.geometry));
  if (thread == 0) Publish(job, call, resolution.geometry, is_valid);
}

struct FillJob {
  const Geometry* geometry;
  AnyBuffer result;
  int64_t count;
};

__global__ void Fill(const FillJob job) {
  if (job.geometry->is_valid) return;
  const Pack<float, 1> not_a_number = {BitCast<float>(0x7fc00000)};
  for (int64_t i = FirstItem(); i < job.count; i += ItemStep())
    Pointer<void>(job.result, i).Store(not_a_number);
}

// `word(i)` gives each of `count` words of 32 bits.
template <typename Word>
Status UploadWords(void* target, int64_t count, const Device& device, Word word) {
  for (int64_t first = 0; first < count; first += UploadJob::kCapacity) {
    UploadJob job = {static_cast<int32_t*>(target) + first,
                     static_cast<int>(Min(count - first, UploadJob::kCapacity)),
                     {}};
    for (int i = 0; i < job.count; ++i) job.values[i] = static_cast<int32_t>(word(first + i));
    DYNPOOL_RETURN_IF_ERROR(Launch(Upload, 1, device, job));
  }
  return {};
}

Status UploadIntegers(int32_t* target, const Operand& table, const Device& device) {
  return UploadWords(target, table.shape.Product(0, table.shape.rank()), device,
                     [&](int64_t i) { return table.IntegerAt(i); });
}

}  // namespace

Status UploadTables(const Call& call, const GeometrySource& geometry, const Device& device) {
  if (call.HasValidSize()) {
    DYNPOOL_RETURN_IF_ERROR(UploadIntegers(geometry.sizes, call[Input::kValidSize], device));
  }
  if (!call.operation.HasBox()) return {};
  return UploadWords(geometry.boxes, 4 * geometry.box_count, device, [&](int64_t i) {
    const Box box = call[Input::kBox].BoxAt(i / 4);
    int32_t words[4];
    memcpy(words, &box, sizeof box);
    return words[i % 4];
  });
}

Status ResolveOnDevice(const Call& call, const Operand& result, const Buffers& buffers,
                       const GeometrySource& geometry, const Device& device) {
  if (device.only_plans) return {};
  ResolveJob job = {call.operation,      call.options,           {},
                    call.operands.count, call.result_type,       result.shape,
                    result.capacity,     buffers.result_extents, geometry};
  const int64_t* extents = buffers.extents;
  for (int i = 0; i < job.count; ++i) {
    const Operand& operand = call.operands[i];
    job.inputs[i] = {operand.dtype, operand.capacity, buffers.operands[i], extents};
    extents += operand.capacity.rank();
  }
  return Launch(Resolve, 1, device, job);
}

Status FillIfInvalid(const Geometry* geometry, const Operand& result, const Device& device) {
  // Few blocks, since they nearly always find nothing to do.
  constexpr int64_t kBlocks = 64;
  const int64_t count = result.capacity.Product(0, result.capacity.rank());
  return Launch(Fill, Min(BlocksFor(count), kBlocks), device,
                FillJob{geometry, {result.data, result.dtype}, count});
}

}  // namespace tf_dynpool::cuda
