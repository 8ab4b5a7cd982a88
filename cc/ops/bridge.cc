#include "cc/ops/bridge.h"

namespace tf_dynpool {

absl::Status ToTensorFlow(const Status& status) {
  switch (status.code()) {
    case Status::Code::kOk: return absl::OkStatus();
    case Status::Code::kOutOfMemory: return absl::ResourceExhaustedError(status.message());
    case Status::Code::kDeviceFailure: return absl::InternalError(status.message());
    default: return absl::InvalidArgumentError(status.message());
  }
}

DType ToDType(tensorflow::DataType type) {
  switch (type) {
    case tensorflow::DT_HALF: return DType::kFloat16;
    case tensorflow::DT_BFLOAT16: return DType::kBFloat16;
    case tensorflow::DT_FLOAT: return DType::kFloat32;
    case tensorflow::DT_DOUBLE: return DType::kFloat64;
    case tensorflow::DT_INT8: return DType::kInt8;
    case tensorflow::DT_INT16: return DType::kInt16;
    case tensorflow::DT_INT32: return DType::kInt32;
    case tensorflow::DT_INT64: return DType::kInt64;
    case tensorflow::DT_UINT16: return DType::kUInt16;
    case tensorflow::DT_UINT32: return DType::kUInt32;
    case tensorflow::DT_UINT64: return DType::kUInt64;
    default: return DType::kUInt8;
  }
}

Operand ToUnreadOperand(const tensorflow::Tensor& tensor) {
  const Shape shape = Shape::Of(tensor.shape().dim_sizes());
  return Operand::At(ToDType(tensor.dtype()), shape, shape, tensor.data());
}

Operand ToOperand(const tensorflow::Tensor& tensor) {
  const Shape shape = Shape::Of(tensor.shape().dim_sizes());
  return Operand::InMemory(ToDType(tensor.dtype()), shape, shape, tensor.data());
}

absl::Status CheckFitsInMemory(const Shape& shape, DType type, int64_t memory) {
  const int64_t bytes = shape.Product(0, shape.rank()) * SizeOf(type);
  if (bytes <= memory) return absl::OkStatus();
  return ToTensorFlow(Status(Status::Code::kOutOfMemory, "An output of shape ", shape, " takes ",
                             bytes, " bytes, and this device has at most ", memory,
                             ". Use a smaller size or batch."));
}

}  // namespace tf_dynpool
