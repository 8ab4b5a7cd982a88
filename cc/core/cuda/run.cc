#include "cc/core/cuda/run.h"

#include "cc/core/cuda/passes.h"
#include "cc/core/cuda/unpool.h"
#include "cc/core/cuda/warp/warp.h"
#include "cc/core/geometry/filters.h"

namespace tf_dynpool::cuda {
namespace {

// Notes what the host knows of each axis.
void ReadGeometry(const KnownGeometry& known, Plan& plan) {
  const Options& options = plan.call.options;
  const Operation& operation = plan.call.operation;
  const int rank = options.PoolRank(), merged = known.input.rank - rank;
  const Shape& pooled = (operation.role == Role::kGrad ? plan.values : plan.result).capacity;
  if (operation.family == Family::kPool) plan.geometry.known.axes = KnownWindows(known);
  if (plan.call.HasFill())
    plan.geometry.known.fill = plan.call[Input::kFillValue].floats[0].value_or(0);
  if (operation.geometry.Has(Input::kSamplingRatio)) {
    plan.geometry.known.sampling_ratio = plan.call[Input::kSamplingRatio].integers[0].value_or(0);
  }
  for (int axis = 1; axis < rank; ++axis) {
    const int64_t input = plan.input.capacity[axis];
    const int64_t ratio = CeilDiv(input, std::max<int64_t>(pooled[axis], 1));
    if (operation.family == Family::kPool) {
      plan.reach[axis] = std::min(known.windows[axis].Span().Or(ratio + 2), input);
      continue;
    }
    plan.geometry.known.axes[axis] = {known.input[merged + axis].Or(0),
                                      known.output[merged + axis].Or(0)};
    const auto diameter = static_cast<int64_t>(2 * FilterRadius(options.method));
    const bool averages = operation.family != Family::kResize || options.method == Method::kArea;
    plan.reach[axis] = averages ? ratio + 1 : diameter * (options.antialias ? ratio : 1);
  }
  const auto& channels = known.windows[options.ChannelAxis(rank)];
  const bool can_pool_channels = operation.family == Family::kPool &&
                                 operation.engine == Engine::kWindowMax &&
                                 operation.role != Role::kArgmax && !options.fixed_channels;
  const Maybe<int64_t> window = can_pool_channels ? Agreed(channels.ksize, channels.stride) : 1;
  plan.may_pool_channels = !window.Is(1);
  plan.may_pool_space = window.Or(1) == 1;
  // A pass over space is also what moves data between buffers that are padded differently.
  for (int i = 0; i < options.SpatialRank(); ++i) {
    const int axis = options.FirstSpatialAxis(rank) + i;
    for (const Tensor* tensor : {&plan.values, &plan.result}) {
      plan.may_pool_space |= tensor->capacity[axis] != plan.input.capacity[axis];
    }
  }
}

// Merges the batch axes, the first of which may be padded differently in each operand.
void ViewTensors(const Operand& input, const Operand& values, const Operand& result, Plan& plan) {
  const Options& options = plan.call.options;
  const int batch_rank = options.BatchRank(result.capacity.rank());
  const int64_t batch =
      batch_rank == 0 ? 1
                      : std::min({input.capacity[0], values.capacity[0], result.capacity[0]}) *
                            result.capacity.Product(1, batch_rank);
  const auto view = [&](const Operand& operand) {
    Tensor tensor = {{operand.data, operand.dtype}, Shape::OfRank(options.PoolRank())};
    tensor.capacity[0] = plan.call.operation.family == Family::kCrop ? operand.capacity[0] : batch;
    std::copy(operand.capacity.begin() + batch_rank, operand.capacity.end(), &tensor.capacity[1]);
    return tensor;
  };
  plan.input = view(input);
  plan.values = view(values);
  plan.result = view(result);
}

// Only XLA's padded buffers can fail this.
Status CheckCapacities(const Plan& plan, const Operand& result) {
  const Call& call = plan.call;
  const Options& options = call.options;
  const int rank = result.capacity.rank();
  int first = options.FirstSpatialAxis(rank), count = options.SpatialRank();
  if (plan.may_pool_channels) {
    first = plan.may_pool_space ? 1 : options.ChannelAxis(rank);
    count = plan.may_pool_space ? count + 1 : 1;
  }
  const Operand &input = call.Source(), &values = call.Values();
  for (const Operand* operand : {&input, &values, &result}) {
    DYNPOOL_RETURN_IF_ERROR(CheckSamePadding(*operand, result, first, count));
    if (*std::max_element(&operand->capacity.begin()[first],
                          &operand->capacity.begin()[first + count]) > kMaxExtent) {
      return InvalidArgument("A tensor has the XLA bound ", operand->capacity,
                             ", beyond the limit of 2^31 - 1. Lower the bound.");
    }
  }
  return call.operation.role == Role::kGrad ? CheckSamePadding(input, result, 0, 0) : Status();
}

Status BorrowTables(Plan& plan, Device& device) {
  const Call& call = plan.call;
  GeometrySource& geometry = plan.geometry;
  const Shape& input = call.Source().capacity;
  const int64_t examples = input.Product(0, call.options.BatchRank(input.rank()));
  if (call.HasValidSize()) {
    DYNPOOL_RETURN_IF_ERROR(device.Borrow(examples * call.options.spatial_rank, &geometry.sizes));
  }
  if (call.operation.HasBox()) return device.Borrow(geometry.box_count = examples, &geometry.boxes);
  if (call.operation.family != Family::kCrop) return {};
  geometry.box_count = (call.operation.role == Role::kGrad ? plan.values : plan.result).capacity[0];
  DYNPOOL_RETURN_IF_ERROR(device.Borrow(geometry.box_count, &geometry.box_indices));
  return device.Borrow(geometry.box_count, &geometry.boxes);
}

Status PlanPasses(const KnownGeometry& known, const Operand& result, Device& device, Plan& plan) {
  const Call& call = plan.call;
  ViewTensors(call.Source(), call.Values(), result, plan);
  ReadGeometry(known, plan);
  DYNPOOL_RETURN_IF_ERROR(CheckCapacities(plan, result));
  plan.varies_by_example = call.HasValidSize() || call.operation.HasBox();
  return BorrowTables(plan, device);
}

// The data of the call is in device memory.
Status MakePlan(const Operand& result, Device& device, Plan& plan) {
  KnownGeometry known;
  DYNPOOL_RETURN_IF_ERROR(Resolve(plan.call, &known));
  if (plan.call.operation.family == Family::kUnpool) return {};
  if (plan.call.operation.family != Family::kWarp) return PlanPasses(known, result, device, plan);
  for (int axis = 0; axis < known.input.rank; ++axis) {
    plan.geometry.known.axes[axis] = {known.input[axis].Or(0), known.output[axis].Or(0)};
  }
  return CheckWarpBuffers(plan.call, result);
}

bool HasDeviceTables(const Operation& operation) {
  return operation.family == Family::kCrop || operation.family == Family::kUnpool;
}

// An unpooling checks its indices even if they have nowhere to go.
bool HasWork(const Operation& operation, const Operand& result) {
  return !result.capacity.IsEmpty() || operation.family == Family::kUnpool;
}

Status Launch(const Plan& plan, const Operand& result, const Buffers* compiled, Device& device) {
  const Operation& operation = plan.call.operation;
  switch (operation.family) {
    case Family::kCrop: return RunCrops(plan, device);
    case Family::kWarp: return RunWarp(plan.call, result, plan.geometry, device);
    case Family::kUnpool:
      return RunUnpool(plan.call, result, plan.geometry.resolved, compiled, device);
    case Family::kPool:
    case Family::kAdaptivePool:
    case Family::kResize: break;
  }
  DYNPOOL_RETURN_IF_ERROR(RunPasses(plan, device));
  if (!operation.Pads() || operation.role == Role::kGrad) return {};
  return FillMargins(plan.call.options, plan.geometry, plan.result, device);
}

}  // namespace

bool IsKnownBeforeTheRun(const Call& call) {
  for (int i = 0; i < call.operands.count; ++i) {
    const Operand& operand = call.operands[i];
    if (!operand.shape.IsFullyKnown()) return false;
    const int64_t length = i < call.operation.data.size() ? 0 : operand.Length();
    for (int entry = 0; entry < std::min<int64_t>(length, Operand::kMaxValues); ++entry) {
      if (!operand.integers[entry] && !operand.floats[entry]) return false;
    }
  }
  return !call.HasValidSize() && !call.operation.HasBox() && !HasDeviceTables(call.operation);
}

Status Arena::Allocate(int64_t bytes, void** memory) {
  *memory = only_plans ? nullptr : memory_ + used_;
  // Each piece starts on a cache line.
  used_ += RoundUp(bytes, 128);
  if (only_plans || used_ <= capacity_) return {};
  return InvalidArgument("The call needs more than the ", capacity_,
                         " bytes of scratch that it was compiled with. Compile it again.");
}

Status Run(const Call& call, const Operand& result, Device& device) {
  if (!HasWork(call.operation, result)) return {};
  Plan plan = {call};
  DYNPOOL_RETURN_IF_ERROR(MakePlan(result, device, plan));
  DYNPOOL_RETURN_IF_ERROR(UploadTables(call, plan.geometry, device));
  if (!HasDeviceTables(call.operation)) return Launch(plan, result, nullptr, device);
  DYNPOOL_RETURN_IF_ERROR(device.Borrow(1, &plan.geometry.resolved));
  DYNPOOL_RETURN_IF_ERROR(ReadDeviceTables(call, plan.geometry, device));
  DYNPOOL_RETURN_IF_ERROR(Launch(plan, result, nullptr, device));
  // The forward op has raised for the same tables, so a gradient need not wait for the GPU.
  return call.operation.IsGradient() ? FillIfInvalid(plan.geometry.resolved, result, device)
                                     : RaiseIfInvalid(call, plan.geometry.resolved, device);
}

Status RunCompiled(const Call& call, const Operand& known_result, const Buffers& buffers,
                   Device& device) {
  if (call.operation.geometry.Has(Input::kValidSize) && call[Input::kValidSize].shape.rank() == 1 &&
      call[Input::kValidSize].Length() == kUnknown) {
    return InvalidArgument(
        "valid_size has a length that is known only in the run, which cannot be "
        "compiled for a GPU. Pass its entries as a list.");
  }
  Operand result = known_result;
  result.data = buffers.result;
  Operand operands[kMaxOperands];
  std::copy_n(call.operands.first, call.operands.count, operands);
  for (int i = 0; i < call.operation.data.size(); ++i) {
    operands[i].data = const_cast<void*>(buffers.operands[i]);
  }
  const Call with_data = {
      call.operation, call.options, {operands, call.operands.count}, call.result_type};
  Plan plan = {with_data};
  DYNPOOL_RETURN_IF_ERROR(MakePlan(result, device, plan));
  const bool is_known = IsKnownBeforeTheRun(call);
  if (!is_known) {
    DYNPOOL_RETURN_IF_ERROR(device.Borrow(1, &plan.geometry.resolved));
    DYNPOOL_RETURN_IF_ERROR(ResolveOnDevice(call, result, buffers, plan.geometry, device));
  }
  if (!HasWork(call.operation, result)) return {};
  DYNPOOL_RETURN_IF_ERROR(Launch(plan, result, &buffers, device));
  return is_known ? Status() : FillIfInvalid(plan.geometry.resolved, result, device);
}

}  // namespace tf_dynpool::cuda
