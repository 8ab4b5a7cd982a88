// Translates between the types of XLA's FFI and the core's.
#pragma once

#include "cc/core/dtype.h"
#include "cc/core/status.h"
#include "xla/ffi/api/ffi.h"

namespace xla::ffi {
// TensorFlow exports this in every supported version, and declares it only in some.
const XLA_FFI_Api* GetXlaFfiApi();
}  // namespace xla::ffi

namespace tf_dynpool {

namespace ffi = xla::ffi;
using Integers = ffi::Span<const int64_t>;

inline DType ToDType(ffi::DataType type) {
  switch (type) {
    case ffi::F16: return DType::kFloat16;
    case ffi::BF16: return DType::kBFloat16;
    case ffi::F32: return DType::kFloat32;
    case ffi::F64: return DType::kFloat64;
    case ffi::S8: return DType::kInt8;
    case ffi::S16: return DType::kInt16;
    case ffi::S32: return DType::kInt32;
    case ffi::S64: return DType::kInt64;
    case ffi::U16: return DType::kUInt16;
    case ffi::U32: return DType::kUInt32;
    case ffi::U64: return DType::kUInt64;
    default: return DType::kUInt8;
  }
}

inline ffi::Error ToFfi(const Status& status) {
  switch (status.code()) {
    case Status::Code::kOk: return ffi::Error::Success();
    case Status::Code::kOutOfMemory: return {ffi::ErrorCode::kResourceExhausted, status.message()};
    case Status::Code::kDeviceFailure: return {ffi::ErrorCode::kInternal, status.message()};
    default: return {ffi::ErrorCode::kInvalidArgument, status.message()};
  }
}

}  // namespace tf_dynpool
