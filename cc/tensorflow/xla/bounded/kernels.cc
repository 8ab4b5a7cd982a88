// The XLA kernels of the ops in cc/tensorflow/bounded_ops.cc.
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cc/tensorflow/bridge.h"
#include "cc/tensorflow/xla/bounded/check.h"
#include "cc/tensorflow/xla/bounded/frame.h"
#include "cc/tensorflow/xla/lowering.h"
#include "xla/hlo/builder/value_inference.h"

namespace tf_dynpool {
namespace {

// One node's inputs and outputs, and the checks that its outputs depend on.
class BoundedNode {
 public:
  BoundedNode(tensorflow::XlaOpKernelContext* context, bool is_cpu, bool is_portable)
      : context_(context), is_cpu_(is_cpu), can_raise_(is_cpu && !is_portable) {}

  tensorflow::XlaOpKernelContext& context() const { return *context_; }
  bool is_cpu() const { return is_cpu_; }

  template <typename T>
  T Attribute(const char* name) const {
    T value{};
    tensorflow::TryGetNodeAttr(context_->op_kernel().def(), name, &value);
    return value;
  }

  absl::StatusOr<Frame> Input(int input) const {
    TF_ASSIGN_OR_RETURN(const xla::Shape shape, context_->InputXlaShape(input));
    return Frame(context_->Input(input), shape);
  }

  // The entries of an integer or boolean input, in row-major order.
  absl::StatusOr<std::vector<Entry>> Entries(
      int input, xla::ValueInferenceMode mode = xla::ValueInferenceMode::kValue) const {
    TF_ASSIGN_OR_RETURN(const Frame frame, Input(input));
    const int64_t count = ProductOf(CapacityOf(frame.shape()));
    const xla::XlaOp flat = xla::Reshape(Cast<int64_t>(frame.buffer()).op(), {count});
    // The analysis gives up on some ops, which only means that the run will tell.
    const auto folded = context_->value_inference().AnalyzeConstant(flat, mode);
    std::vector<Entry> entries;
    for (int64_t i = 0; i < count; ++i) {
      const auto known = folded.ok() ? folded->Get<int64_t>({i}) : std::nullopt;
      const Index value(xla::Reshape(xla::SliceInDim(flat, i, i + 1, 1, 0), {}));
      entries.push_back({known ? Index(*known) : value, known});
    }
    return entries;
  }

  // From the inputs `shape` and `capacity`. An entry that XLA knows gives a static axis.
  absl::StatusOr<FrameShape> OutputShape(bool may_have_remainder = false) {
    TF_ASSIGN_OR_RETURN(const std::vector<Entry> sizes, Entries(1));
    TF_ASSIGN_OR_RETURN(const std::vector<Entry> capacities, Entries(2));
    TF_RETURN_IF_ERROR(CheckLength("capacity", capacities.size(), sizes.size()));
    FrameShape shape;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const auto& [size, known] = sizes[axis];
      if (known && *known < (may_have_remainder ? -1 : 0)) {
        return absl::InvalidArgumentError(absl::StrCat("A size is negative: ", *known, "."));
      }
      if (!known && !capacities[axis].known) return NoBound();
      shape.push_back(known ? Extent::Static(*known)
                            : Extent{size, std::max<int64_t>(*capacities[axis].known, 0), true});
      if (known) continue;
      Require(size >= 0 && size <= shape.back().capacity,
              "A size that follows from size_bound is {}, but must be from 0 to {}. Check that "
              "the input is large enough for this op.",
              {size, shape.back().capacity});
    }
    double elements = 1;
    for (const Extent& extent : shape) elements *= std::max<int64_t>(extent.capacity, 1);
    if (elements * DataTypeSize(context_->expected_output_dtype(0)) > MemoryOf(is_cpu_)) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "A buffer of shape [", absl::StrJoin(CapacityOf(shape), ","),
          "] does not fit in memory. Lower size_bound, or limit this size with tf.minimum."));
    }
    return shape;
  }

  void Require(const Mask& condition, const std::string& message,
               const std::vector<Index>& values) {
    if (can_raise_) {
      requirements_.push_back(
          {condition, absl::StrCat(message, " At `", context_->op_kernel().name(), "`."), values});
    } else {
      is_valid_ = is_valid_ ? *is_valid_ && condition : condition;
    }
  }

  absl::Status Output(int output, const Frame& frame) {
    EmitChecks(std::exchange(requirements_, {}));
    context_->SetOutput(output, frame.Finish(is_valid_));
    return context_->builder()->first_error();
  }

  static absl::Status CheckLength(const char* name, size_t length, size_t expected) {
    if (length == expected) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat(name, " must have ", expected, " entries, but has ", length, "."));
  }

  static absl::Status NoBound() {
    return absl::InvalidArgumentError(
        "A size depends on a run-time value that has no upper bound. Limit it, as in "
        "tf.minimum(size, 512).");
  }

 private:
  tensorflow::XlaOpKernelContext* context_;
  bool is_cpu_, can_raise_;
  std::vector<Requirement> requirements_;
  std::optional<Mask> is_valid_;
};

absl::Status LowerBuffer(BoundedNode& node) {
  TF_ASSIGN_OR_RETURN(Frame frame, node.Input(0));
  frame.FillPadding(Data(xla::Reshape(node.context().Input(1), {})));
  node.context().SetOutput(0, frame.buffer().op());
  return node.context().builder()->first_error();
}

absl::Status LowerCapacity(BoundedNode& node) {
  tensorflow::XlaOpKernelContext& context = node.context();
  TF_ASSIGN_OR_RETURN(const std::vector<Entry> sizes, node.Entries(0));
  TF_ASSIGN_OR_RETURN(const std::vector<Entry> bounds,
                      context.num_inputs() > 1
                          ? node.Entries(1)
                          : node.Entries(0, xla::ValueInferenceMode::kUpperBound));
  TF_RETURN_IF_ERROR(node.CheckLength("bound", bounds.size(), sizes.size()));
  Dims capacities;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (!sizes[i].known && !bounds[i].known) return node.NoBound();
    capacities.push_back(sizes[i].known ? *sizes[i].known : *bounds[i].known);
  }
  const xla::XlaOp values = xla::Reshape(xla::ConstantR1<int64_t>(context.builder(), capacities),
                                         Array(context.Input(0)).dims());
  context.SetOutput(0, xla::ConvertElementType(values, context.output_xla_type(0)));
  return absl::OkStatus();
}

absl::Status LowerWindow(BoundedNode& node) {
  TF_ASSIGN_OR_RETURN(Frame frame, node.Input(0));
  TF_ASSIGN_OR_RETURN(const FrameShape shape, node.OutputShape());
  TF_ASSIGN_OR_RETURN(const std::vector<Entry> start, node.Entries(3));
  TF_RETURN_IF_ERROR(node.CheckLength("shape", shape.size(), frame.rank()));
  TF_RETURN_IF_ERROR(node.CheckLength("start", start.size(), frame.rank()));
  frame.FillPadding(frame.Zero());
  for (int axis = 0; axis < frame.rank(); ++axis) frame.Window(axis, start[axis], shape[axis]);
  return node.Output(0, frame);
}

absl::Status LowerSumTo(BoundedNode& node) {
  TF_ASSIGN_OR_RETURN(Frame frame, node.Input(0));
  TF_ASSIGN_OR_RETURN(const FrameShape shape, node.OutputShape());
  TF_RETURN_IF_ERROR(node.CheckLength("shape", shape.size(), frame.rank()));
  frame.FillPadding(frame.Zero());
  for (int axis = 0; axis < frame.rank(); ++axis) frame.SumTo(axis, shape[axis]);
  return node.Output(0, frame);
}

absl::Status LowerReshape(BoundedNode& node) {
  TF_ASSIGN_OR_RETURN(Frame frame, node.Input(0));
  TF_ASSIGN_OR_RETURN(FrameShape shape, node.OutputShape(/*may_have_remainder=*/true));
  const auto is_remainder = [](const Extent& extent) { return extent.capacity == -1; };
  const auto remainder = std::find_if(shape.begin(), shape.end(), is_remainder);
  if (remainder != shape.end()) {
    *remainder = Extent::Static(1);
    const int64_t others = std::max<int64_t>(ProductOf(CapacityOf(shape)), 1);
    const int64_t capacity = (ProductOf(CapacityOf(frame.shape())) + others - 1) / others;
    const Index size = CountOf(frame.shape()) / Max(CountOf(shape), Index(1));
    const auto is_bounded = [](const Extent& extent) { return extent.is_bounded; };
    const bool varies =
        node.Attribute<bool>("bounded_remainder") &&
        (absl::c_any_of(shape, is_bounded) || absl::c_any_of(frame.shape(), is_bounded));
    *remainder =
        varies ? Extent{Min(size, Index(capacity)), capacity, true} : Extent::Static(capacity);
  }
  if (absl::c_any_of(shape, is_remainder)) {
    return absl::InvalidArgumentError("Only one entry of a shape may be -1.");
  }
  std::vector<Index> values = {CountOf(frame.shape())};
  for (const Extent& extent : shape) values.push_back(extent.size);
  node.Require(
      values[0] == CountOf(shape),
      absl::StrCat("Cannot reshape {} values to [",
                   absl::StrJoin(std::vector<std::string>(shape.size(), "{}"), ", "), "]."),
      values);
  frame.Reshape(shape);
  return node.Output(0, frame);
}

// The extent that two axes have together. A static one wins, unless it is a 1 that broadcasts.
Extent Joined(const Extent& a, const Extent& b, bool broadcasts) {
  if (!a.is_bounded) return broadcasts && a.capacity == 1 ? b : a;
  if (!b.is_bounded) return broadcasts && b.capacity == 1 ? a : b;
  if (!broadcasts) return {a.size, std::min(a.capacity, b.capacity), true};
  return {Select(a.size == 1, b.size, a.size), std::max(a.capacity, b.capacity), true};
}

absl::Status LowerJoin(BoundedNode& node) {
  const auto labels = node.Attribute<std::vector<int32_t>>("labels");
  const bool broadcasts = node.Attribute<bool>("broadcasts");
  std::vector<Frame> frames;
  size_t axes = 0;
  for (int i = 0; i < node.context().num_inputs(); ++i) {
    TF_ASSIGN_OR_RETURN(const Frame frame, node.Input(i));
    frames.push_back(frame);
    axes += frame.rank();
  }
  TF_RETURN_IF_ERROR(node.CheckLength("labels", labels.size(), axes));
  const auto for_each_labelled_axis = [&](auto visit) {
    auto label = labels.begin();
    for (Frame& frame : frames) {
      for (int axis = 0; axis < frame.rank(); ++axis, ++label) {
        if (*label >= 0) visit(frame, axis, *label);
      }
    }
  };
  std::map<int32_t, Extent> joined;
  for_each_labelled_axis([&](Frame& frame, int axis, int32_t label) {
    const auto [place, is_new] = joined.emplace(label, frame.shape()[axis]);
    if (!is_new) place->second = Joined(place->second, frame.shape()[axis], broadcasts);
  });
  for_each_labelled_axis([&](Frame& frame, int axis, int32_t label) {
    const Extent& extent = joined.at(label);
    const Index size = frame.shape()[axis].size;
    node.Require(size == extent.size || (Mask(broadcasts) && size == 1),
                 "Incompatible shapes: axis {} has size {} in one tensor and {} in another. Resize "
                 "or crop one to the size of the other.",
                 {axis, extent.size, size});
    broadcasts ? frame.Broadcast(axis, extent) : frame.Window(axis, {0, 0}, extent);
  });
  for (size_t i = 0; i < frames.size(); ++i) TF_RETURN_IF_ERROR(node.Output(i, frames[i]));
  return absl::OkStatus();
}

absl::Status LowerCheck(BoundedNode& node) {
  TF_ASSIGN_OR_RETURN(const std::vector<Entry> condition, node.Entries(1));
  TF_RETURN_IF_ERROR(node.CheckLength("condition", condition.size(), 1));
  TF_ASSIGN_OR_RETURN(const std::vector<Entry> entries, node.Entries(2));
  const auto message = node.Attribute<std::string>("message");
  std::vector<Index> values;
  for (const Entry& entry : entries) values.push_back(entry.value);
  if (condition[0].known != 1) node.Require(condition[0].value != 0, message, values);
  TF_ASSIGN_OR_RETURN(const Frame frame, node.Input(0));
  return node.Output(0, frame);
}

// No pattern of XLA's simplifier sees through setting a size, and its padder then removes that.
absl::Status LowerFence(BoundedNode& node) {
  if (node.is_cpu()) {
    node.context().SetOutput(0, node.context().Input(0));
    return absl::OkStatus();
  }
  TF_ASSIGN_OR_RETURN(Frame frame, node.Input(0));
  // XLA:GPU packs a bounded result as if it were row-major, whatever layout it has chosen.
  if (node.Attribute<bool>("is_result")) frame.MakeRowMajor();
  return node.Output(0, frame);
}

absl::Status LowerRefusal(BoundedNode& node) {
  return absl::InvalidArgumentError(node.Attribute<std::string>("message"));
}

template <absl::Status (*lower)(BoundedNode&)>
class BoundedLowering final : public tensorflow::XlaOpKernel {
 public:
  explicit BoundedLowering(tensorflow::OpKernelConstruction* context)
      : XlaOpKernel(context),
        is_cpu_(context->device_type().type_string() == tensorflow::DEVICE_CPU_XLA_JIT) {}

  void Compile(tensorflow::XlaOpKernelContext* context) override {
    bool is_portable;
    OP_REQUIRES_OK(context, ToTensorFlow(ReadPortableSetting(&is_portable)));
    const Scope scope(context->builder());
    BoundedNode node(context, is_cpu_, is_portable);
    OP_REQUIRES_OK(context, lower(node));
  }

 private:
  const bool is_cpu_;
};

template <absl::Status (*lower)(BoundedNode&)>
void RegisterBounded(const char* name, const char* constant_input = nullptr) {
  auto registration = tensorflow::XlaOpRegistrationBuilder::Name(name);
  if (constant_input) registration.CompileTimeConstantInput(constant_input);
  // An op that takes a capacity must not make XLA compile for each value of the size.
  if (lower == LowerCapacity) registration.IsMetadataOp();
  RegisterLowering<BoundedLowering<lower>>(name, registration);
}

[[maybe_unused]] const bool kRegisteredBounded = [] {
  RegisterBounded<LowerBuffer>("BoundedBuffer");
  RegisterBounded<LowerCapacity>("BoundedCapacity");
  RegisterBounded<LowerWindow>("BoundedWindow", "capacity");
  RegisterBounded<LowerSumTo>("BoundedSumTo", "capacity");
  RegisterBounded<LowerReshape>("BoundedReshape", "capacity");
  RegisterBounded<LowerJoin>("BoundedJoin");
  RegisterBounded<LowerCheck>("BoundedCheck");
  RegisterBounded<LowerFence>("BoundedFence");
  RegisterBounded<LowerRefusal>("BoundedRefusal");
  return true;
}();

}  // namespace
}  // namespace tf_dynpool
