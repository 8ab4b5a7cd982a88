// An uncompiled call checks its boxes and indices on the GPU, where they were computed.
#include <memory>
#include <new>

#include "cc/core/cuda/read_boxes.h"

namespace tf_dynpool::cuda {
namespace {

struct AdoptJob {
  GeometrySource geometry;
  // Only for crops.
  Operand boxes, indices;
  int64_t batch;
};

__global__ void Adopt(const __grid_constant__ AdoptJob job) {
  const bool is_valid =
      __syncthreads_and(ReadBoxes(job.boxes, job.indices, job.batch, job.geometry));
  if (threadIdx.x != 0) return;
  *job.geometry.resolved = job.geometry.known;
  job.geometry.resolved->is_valid = is_valid;
}

}  // namespace

Status ReadDeviceTables(const Call& call, const GeometrySource& geometry, const Device& device) {
  if (call.operation.family != Family::kCrop)
    return Launch(Adopt, 1, device, AdoptJob{geometry, {}, {}, 0});
  return Launch(
      Adopt, 1, device,
      AdoptJob{geometry, call[Input::kBoxes], call[Input::kBoxIndices], call.Source().shape[0]});
}

Status RaiseIfInvalid(const Call& call, const Geometry* geometry, const Device& device) {
  bool is_valid = true;
  if (!device.only_plans) {
    DYNPOOL_RETURN_IF_ERROR(
        ReadBack(&is_valid, &geometry->is_valid, sizeof is_valid, device.stream));
  }
  if (is_valid) return {};
  // The CPU's checks name the entry that is at fault.
  Operand operands[kMaxOperands];
  std::unique_ptr<char[]> copies[kMaxOperands];
  for (int i = 0; i < call.operands.count; ++i) {
    Operand& operand = operands[i] = call.operands[i];
    if (!IsDeviceTable(call.operation.InputAt(i))) continue;
    const int64_t bytes = operand.shape.Product(0, operand.shape.rank()) * SizeOf(operand.dtype);
    copies[i].reset(new (std::nothrow) char[bytes]);
    if (!copies[i]) return InvalidArgument("An entry of the boxes or the indices is out of range.");
    DYNPOOL_RETURN_IF_ERROR(ReadBack(copies[i].get(), operand.data, bytes, device.stream));
    operand = Operand::InMemory(operand.dtype, operand.shape, operand.shape, copies[i].get());
  }
  const Call on_host = {
      call.operation, call.options, {operands, call.operands.count}, call.result_type};
  return call.operation.family == Family::kCrop
             ? CropFamily::CheckValues(on_host, call.Source().shape)
             : UnpoolFamily::CheckIndices(on_host);
}

}  // namespace tf_dynpool::cuda
