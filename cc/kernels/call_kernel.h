// What the kernels of all ops and devices share: they unpack tensors, and allocate the result.
#pragma once

#include "cc/kernels/host_memory.h"
#include "cc/ops/bridge.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tf_dynpool {

class CallKernel : public tensorflow::OpKernel {
 public:
  explicit CallKernel(tensorflow::OpKernelConstruction* context);
  void Compute(tensorflow::OpKernelContext* context) final;

 private:
  // The most bytes that a result could get. It may be slow.
  virtual int64_t MemoryLimit(tensorflow::OpKernelContext* context) const = 0;
  virtual Status Fill(tensorflow::OpKernelContext* context, const Call& call,
                      const Operand& result) const = 0;

  const Operation& operation_;
  const Attributes attributes_;
};

class CpuKernel final : public CallKernel {
 public:
  using CallKernel::CallKernel;

 private:
  int64_t MemoryLimit(tensorflow::OpKernelContext*) const override { return HostMemoryBytes(); }
  Status Fill(tensorflow::OpKernelContext* context, const Call& call,
              const Operand& result) const override;
};

}  // namespace tf_dynpool
