// Lowers a call to plain HLO, for back ends where our kernels are not registered.
#include "cc/core/geometry/call_geometry.h"
#include "cc/tensorflow/xla/emitters.h"
#include "cc/tensorflow/xla/portable/engines.h"
#include "cc/tensorflow/xla/portable/resolver.h"
#include "cc/tensorflow/xla/portable/unpool.h"
#include "cc/tensorflow/xla/portable/warp.h"

namespace tf_dynpool {
namespace {

// The engines see one batch axis.
class Emitter {
 public:
  explicit Emitter(const LoweredCall& lowered)
      : lowered_(lowered),
        call_(lowered.call),
        options_(call_.options),
        role_(call_.operation.role),
        type_(lowered.buffer.element_type()),
        rank_(options_.PoolRank()),
        resolver_(lowered) {}

  absl::StatusOr<Padded> Emit() {
    for (int i = call_.operation.data.size(); i < call_.operands.count; ++i) {
      const Shape& shape = call_.operands[i].shape;
      const bool is_per_box = call_.operation.InputAt(i) == Input::kBoxIndices;
      if (shape.rank() > 0 && shape[shape.rank() - 1] == kUnknown && !is_per_box) {
        return absl::InvalidArgumentError(
            absl::StrCat("Input ", i,
                         " holds geometry whose length is known only in the run, which this back "
                         "end cannot compile. Pass its entries as a list."));
      }
    }
    Status status = CallResolution(resolver_, call_, &geometry_).Resolve();
    if (status.ok() && call_.operation.family == Family::kWarp) {
      status = CheckWarpCapacity(call_.Source().capacity);
    }
    for (int i = 0; call_.operation.family == Family::kUnpool && i < call_.operands.count; ++i) {
      const Shape& capacity = call_.operands[i].capacity;
      if (!status.ok() || capacity.Product(0, capacity.rank()) <= kMaxExtent) continue;
      status = InvalidArgument("This back end cannot unpool a tensor of shape ", capacity,
                               ", which has 2^31 elements or more. Unpool it in parts.");
    }
    if (!status.ok()) return absl::InvalidArgumentError(status.message());
    const Data result(xla::Reshape(Compute().op(), lowered_.buffer.dimensions()));
    const Data invalid(IsInteger(call_.result_type) ? xla::Zero(Scope::Builder(), type_)
                                                    : xla::NanValue(Scope::Builder(), type_));
    Padded padded = {
        Select(resolver_.is_valid(), result, invalid).op(), {}, resolver_.is_valid().op()};
    const Extents<Index>& shape = geometry_.result;
    for (int axis = 0; axis < lowered_.shape.rank(); ++axis) {
      // An invalid result has the size of its bound, so that its NaNs show.
      const Index capacity = lowered_.buffer.dimensions(axis);
      const Mask has_size = call_.operation.HasLike() || resolver_.is_valid();
      padded.extents.push_back(Select(has_size, Clamp(shape[axis], 0, capacity), capacity).op());
    }
    return padded;
  }

 private:
  Data Compute() {
    if (role_ == Role::kOutputShape) {
      std::vector<xla::XlaOp> shape;
      for (int i = 0; i < rank_; ++i) shape.push_back(xla::Reshape(geometry_.output[i].op(), {1}));
      return Data(xla::ConvertElementType(xla::ConcatInDim(Scope::Builder(), shape, 0), type_));
    }
    if (call_.operation.family == Family::kWarp) return EmitWarp(lowered_, geometry_);
    if (call_.operation.family == Family::kUnpool)
      return EmitUnpool(lowered_, geometry_, resolver_);
    // These shapes do not come from the builder, which has none once it has met an error.
    const Operand &source = call_.Source(), &moved = call_.Values();
    const bool is_crop = call_.operation.family == Family::kCrop;
    const Shape of_input = CapacityFor(source),
                of_values = role_ == Role::kGrad ? CapacityFor(moved) : of_input;
    const Shape of_result = Shape::Of(lowered_.buffer.dimensions());
    const std::optional<Boxes> boxes = is_crop ? std::optional(ReadBoxes()) : std::nullopt;
    const Dims result = WithOneBatchAxis(of_result), input_dims = WithOneBatchAxis(of_input);
    if (of_input.IsEmpty() || of_values.IsEmpty() || of_result.IsEmpty() ||
        (boxes && boxes->images.dims() == Dims{0})) {
      return Data(BroadcastTo(OfEmptyWindow(), result));
    }
    const Data input = DataOperand(source, of_input), values = DataOperand(moved, of_values);
    const std::vector<Pass> passes =
        MakePasses(input_dims, role_ == Role::kGrad ? WithOneBatchAxis(of_values) : result);
    if (boxes) return EmitCrops(call_, passes, *boxes, values, result, type_);
    if (call_.operation.Pads()) return EmitResizeWithPad(call_, passes, values, Fill(), type_);
    if (call_.operation.family == Family::kResize) return EmitResize(call_, passes, values, type_);
    if (call_.operation.engine == Engine::kWeightedSum) {
      return EmitAverage(call_, passes, geometry_.windows, values, type_);
    }
    const Data pooled =
        EmitWindowMax(call_.operation, passes, input, values, FlatIndices(input_dims));
    return Data(xla::ConvertElementType(pooled.op(), type_));
  }

  Array OfEmptyWindow() const {
    if (role_ == Role::kArgmax) return Array(xla::ConvertElementType(Index(-1).op(), type_));
    const bool is_max = call_.operation.engine == Engine::kWindowMax && role_ == Role::kForward;
    const auto loser = call_.operation.extreme == Extreme::kMaximum ? xla::MinValue : xla::MaxValue;
    return Array((is_max ? loser : xla::Zero)(Scope::Builder(), type_));
  }

  Hlo<double> Fill() const {
    return call_.HasFill() ? resolver_.Float(call_[Input::kFillValue], 0) : 0;
  }

  // `view` shapes each column of a table of boxes.
  template <typename View>
  static BoxOf<Hlo<float>> CornersOf(xla::XlaOp table, int last_axis, View view) {
    const auto column = [&](int i) {
      return Hlo<float>(view(xla::SliceInDim(table, i, i + 1, 1, last_axis)));
    };
    return {{column(0), column(2)}, {column(1), column(3)}};
  }

  Boxes ReadBoxes() {
    const Operand &table = call_[Input::kBoxes], &indices = call_[Input::kBoxIndices];
    const Shape list = Shape::Of(std::array{table.capacity[0]});
    const bool has_ratio = call_.operation.geometry.Has(Input::kSamplingRatio);
    const Boxes boxes = {
        CornersOf(lowered_.Of(table).buffer, 1,
                  [&](xla::XlaOp op) { return xla::Reshape(op, {list[0]}); }),
        Cast<int64_t>(Array(WithCapacity(lowered_.Of(indices).buffer, indices, list))),
        Clamp(geometry_.output[0], 0, list[0]),
        has_ratio ? resolver_.Integer(call_[Input::kSamplingRatio], 0) : 0, Fill()};
    const Mask is_sound = IsFinite(boxes.corners) && IsInBatch(boxes.images, geometry_.input[0]);
    resolver_.Note(is_sound || Positions(1, 0, list[0]) >= boxes.count);
    return boxes;
  }

  // Gives each of the two passes its side of the box of each image.
  void PlaceBox(std::vector<Pass>& passes, const Dims& per_example) {
    const Operand& table = call_[Input::kBox];
    const int last = table.shape.rank() - 1, batch_rank = options_.BatchRank(geometry_.input.rank);
    Shape capacity = table.capacity;
    for (int axis = 0; axis < last; ++axis) capacity[axis] = lowered_.buffer.dimensions(axis);
    const auto corners = CornersOf(
        WithCapacity(lowered_.Of(table).buffer, table, capacity), last,
        [&](xla::XlaOp op) { return xla::Reshape(op, last == 0 ? Dims{} : per_example); });
    const Dims batch(lowered_.buffer.dimensions().begin(),
                     lowered_.buffer.dimensions().begin() + batch_rank);
    Mask is_padding = false;
    for (int axis = 0; axis < batch_rank; ++axis) {
      is_padding = is_padding || Positions(batch_rank, axis, batch[axis]) >= geometry_.input[axis];
    }
    Pass &cols = passes[0], &rows = passes[1];
    resolver_.Note(IsWithin(corners, rows.input, cols.input) ||
                   Mask(xla::Reshape(BroadcastTo(is_padding, batch), per_example)));
    rows.box = corners.rows;
    cols.box = corners.cols;
    for (Pass& pass : passes) pass.input = Index(BroadcastTo(pass.input, per_example));
  }

  Dims WithOneBatchAxis(const Shape& capacity) const {
    const int batch_rank = options_.BatchRank(capacity.rank());
    Dims dims = {capacity.Product(0, batch_rank)};
    dims.insert(dims.end(), capacity.begin() + batch_rank, capacity.end());
    return dims;
  }

  // An operand's own on the axes that are pooled or resized, and the result's on the others.
  Shape CapacityFor(const Operand& operand) const {
    Shape capacity = operand.capacity;
    const int rank = capacity.rank(), channels = options_.ChannelAxis(rank);
    const bool shares_batch = call_.operation.family != Family::kCrop;
    for (int axis = 0; shares_batch && axis < options_.BatchRank(rank); ++axis)
      capacity[axis] = lowered_.buffer.dimensions(axis);
    if (!MayPoolChannels()) capacity[channels] = lowered_.buffer.dimensions(channels);
    return capacity;
  }

  Data DataOperand(const Operand& operand, const Shape& capacity) const {
    const xla::XlaOp buffer = WithCapacity(lowered_.Of(operand).buffer, operand, capacity);
    return Data(xla::Reshape(buffer, WithOneBatchAxis(capacity)));
  }

  bool MayPoolChannels() const {
    return call_.operation.family == Family::kPool &&
           call_.operation.engine == Engine::kWindowMax && !options_.fixed_channels &&
           call_[Input::kKsize].Length() == rank_ && call_[Input::kStrides].Length() == rank_;
  }

  std::vector<Pass> MakePasses(const Dims& input, const Dims& output) {
    std::vector<Pass> passes;
    Dims per_example(rank_, 1);
    per_example[0] = input[0];
    // Counted from the last, as stock resizes along the width first.
    for (int axis = rank_ - 1; axis > 0; --axis) {
      if (axis == options_.ChannelAxis(rank_) && !MayPoolChannels()) continue;
      const int original = axis + geometry_.input.rank - rank_;
      Pass pass = {rank_,
                   axis,
                   input[axis],
                   output[axis],
                   geometry_.input[original],
                   Clamp(geometry_.output[original], 0, output[axis])};
      if (const Extents<Index>& sizes = resolver_.valid_size(); sizes.rank != kUnknown) {
        const Index size = sizes[axis - options_.FirstSpatialAxis(rank_)];
        pass.input = Index(xla::Reshape(size.op(), per_example));
      }
      const Family family = call_.operation.family;
      if (family == Family::kPool || family == Family::kAdaptivePool) PlaceWindows(pass);
      passes.push_back(pass);
    }
    if (call_.operation.HasBox()) PlaceBox(passes, per_example);
    SortShrinkingFirst(passes);
    return passes;
  }

  void PlaceWindows(Pass& pass) {
    PoolAxisOf<Index>& windows = geometry_.windows[pass.axis];
    if (call_.operation.family == Family::kAdaptivePool) {
      windows = PoolAxisOf<Index>::Adaptive(pass.input, pass.output);
    }
    pass.step = windows.dilation;
    pass.taps_of = [&windows](const Index& output) { return windows.TapsOf(output); };
    pass.outputs_over = [&windows](const Index& i) { return windows.OutputsOver({i, i + 1}); };
  }

  Index FlatIndices(const Dims& input) const {
    Index indices = 0;
    for (int axis = options_.include_batch_in_index ? 0 : 1; axis < rank_; ++axis) {
      indices = indices * geometry_.input[axis] + Positions(rank_, axis, input[axis]);
    }
    return indices;
  }

  const LoweredCall& lowered_;
  const Call& call_;
  const Options& options_;
  Role role_;
  xla::PrimitiveType type_;
  int rank_;
  HloResolver resolver_;
  CallGeometry<Index> geometry_;
};

}  // namespace

absl::StatusOr<Padded> EmitPortable(const LoweredCall& lowered) {
  const Scope scope(lowered.operands[0].buffer.builder());
  return Emitter(lowered).Emit();
}

}  // namespace tf_dynpool
