// The XLA kernel of every op in the table.
#include "cc/tensorflow/xla/node_lowering.h"

namespace tf_dynpool {
namespace {

class Lowering final : public tensorflow::XlaOpKernel {
 public:
  explicit Lowering(tensorflow::OpKernelConstruction* context)
      : XlaOpKernel(context),
        node_(context, *this),
        device_(context->device_type().type_string()) {}

  void Compile(tensorflow::XlaOpKernelContext* context) override {
    NodeLowering lowering(context, node_, device_);
    OP_REQUIRES_OK(context, lowering.ReadOperands());
    const absl::StatusOr<Padded> result = lowering.ToTensor(/*is_validity_read=*/false);
    OP_REQUIRES_OK(context, result.status());
    context->SetOutput(0, result->buffer);
    OP_REQUIRES_OK(context, context->builder()->first_error());
  }

 private:
  const Node node_;
  const std::string device_;
};

[[maybe_unused]] const bool kRegistered = [] {
  for (const Operation& operation : kOperations) {
    auto registration = tensorflow::XlaOpRegistrationBuilder::Name(operation.name);
    if (operation.HasXlaConstants()) registration.CompileTimeConstantInput("xla_constants");
    RegisterLowering<Lowering>(operation.name, registration);
  }
  return true;
}();

}  // namespace
}  // namespace tf_dynpool
