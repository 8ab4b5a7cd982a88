#include <numeric>

#include "tests/core/reference.h"

namespace tf_dynpool::testing {
namespace {

constexpr Wide kLongestAxis = 2147483647, kMostElements = Wide{1} << 52;
constexpr Wide kLongestSpan = (Wide{1} << 63) - 1;

struct Refusal {};

void Require(bool condition) {
  if (!condition) throw Refusal{};
}

void RequireIndexable(const std::vector<int64_t>& shape) {
  Wide elements = 1;
  for (int64_t extent : shape) Require((elements *= std::max<int64_t>(extent, 1)) <= kMostElements);
}

std::vector<int64_t> ExtentsOf(const Operand& operand) {
  Require(operand.shape.rank() <= 16);
  return {operand.shape.begin(), operand.shape.end()};
}

bool IsNone(const Operand& operand) { return ExtentsOf(operand) == std::vector<int64_t>{0}; }

// Of a scalar or a short vector.
template <typename Entries>
auto ValuesOf(const Operand& operand, const Entries& entries) {
  const int64_t length = operand.shape.rank() == 0 ? 1 : operand.shape[0];
  Require(operand.shape.rank() <= 1 && length <= 10);
  std::vector<typename Entries::value_type::value_type> values;
  for (int i = 0; i < length; ++i) values.push_back(entries[i].value());
  return values;
}
std::vector<int64_t> IntegersOf(const Operand& operand) {
  return ValuesOf(operand, operand.integers);
}

Wide FloorOf(Wide a, Wide b) { return a / b - (a % b < 0); }
Wide CeilOf(Wide a, Wide b) { return -FloorOf(-a, b); }

class Resolution : public ReferenceGeometry {
 public:
  explicit Resolution(const Call& call)
      : call_(call),
        options_(call.options),
        role_(call.operation.role),
        arguments_(call.operands.Skip(std::max(call.operation.data.size(), 1))) {
    for (int i = 0; i < call.operands.count; ++i) RequireIndexable(ExtentsOf(call.operands[i]));
    Require(options_.spatial_rank >= 1 && options_.spatial_rank <= 3);
    spatial_ = static_cast<int>(options_.spatial_rank);
    output = input =
        role_ == Role::kOutputShape ? IntegersOf(call.operands[0]) : ExtentsOf(call.operands[0]);
    for (int64_t extent : input) Require(extent >= 0);
    rank_ = static_cast<int>(input.size());
    batch_rank = rank_ - spatial_ - 1;
    first = batch_rank + options_.channels_first;
    Require(call.operation.family == Family::kResize ? batch_rank >= 0 : batch_rank == 1);
    for (int i = first; i < first + spatial_; ++i) Require(input[i] <= kLongestAxis);
    if (spatial_ == 1 && role_ != Role::kOutputShape && call.operation.family != Family::kResize)
      Require(input[first - 1] <= kLongestAxis);
    call.operation.family == Family::kPool ? Pool() : Size();
    if (role_ != Role::kOutputShape) CheckResult();
  }

 private:
  void ReadPerAxis(const Operand& argument, Wide ReferenceWindows::* field) {
    std::vector<int64_t> values = IntegersOf(argument);
    if (values.size() == 1) values.resize(spatial_, int64_t{values[0]});
    const int length = static_cast<int>(values.size());
    Require(length == spatial_ || length == rank_);
    for (int i = 0; i < length; ++i) {
      Require(values[i] >= 1);
      windows[length == rank_ ? i : first + i].*field = values[i];
    }
    Require(windows[0].*field == 1);
  }

  void Pool() {
    windows.resize(rank_);
    ReadPerAxis(arguments_[0], &ReferenceWindows::ksize);
    ReadPerAxis(arguments_[1], &ReferenceWindows::stride);
    ReadPerAxis(arguments_[2], &ReferenceWindows::dilation);
    const std::vector<int64_t> pads = IntegersOf(arguments_[3]);
    Require(pads.size() == (options_.padding == Padding::kExplicit ? 2u * rank_ : 0));
    for (int i = 0; i < static_cast<int>(pads.size()); ++i) {
      const bool is_spatial = i / 2 >= first && i / 2 < first + spatial_;
      Require(pads[i] >= 0 && pads[i] <= (is_spatial ? kLongestAxis : 0));
      (i % 2 ? windows[i / 2].after : windows[i / 2].before) = pads[i];
    }
    for (int axis = first; axis < first + spatial_; ++axis) CountWindows(axis);
    PoolChannels(options_.channels_first ? 1 : rank_ - 1);
  }

  void CountWindows(int axis) {
    auto& [ksize, stride, dilation, before, after] = windows[axis];
    const Wide span = (ksize - 1) * dilation + 1, extent = input[axis];
    Require(span <= kLongestSpan && before < span && after < span);
    Wide count = CeilOf(extent, stride);
    if (options_.padding == Padding::kSame) {
      const Wide padding = std::max<Wide>(0, (count - 1) * stride + span - extent);
      before = padding / 2;
      after = padding - before;
    } else {
      count = (options_.ceil_mode ? CeilOf : FloorOf)(extent + before + after - span, stride) + 1;
      if (options_.ceil_mode && (count - 1) * stride >= extent + before) --count;
      Require(count >= 1 && count <= kLongestAxis);
    }
    output[axis] = static_cast<int64_t>(count);
  }

  void PoolChannels(int axis) {
    const ReferenceWindows& window = windows[axis];
    Require(window.dilation == 1 && window.ksize == window.stride);
    if (window.ksize == 1) return;
    Require(call_.operation.engine == Engine::kWindowMax && role_ != Role::kArgmax &&
            !options_.fixed_channels);
    Require(input[axis] % window.ksize == 0 && input[axis] <= kLongestAxis);
    for (int i = first; i < first + spatial_; ++i)
      Require(windows[i].ksize == 1 && windows[i].stride == 1);
    output[axis] /= window.ksize;
  }

  void Size() {
    const Inputs& names = call_.operation.geometry;
    const bool is_crop = call_.operation.family == Family::kCrop;
    const Operand &size = arguments_[is_crop ? 2 : 0], &valid_size = arguments_[1];
    const bool has_scale = names.Has(Input::kScale) && arguments_.count > 2;
    const bool has_sizes = !is_crop && !IsNone(valid_size);
    for (int i = first; i < first + spatial_; ++i) Require(input[i] >= 1);
    Require(has_scale + options_.preserve_aspect_ratio + has_sizes <= 1);
    Require(spatial_ == 2 || !(options_.preserve_aspect_ratio || options_.fixed_point));
    Require(!has_scale || IsNone(size));
    Require(!options_.fixed_point ||
            (call_.operands[0].dtype == DType::kUInt8 && call_.result_type == DType::kUInt8));
    if (options_.align_corners) {
      Require(!options_.half_pixel_centers && !options_.antialias &&
              options_.method <= Method::kArea);
      Require(!options_.pytorch_sampling || options_.method != Method::kNearest);
    }
    std::vector<int64_t> extents = has_scale ? Scaled() : IntegersOf(size);
    if (call_.operation.family != Family::kResize && size.shape.rank() == 0) {
      extents.resize(spatial_, int64_t{extents[0]});
    }
    Require(static_cast<int>(extents.size()) == spatial_);
    for (int64_t extent : extents) Require(extent >= 1 && extent <= kLongestAxis);
    std::copy(extents.begin(), extents.end(), &output[first]);
    if (options_.preserve_aspect_ratio) KeepAspectRatio();
    if (has_sizes) CheckValidSize(valid_size);
    if (names.Has(Input::kBox)) CheckBox(arguments_[2], has_sizes ? &valid_size : nullptr);
    if (is_crop) CheckBoxes(arguments_[0], arguments_[1]);
    for (const Input scalar : {Input::kFillValue, Input::kSamplingRatio}) {
      Require(!names.Has(scalar) || call_[scalar].shape.rank() == 0);
    }
  }

  static float FloatAt(const Operand& table, int64_t i) {
    return static_cast<float*>(
        table.data)[PaddedIndex(i, table.shape, table.capacity, table.shape.rank())];
  }

  void CheckBox(const Operand& table, const Operand* sizes) const {
    std::vector<int64_t> shape(input.begin(),
                               input.begin() + (table.shape.rank() == 1 ? 0 : batch_rank));
    shape.push_back(4);
    Require(ExtentsOf(table) == shape);
    if (table.data == nullptr) return;
    const Shape& rows = (sizes ? *sizes : table).shape;
    for (int64_t i = 0; i < 2 * rows.Product(0, rows.rank() - 1); ++i) {
      const int64_t start = (shape.size() == 1 ? 0 : i / 2 * 4) + i % 2;
      const float lo = FloatAt(table, start), hi = FloatAt(table, start + 2);
      const int64_t extent =
          sizes ? sizes->IntegerAt(PaddedIndex(i, rows, sizes->capacity, rows.rank()))
                : input[first + i % 2];
      Require(0 <= lo && lo < hi && hi <= extent);
    }
  }

  void CheckBoxes(const Operand& boxes, const Operand& indices) {
    Require(indices.shape.rank() == 1 && std::max(indices.shape[0], input[0]) <= kLongestAxis);
    Require(ExtentsOf(boxes) == std::vector<int64_t>{output[0] = indices.shape[0], 4});
    for (int64_t i = 0; boxes.data != nullptr && i < 4 * output[0]; ++i) {
      const int64_t image = indices.IntegerAt(i / 4);
      Require(std::isfinite(FloatAt(boxes, i)) && image >= 0 && image < input[0]);
    }
  }

  std::vector<int64_t> Scaled() const {
    std::vector<double> factors;
    for (int i = 2; i < arguments_.count; ++i) {
      const std::vector<double> part = ValuesOf(arguments_[i], arguments_[i].floats);
      Require(part.size() == 1 || (arguments_.count == 3 && !part.empty()));
      factors.insert(factors.end(), part.begin(), part.end());
    }
    if (factors.size() == 1) factors.resize(spatial_, double{factors[0]});
    Require(static_cast<int>(factors.size()) == spatial_);
    std::vector<int64_t> extents;
    for (const double factor : factors) {
      const double exact = input[first + extents.size()] * factor;
      const bool is_whole = std::abs(std::nearbyint(exact) - exact) <= std::ldexp(exact, -23);
      Require(factor > 0 && exact < 1e10);
      extents.push_back(std::max(is_whole ? std::nearbyint(exact) : std::floor(exact), 1.0));
    }
    return extents;
  }

  void KeepAspectRatio() {
    const float height = input[first], width = input[first + 1];
    const float scale = std::min(output[first] / height, output[first + 1] / width);
    output[first] = std::clamp<int64_t>(std::nearbyint(scale * height), 1, kLongestAxis);
    output[first + 1] = std::clamp<int64_t>(std::nearbyint(scale * width), 1, kLongestAxis);
  }

  void CheckValidSize(const Operand& table) const {
    std::vector<int64_t> shape(input.begin(), input.begin() + batch_rank);
    shape.push_back(spatial_);
    Require(ExtentsOf(table) == shape);
    const int rank = batch_rank + 1;
    for (int64_t i = 0; table.data != nullptr && i < table.shape.Product(0, rank); ++i) {
      const int64_t extent = table.IntegerAt(PaddedIndex(i, table.shape, table.capacity, rank));
      Require(extent >= 1 && extent <= input[first + i % spatial_]);
    }
  }

  void CheckResult() const {
    const int data = call_.operation.data.size();
    for (int i = 1; i < data; ++i)
      Require(ExtentsOf(call_.operands[i]) == (i == data - 1 ? output : input));
    RequireIndexable(output);
    if (role_ == Role::kArgmax) {
      Require(std::accumulate(&input[first], &input[first] + spatial_, Wide{1},
                              std::multiplies()) <= kLongestAxis);
      const Wide indices = std::accumulate(input.begin() + !options_.include_batch_in_index,
                                           input.end(), Wide{1}, std::multiplies());
      Require(call_.result_type == DType::kInt64 || indices - 1 <= kLongestAxis);
    }
    const Shape& bound = options_.size_bound;
    Require(bound.rank() == 0 || bound.rank() == spatial_);
    for (int i = 0; i < bound.rank(); ++i) {
      Require(bound[i] >= std::max<int64_t>(output[first + i], 1) && bound[i] <= kLongestAxis);
    }
  }

  const Call& call_;
  const Options& options_;
  Role role_;
  Operands arguments_;
  int rank_, spatial_;
};

}  // namespace

std::optional<ReferenceGeometry> GeometryOf(const Call& call) {
  if (call.operation.family == Family::kWarp) return WarpGeometryOf(call);
  if (call.operation.family == Family::kUnpool) return UnpoolGeometryOf(call);
  try {
    return Resolution(call);
  } catch (Refusal) {
    return std::nullopt;
  }
}

}  // namespace tf_dynpool::testing
