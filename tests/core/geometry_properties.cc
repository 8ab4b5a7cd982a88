#include "tests/core/properties.h"
#include "tests/core/reference.h"

namespace tf_dynpool::testing {
namespace {

// A call without buffers.
class Distorted {
 public:
  Distorted(const Case& start, Choices& choices)
      : choices_(choices),
        operation_(start.operation),
        options_(start.options),
        operands_(start.InMemory()),
        result_type_(start.result_type) {
    for (Operand& operand : operands_) operand.data = nullptr;
    if (operation_ == &kOperations[0] && choices.Chance(2)) AskForShapeOnly();
    for (int changes = static_cast<int>(choices.Between(1, 5)); changes > 0; --changes) {
      Operand& operand = operands_[choices.Between(0, operands_.size() - 1)];
      const bool is_data = &operand < &operands_[operation_->data.size()];
      choices.Chance(8)              ? ChangeOptions()
      : choices.Chance(8)            ? ChangeRank(operand)
      : is_data || choices.Chance(8) ? ChangeExtent(operand)
                                     : ChangeValue(operand);
    }
    if (operation_->IsGradient() && operation_->family < Family::kWarp && !choices.Chance(4))
      MatchGradients();
    for (Operand& operand : operands_) operand.capacity = operand.shape;
  }

  Call call() const {
    return {*operation_,
            options_,
            {operands_.data(), static_cast<int>(operands_.size())},
            result_type_};
  }

  // As a shape function sees it or, if it `keeps_ranks`, XLA.
  void Hide(bool keeps_ranks) {
    for (Operand& operand : operands_) {
      for (int axis = 0; axis < std::min(operand.shape.rank(), kMaxRank); ++axis) {
        if (choices_.Chance(4)) operand.shape[axis] = kUnknown;
      }
      if (!keeps_ranks && choices_.Chance(6)) operand.shape = {};
      for (int i = 0; i < Operand::kMaxValues; ++i) {
        if (operand.Length() == kUnknown || choices_.Chance(4))
          operand.integers[i] = {}, operand.floats[i] = {};
      }
    }
  }

 private:
  int64_t Number() { return choices_.Chance(3) ? choices_.Between(0, 9) : choices_.Extreme(); }

  void AskForShapeOnly() {
    operation_ = &kOperations[kDataOperations];
    options_.size_bound = Shape::OfRank(0);
    const Shape input = operands_[0].shape, vector = Shape::Of(std::array{input.rank()});
    operands_[0] = Operand::InMemory(DType::kInt64, vector, vector, input.begin());
    operands_[0].data = nullptr;
  }

  // Only those that the op has.
  void ChangeOptions() {
    if (choices_.Chance(2) && operation_->HasXlaConstants()) {
      options_.size_bound = Shape::OfRank(
          static_cast<int>(choices_.Chance(4) ? choices_.Between(0, 20) : choices_.Between(1, 3)));
      for (int i = 0; i < kMaxRank; ++i) options_.size_bound[i] = Number();
    } else if (operation_->family >= Family::kCrop || operation_->HasBox() || operation_->Pads()) {
      options_.channels_first ^= true;
    } else if (operation_->family == Family::kResize) {
      bool* const flags[] = {&options_.align_corners, &options_.preserve_aspect_ratio,
                             &options_.channels_first};
      *flags[choices_.Between(0, 2)] ^= true;
      options_.fixed_point ^= !operation_->IsGradient() && choices_.Chance(4);
      if (choices_.Chance(8) && options_.spatial_rank != 2) options_.spatial_rank = Number();
      if (choices_.Chance(2))
        operands_.push_back(Operand::At(DType::kFloat64, Shape::OfRank(0), {}, nullptr));
      if (choices_.Chance(2) && operands_.back().dtype == DType::kFloat64)
        ChangeValue(operands_.back());
      FillValues(operands_.back());
    } else if (choices_.Chance(2)) {
      options_.spatial_rank = Number();
    } else {
      options_.padding = static_cast<Padding>(choices_.Between(0, 2));
    }
  }

  void ChangeRank(Operand& operand) {
    const Shape old = operand.shape;
    operand.shape =
        Shape::OfRank(static_cast<int>(choices_.Between(0, choices_.Chance(4) ? 20 : 5)));
    for (int axis = 0; axis < kMaxRank; ++axis)
      operand.shape[axis] = axis < old.rank() ? old[axis] : choices_.Between(0, 2);
    FillValues(operand);
  }

  void ChangeExtent(Operand& operand) {
    const int last = std::clamp(operand.shape.rank(), 1, kMaxRank) - 1;
    operand.shape[static_cast<int>(choices_.Between(0, last))] = std::max<int64_t>(Number(), 0);
    FillValues(operand);
  }

  void ChangeValue(Operand& operand) {
    if (operand.Length() <= 0) return;
    const int64_t i =
        choices_.Between(0, std::min<int64_t>(operand.Length(), Operand::kMaxValues) - 1);
    const double floats[] = {NAN, INFINITY, 1e308, 5e-324, 1.0 * Number(), 1.0 / Number(), 0.7f};
    if (operand.dtype == DType::kFloat64) {
      operand.floats[i] = floats[choices_.Between(0, std::size(floats) - 1)];
    } else {
      operand.integers[i] = Number();
    }
  }

  // Gives geometry as many values as its shape says.
  void FillValues(Operand& operand) {
    const bool is_data = &operand < &operands_[operation_->data.size()];
    for (int i = 0; i < Operand::kMaxValues; ++i) {
      if (is_data || i >= operand.Length()) {
        operand.integers[i] = {}, operand.floats[i] = {};
      } else if (operand.dtype == DType::kFloat64) {
        operand.floats[i] = operand.floats[i].value_or(1);
      } else {
        operand.integers[i] = operand.integers[i].value_or(1);
      }
    }
  }

  // Else a changed gradient op would hardly ever be valid.
  void MatchGradients() {
    const int data = operation_->data.size();
    std::vector<Operand> forward = operands_;
    forward.erase(forward.begin() + 1, forward.begin() + data);
    const Operation& op = *(operation_ - static_cast<int>(operation_->role));
    const auto geometry = GeometryOf(
        {op, options_, {forward.data(), static_cast<int>(forward.size())}, result_type_});
    for (int i = 1; geometry && i < data; ++i)
      operands_[i].shape = Shape::Of(i == data - 1 ? geometry->output : geometry->input);
  }

  Choices& choices_;
  const Operation* operation_;
  Options options_;
  std::vector<Operand> operands_;
  DType result_type_;
};

}  // namespace

std::string CheckGeometry(const Case& start, Choices& choices) {
  Distorted distorted(start, choices);
  const Call call = distorted.call();
  const auto complain = [&](const auto&... parts) {
    return Describe(call) + "\n" + InvalidArgument(parts...).message();
  };
  const std::optional<ReferenceGeometry> geometry = GeometryOf(call);
  Shape shape, output, partial, capacity;
  Status status = ResultShape(call, &shape);
  if (status.ok() != geometry.has_value())
    return complain("Validation says \"", status.message(), "\"");
  if (geometry && !(ForwardShape(call, &output).ok() && output.IsFullyKnown() &&
                    output.IsCompatibleWith(Shape::Of(geometry->output)))) {
    return complain("The output is ", output, ", not ", Shape::Of(geometry->output));
  }

  const bool is_compiled = choices.Chance(2);
  distorted.Hide(is_compiled);
  status = ResultShape(call, &partial);
  if (geometry && !(status.ok() && partial.IsCompatibleWith(shape))) {
    return complain("Partly known, ", shape, " becomes ", partial, ": \"", status.message(), "\"");
  }
  if (!is_compiled || !status.ok() || !ResultCapacity(call, partial, &capacity).ok()) return {};
  if (geometry && capacity.IsFullyKnown() && !Fits(shape, capacity))
    return complain(shape, " exceeds the capacity ", capacity);
  return {};
}

}  // namespace tf_dynpool::testing
