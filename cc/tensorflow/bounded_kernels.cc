// The ops of cc/tensorflow/bounded_ops.cc outside XLA, where they touch no data on any device.
#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cc/tensorflow/check_message.h"
#include "cc/tensorflow/register_kernel.h"

namespace tf_dynpool {
namespace {

class PassThrough : public tensorflow::OpKernel {
 public:
  using OpKernel::OpKernel;

  bool IsExpensive() override { return false; }

  void Compute(tensorflow::OpKernelContext* context) override {
    for (int i = 0; i < context->num_outputs(); ++i) context->set_output(i, context->input(i));
  }
};

std::vector<int64_t> IntegersOf(const tensorflow::Tensor& tensor) {
  const auto values = tensor.flat<int32_t>();
  return {values.data(), values.data() + values.size()};
}

class WholeWindow final : public PassThrough {
 public:
  using PassThrough::PassThrough;

  void Compute(tensorflow::OpKernelContext* context) override {
    const tensorflow::TensorShape& whole = context->input(0).shape();
    const std::vector<int64_t> shape = IntegersOf(context->input(1));
    std::vector<int64_t> start;
    if (context->num_inputs() > 3) start = IntegersOf(context->input(3));
    const auto extents = whole.dim_sizes();
    OP_REQUIRES(context,
                std::equal(shape.begin(), shape.end(), extents.begin(), extents.end()) &&
                    std::all_of(start.begin(), start.end(), [](int64_t n) { return n == 0; }),
                absl::InvalidArgumentError(absl::StrCat(
                    "Expected a tensor of shape [", absl::StrJoin(shape, ","), "], but got ",
                    whole.DebugString(), ". Check the sizes that reach this op.")));
    PassThrough::Compute(context);
  }
};

class Reshaping final : public PassThrough {
 public:
  using PassThrough::PassThrough;

  void Compute(tensorflow::OpKernelContext* context) override {
    const tensorflow::Tensor& input = context->input(0);
    const std::vector<int64_t> given = IntegersOf(context->input(1));
    std::vector<int64_t> extents = given;
    const auto remainder = std::find(extents.begin(), extents.end(), -1);
    if (remainder != extents.end()) {
      int64_t rest = input.NumElements();
      for (const int64_t extent : given) rest /= std::max<int64_t>(extent, 1);
      *remainder = rest;
    }
    tensorflow::TensorShape shape;
    tensorflow::Tensor output;
    OP_REQUIRES(context,
                tensorflow::TensorShape::BuildTensorShape(extents, &shape).ok() &&
                    output.CopyFrom(input, shape),
                absl::InvalidArgumentError(absl::StrCat("Cannot reshape a tensor of shape ",
                                                        input.shape().DebugString(), " to [",
                                                        absl::StrJoin(given, ","), "].")));
    context->set_output(0, output);
  }
};

class Checking final : public PassThrough {
 public:
  explicit Checking(tensorflow::OpKernelConstruction* context) : PassThrough(context) {
    OP_REQUIRES_OK(context, context->GetAttr("message", &message_));
  }

  void Compute(tensorflow::OpKernelContext* context) override {
    const auto condition = context->input(1).flat<bool>();
    OP_REQUIRES(context, condition.size() == 1 && condition(0),
                absl::InvalidArgumentError(FillIn(message_, IntegersOf(context->input(2)))));
    PassThrough::Compute(context);
  }

 private:
  std::string message_;
};

class Raising final : public PassThrough {
 public:
  explicit Raising(tensorflow::OpKernelConstruction* context) : PassThrough(context) {
    OP_REQUIRES_OK(context, context->GetAttr("messages", &messages_));
  }

  void Compute(tensorflow::OpKernelContext* context) override {
    const auto is_valid = context->input(0).flat<bool>();
    const auto failure = context->input(1).flat<int64_t>();
    OP_REQUIRES(context, is_valid.size() == 1 && is_valid(0),
                absl::InvalidArgumentError(
                    MessageOf(messages_, {failure.data(), failure.data() + failure.size()})));
    PassThrough::Compute(context);
  }

 private:
  std::vector<std::string> messages_;
};

template <typename Kernel>
void RegisterOnEveryDevice(const char* name, std::initializer_list<const char*> in_host_memory) {
  for (const char* device : {tensorflow::DEVICE_CPU, tensorflow::DEVICE_DEFAULT}) {
    tensorflow::KernelDefBuilder definition(name);
    for (const char* argument : in_host_memory) definition.HostMemory(argument);
    RegisterKernel<Kernel>(definition.Device(device));
  }
}

[[maybe_unused]] const bool kRegisteredPassThrough = [] {
  RegisterOnEveryDevice<WholeWindow>("BoundedWindow", {"shape", "capacity", "start"});
  RegisterOnEveryDevice<WholeWindow>("BoundedSumTo", {"shape", "capacity"});
  RegisterOnEveryDevice<Reshaping>("BoundedReshape", {"shape", "capacity"});
  RegisterOnEveryDevice<PassThrough>("BoundedBuffer", {"fill"});
  RegisterOnEveryDevice<PassThrough>("BoundedCapacity", {"size", "bound", "output"});
  RegisterOnEveryDevice<PassThrough>("BoundedJoin", {});
  RegisterOnEveryDevice<Checking>("BoundedCheck", {"condition", "values"});
  RegisterOnEveryDevice<Raising>("BoundedRaise", {"is_valid", "failure", "may_go_on"});
  RegisterOnEveryDevice<PassThrough>("BoundedFence", {});
  RegisterOnEveryDevice<PassThrough>("BoundedRefusal", {});
  return true;
}();

}  // namespace
}  // namespace tf_dynpool
