// What the kernels of all ops and devices share: they unpack tensors, and allocate the result.
#pragma once

#include "cc/host/host_memory.h"
#include "cc/tensorflow/bridge.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tf_dynpool {

class CallKernel : public tensorflow::OpKernel {
 public:
  explicit CallKernel(tensorflow::OpKernelConstruction* context)
      : OpKernel(context), node_(context, *this) {}
  void Compute(tensorflow::OpKernelContext* context) final;

 private:
  // Whether the checks may read an input.
  virtual bool IsOnHost(const Operation& operation, int input) const {
    return input >= operation.data.size();
  }
  // The most bytes that a result could get. It may be slow.
  virtual int64_t MemoryLimit(tensorflow::OpKernelContext* context) const = 0;
  virtual Status Fill(tensorflow::OpKernelContext* context, const Call& call,
                      const Operand& result) const = 0;

  const Node node_;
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
