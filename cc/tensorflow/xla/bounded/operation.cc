// The XLA kernel of BoundedOperation, which is any pool or resize on static buffers and true sizes.
#include "absl/strings/str_cat.h"
#include "cc/tensorflow/xla/node_lowering.h"

namespace tf_dynpool {
namespace {

absl::Status Malformed(const char* name) {
  return absl::InvalidArgumentError(
      absl::StrCat("BoundedOperation has a wrong `", name, "`. It is not for use by hand."));
}

// Gives the attributes of a serialized node, as a kernel's context would.
struct StoredNode {
  template <typename T>
  absl::Status GetAttr(const char* name, T* value) const {
    return tensorflow::GetNodeAttr(definition, name, value);
  }

  tensorflow::NodeDef definition;
};

// The core reads each kind of geometry in the types that the op's own definition allows.
bool SuitsItsPlace(const Operation& operation, int input, DType type) {
  if (input < operation.data.size() && operation.InputAt(input) != Input::kArgmax) return true;
  switch (operation.InputAt(input)) {
    case Input::kBox:
    case Input::kBoxes: return type == DType::kFloat32;
    case Input::kFillValue:
    case Input::kScale: return type == DType::kFloat64;
    default: return type == DType::kInt32 || type == DType::kInt64;
  }
}

class OperationLowering final : public tensorflow::XlaOpKernel {
 public:
  explicit OperationLowering(tensorflow::OpKernelConstruction* context)
      : XlaOpKernel(context), device_(context->device_type().type_string()) {
    OP_REQUIRES_OK(context, ReadNode(context));
  }

  void Compile(tensorflow::XlaOpKernelContext* context) override {
    OP_REQUIRES_OK(context, Lower(context));
  }

 private:
  absl::Status ReadNode(tensorflow::OpKernelConstruction* context) {
    std::string serialized;
    StoredNode stored;
    std::vector<tensorflow::DataType> types, constants;
    TF_RETURN_IF_ERROR(context->GetAttr("node", &serialized));
    TF_RETURN_IF_ERROR(context->GetAttr("bounded_axes", &bounded_axes_));
    TF_RETURN_IF_ERROR(context->GetAttr("Toperands", &types));
    TF_RETURN_IF_ERROR(context->GetAttr("Tconstants", &constants));
    const Operation* const operation = stored.definition.ParseFromString(serialized)
                                           ? FindOperation(stored.definition.op())
                                           : nullptr;
    if (operation == nullptr) return Malformed("node");
    // Only `scale` may be no tensor or several.
    const int count = types.size(), expected = operation->data.size() + operation->geometry.size();
    const bool has_scale = operation->geometry.Has(Input::kScale);
    if (count < expected - has_scale || count > (has_scale ? kMaxOperands : expected)) {
      return Malformed("operands");
    }
    if (bounded_axes_.size() != types.size() + 1) return Malformed("bounded_axes");
    Node& node = node_.emplace(ReadAttributes(stored), *operation);
    node.xla_constants = constants.size();
    node.input_types.resize(types.size() + constants.size());
    for (int i = 0; i < count + node.xla_constants; ++i) {
      TF_RETURN_IF_ERROR(ToDType(context->input_type(i), &node.input_types[i]));
      if (i < count && !SuitsItsPlace(*operation, i, node.input_types[i]))
        return Malformed("operands");
    }
    return ToDType(context->output_type(0), &node.result_type);
  }

  absl::Status Lower(tensorflow::XlaOpKernelContext* context) const {
    NodeLowering lowering(context, *node_, device_);
    TF_RETURN_IF_ERROR(lowering.ReadOperands());
    const int last = context->num_inputs() - 1;
    int next = node_->input_types.size();
    for (int input = 0; input < node_->OperandCount(); ++input) {
      for (int axis = 0; axis < kMaxRank; ++axis) {
        if ((bounded_axes_[input] >> axis & 1) == 0) continue;
        if (next == last || !HasRank(context, next, 0)) return Malformed("sizes");
        TF_RETURN_IF_ERROR(lowering.SetSize(input, axis, context->Input(next++)));
      }
    }
    std::vector<int64_t> extents;
    TF_RETURN_IF_ERROR(context->ConstantInputAsIntVector(last, &extents));
    if (extents.size() > kMaxRank) return Malformed("capacity");
    const Shape capacity = Shape::Of(extents);
    Shape shape = capacity;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (bounded_axes_.back() >> axis & 1) shape[axis] = kUnknown;
    }
    TF_ASSIGN_OR_RETURN(const Padded result, extents.empty()
                                                 ? lowering.ToTensor(/*is_validity_read=*/true)
                                                 : lowering.ToBuffer(shape, capacity));
    std::vector<xla::XlaOp> sizes = {xla::ConstantR1<int64_t>(context->builder(), {})};
    for (int axis = 0; axis < shape.rank(); ++axis) {
      sizes.push_back(shape[axis] == kUnknown
                          ? xla::Reshape(result.extents[axis], {1})
                          : xla::ConstantR1<int64_t>(context->builder(), {shape[axis]}));
    }
    context->SetOutput(0, result.buffer);
    context->SetOutput(1, xla::ConcatInDim(context->builder(), sizes, 0));
    context->SetOutput(2, result.is_valid);
    return context->builder()->first_error();
  }

  const std::string device_;
  std::optional<Node> node_;
  // For each operand and then for the result, a bit for each axis.
  std::vector<int64_t> bounded_axes_;
};

[[maybe_unused]] const bool kRegisteredOperation = [] {
  auto registration = tensorflow::XlaOpRegistrationBuilder::Name("BoundedOperation");
  registration.CompileTimeConstantInput("xla_constants").CompileTimeConstantInput("capacity");
  RegisterLowering<OperationLowering>("BoundedOperation", registration);
  return true;
}();

}  // namespace
}  // namespace tf_dynpool
