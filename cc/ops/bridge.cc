#include "cc/ops/bridge.h"

namespace tf_dynpool {

absl::Status ToTensorFlow(const Status& status) {
  if (status.ok()) return absl::OkStatus();
  return status.code() == Status::Code::kOutOfMemory
             ? absl::ResourceExhaustedError(status.message())
             : absl::InvalidArgumentError(status.message());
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

Operand ToOperand(const tensorflow::Tensor& tensor) {
  const Shape shape = Shape::Of(tensor.shape().dim_sizes());
  return Operand::InMemory(ToDType(tensor.dtype()), shape, shape, tensor.data());
}

}  // namespace tf_dynpool
