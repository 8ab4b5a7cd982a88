#include "tests/core/random_case.h"

#include <cmath>
#include <random>

#include "tests/core/random_boxes.h"
#include "tests/core/random_warps.h"

namespace tf_dynpool::testing {
namespace {

class Generator {
 public:
  Generator(const Recipe& recipe, Choices& choices)
      : recipe_(recipe),
        choices_(choices),
        is_compiled_(recipe.is_compiled),
        operation_(recipe.operation) {}

  // False if the draw came out too large, or wrong in a way that would have raised earlier.
  bool Draw(Case& drawn) {
    const Operation& operation = *operation_;
    drawn = {&operation, DrawOptions(operation), {}, {}, is_compiled_, {}, {}};
    options_ = &drawn.options;
    // Float32 photographs that grow have paths of their own, which chance alone seldom finds.
    enlarges_ = std::string_view(operation.name) == "ResizeBilinearDynamic" &&
                recipe_.extent == 0 && Chance(3);
    // So has the gradient of maxima whose windows tile wide float32 pixels.
    tiles_ = operation.family == Family::kPool && operation.engine == Engine::kWindowMax &&
             operation.role == Role::kGrad && recipe_.extent == 0 && Chance(4);
    if (operation.family == Family::kUnpool) return DrawUnpooling(drawn) && Finish(drawn);
    const Shape input = DrawInputShape();
    if (!IsSmall(input)) return false;
    const bool is_warp = operation.family == Family::kWarp;
    return (is_warp ? DrawWarp(input, drawn) : DrawOperands(input, drawn)) && Finish(drawn);
  }

 private:
  bool DrawOperands(const Shape& input, Case& drawn) {
    const Operation& operation = *operation_;
    // A sine that is zero on one device and tiny on the other would make NaN of only one infinity.
    // So would another order of three blends.
    needs_finite_data_ = options_->method == Method::kLanczos3 ||
                         options_->method == Method::kLanczos5 ||
                         (operation.family == Family::kResize && options_->IsPlainBilinear() &&
                          options_->spatial_rank != 2);
    const std::vector<HostTensor> geometry = operation.family == Family::kPool ? DrawWindows(input)
                                             : operation.family == Family::kCrop ? DrawCrops(input)
                                                                                 : DrawSizes(input);
    Shape output;
    if (!OutputShape(input, geometry, &output)) return false;
    if (is_compiled_ && !operation.IsGradient() && Chance(2)) DrawBound(output);

    DrawData(input, output, drawn);
    drawn.operands.insert(drawn.operands.end(), geometry.begin(), geometry.end());
    return true;
  }

  bool DrawWarp(const Shape& input, Case& drawn) {
    const Role role = operation_->role;
    const int rank = options_->SpatialRank(), first = options_->FirstSpatialAxis(rank + 2);
    const bool is_grid = operation_->data.Has(Input::kGrid);
    Shape output = input, table = Shape::OfRank(is_grid ? rank + 2 : 3);
    table[0] = input[0], table[1] = table[2] = 3;
    for (int i = 0; i < rank; ++i) {
      output[first + i] = Chance(60) ? 0
                                     : Between(1, Chance(8)                ? 300
                                                  : rank == 2 && Chance(2) ? 33
                                                                           : 6);
      if (is_grid) table[1 + i] = output[first + i], table[rank + 1] = rank;
    }
    // The reference takes long over each tap.
    Shape work = output;
    work[0] *= options_->method == Method::kBicubic ? 1 << (2 * rank - 2) : rank - 1;
    if (!IsSmall(work)) return false;
    if (is_compiled_ && operation_->HasXlaConstants() && Chance(2)) DrawBound(output);

    const DType real = Chance(6) ? DType::kFloat64 : DType::kFloat32;
    const bool is_forward = role == Role::kForward;
    const DType dtype = role == Role::kPositionGrad ? real
                        : recipe_.extent > 0        ? recipe_.dtype
                        : is_forward && Chance(4)   ? DType::kUInt8
                                                    : DrawType(is_forward);
    drawn.result_type = !is_forward ? real : Chance(4) ? DrawType(true) : dtype;
    const int channel_axis = options_->ChannelAxis(rank + 2), spare = is_compiled_ && Chance(8);
    const auto tensor = [&](DType type, const Shape& shape, int shared_axis = -1) {
      Shape capacity = shape;
      for (int axis = 0; is_compiled_ && axis < shape.rank(); ++axis) {
        capacity[axis] += axis == shared_axis ? spare : Chance(6) ? Between(1, 3) : 0;
      }
      return Filled({type, shape, capacity});
    };
    drawn.operands = {tensor(dtype, input, channel_axis)};
    if (!is_forward) drawn.operands.push_back(tensor(real, output, channel_axis));
    DrawPositions(drawn.operands.emplace_back(tensor(real, table)), is_grid, input[first],
                  choices_);
    if (operation_->data.Has(Input::kFillValue)) {
      drawn.operands.push_back(tensor(DType::kFloat64, Shape::Of(std::array{input[channel_axis]})));
    }
    if (operation_->HasXlaConstants())
      drawn.operands.push_back(Vector({output[first], output[first + 1]}));
    return true;
  }

  bool DrawUnpooling(Case& drawn) {
    const bool is_grad = operation_->role == Role::kGrad;
    const int rank = static_cast<int>(Between(1, 5));
    Shape pooled = Shape::OfRank(rank), unpooled = pooled;
    for (int axis = 0; axis < rank; ++axis) {
      pooled[axis] = Chance(50) ? 0 : Between(1, Chance(rank) ? 90 : 4);
      unpooled[axis] = axis == 0 ? pooled[0] : Chance(50) ? 0 : Between(1, 2 * pooled[axis] + 1);
    }
    if (!IsSmall(pooled) || !IsSmall(unpooled)) return false;
    const auto tensor = [&](DType type, const Shape& shape) {
      Shape capacity = shape;
      for (int axis = 0; is_compiled_ && axis < rank; ++axis) {
        capacity[axis] += Chance(6) ? Between(1, 3) : 0;
      }
      return Filled({type, shape, capacity});
    };
    HostTensor argmax = tensor(Chance(2) ? DType::kInt32 : DType::kInt64, pooled);
    const int64_t limit = unpooled.Product(!options_->include_batch_in_index, rank);
    // With a stride, no two indices are equal. Few positions make long sums.
    const int64_t stride = Chance(2) ? limit / std::max<int64_t>(argmax.Count(), 1) : 0;
    const int64_t positions = Chance(4) ? std::min<int64_t>(limit, 3) : limit;
    std::minstd_rand random(Between(1, 65535));
    for (int64_t i = 0; i < argmax.Count(); ++i) {
      argmax.Set(argmax.OffsetOf(i),
                 stride > 0 ? i * stride : static_cast<int64_t>(random() % (positions + 1)) - 1);
    }
    if (is_compiled_ && argmax.Count() > 0 && Chance(10)) {
      const int64_t wrong = Chance(2) ? limit : Chance(2) ? -2 : kMaxExtent;
      argmax.Set(argmax.OffsetOf(Between(0, argmax.Count() - 1)), wrong);
    }
    drawn.result_type = recipe_.extent > 0 ? recipe_.dtype : DrawType(!is_grad);
    drawn.operands = {argmax};
    if (!is_grad) drawn.operands.insert(drawn.operands.begin(), tensor(drawn.result_type, pooled));
    drawn.operands.push_back(tensor(is_grad ? drawn.result_type : DrawType(true), unpooled));
    return true;
  }

  bool Finish(Case& drawn) {
    const Operation& operation = *operation_;
    if (is_compiled_ && Chance(8)) Spoil(drawn);
    for (int i = 0; i < static_cast<int>(drawn.operands.size()); ++i) {
      drawn.known.push_back(Hide(drawn.operands[i], i < operation.data.size()));
    }
    const Call call = drawn.CallOn(drawn.known);
    Operand& result = drawn.known_result;
    result.dtype = drawn.result_type;
    return ResultShape(call, &result.shape).ok() &&
           ResultCapacity(call, result.shape, &result.capacity).ok() &&
           result.capacity.IsFullyKnown() &&
           result.capacity.Product(0, result.capacity.rank()) <= 2 * recipe_.most_elements;
  }

  int64_t Between(int64_t low, int64_t high) { return choices_.Between(low, high); }
  bool Chance(int one_in) { return choices_.Chance(one_in); }
  // Padding may turn an empty axis into one that is not.
  bool IsSmall(const Shape& shape) const {
    double elements = 1;
    for (int64_t extent : shape) elements *= std::max<int64_t>(extent, 1);
    return elements <= recipe_.most_elements;
  }
  DType DrawType(bool may_be_integer) {
    if (Chance(3)) return DType::kFloat32;
    // A float64 cannot carry the 64-bit integers, so they take paths of their own.
    if (may_be_integer && Chance(4)) return Chance(2) ? DType::kInt64 : DType::kUInt64;
    return static_cast<DType>(Between(0, may_be_integer && Chance(2) ? 11 : 3));
  }

  Options DrawOptions(const Operation& operation) {
    const std::string_view name = operation.name;
    Options options;
    options.channels_first = Chance(4);
    if (operation.family == Family::kWarp) {
      DrawWarpOptions(operation, choices_, &options);
      return options;
    }
    if (operation.family == Family::kUnpool) {
      options.include_batch_in_index = Chance(2);
      options.accumulate = Chance(2);
      return options;
    }
    if (operation.family == Family::kResize) {
      if (name.find("Bilinear") == name.npos) {
        options.method = static_cast<Method>(Chance(4) ? 1 : Between(0, kMethodCount - 1));
        options.antialias = options.method != Method::kNearest && Chance(2);
        options.float64_positions = Chance(2);
        options.pytorch_sampling = Chance(3);
        if (operation.geometry.Has(Input::kScale) && Chance(2))
          options.spatial_rank = Between(1, 3);
      }
      options.align_corners = operation.geometry.Has(Input::kScale) &&
                              options.method <= Method::kArea && !options.antialias && Chance(4);
      options.half_pixel_centers =
          !options.align_corners && !(name.find("Bilinear") != name.npos && Chance(4));
      return options;
    }
    if (operation.geometry.Has(Input::kSamplingRatio)) {
      options.aligned = !Chance(3);
    } else if (operation.family == Family::kCrop) {
      options.method = Chance(4) ? Method::kNearest : Method::kBilinear;
      options.row_slopes = Chance(6);
      options.col_slopes = Chance(6);
    }
    if (operation.family == Family::kCrop) return options;
    if (Chance(2)) options.spatial_rank = Between(1, 3);
    if (operation.family == Family::kAdaptivePool) return options;
    options.padding = static_cast<Padding>(Between(0, 2));
    options.ceil_mode = Chance(3);
    options.fixed_channels = Chance(3);
    options.count_include_pad = operation.engine == Engine::kWeightedSum && Chance(2);
    options.include_batch_in_index = Chance(2);
    return options;
  }

  // Sizes around a pack, a group of channels, a band of rows and a block of threads.
  Shape DrawInputShape() {
    const int spatial_rank = options_->SpatialRank();
    const bool has_any_batch_rank = operation_->family == Family::kResize && Chance(4);
    const int rank = spatial_rank + 1 + (has_any_batch_rank ? Between(0, 2) : 1);
    Shape shape = Shape::OfRank(rank);
    if (recipe_.extent > 0) return ShapeAroundExtent(shape);
    for (int axis = 0; axis < rank; ++axis) shape[axis] = Between(1, Chance(12) ? 300 : 3);
    shape[options_->ChannelAxis(rank)] = Chance(2)   ? Between(1, 5)
                                         : Chance(2) ? Between(1, 80)
                                                     : 4 * Between(1, Chance(4) ? 300 : 20);
    for (int i = 0; i < spatial_rank; ++i) {
      shape[options_->FirstSpatialAxis(rank) + i] = Between(1, Chance(10)  ? 3000
                                                               : Chance(4) ? 80
                                                                           : 12);
    }
    if (enlarges_ || Chance(4)) {
      // Like a photograph, for which there are paths of their own.
      shape[options_->ChannelAxis(rank)] = Between(1, Chance(4) ? 8 : 3);
      for (int i = 0; i < spatial_rank; ++i)
        shape[options_->FirstSpatialAxis(rank) + i] = Between(8, 40);
    }
    if (Chance(8) || tiles_) shape[options_->ChannelAxis(rank)] = 16 * Between(1, 3);
    if (Chance(12)) {
      // Tiles cut wide pixels at multiples of 16 channels, and must not leave less than a vector.
      for (int axis = 0; axis < rank; ++axis) shape[axis] = 1;
      shape[options_->ChannelAxis(rank)] = 7 * 64 + Between(1, Chance(2) ? 8 : 17);
      shape[options_->FirstSpatialAxis(rank) + spatial_rank - 1] = Between(4, 16);
    }
    if (Chance(40)) shape[Between(0, rank - 1)] = 0;
    if (options_->padding == Padding::kExplicit && Chance(6)) {
      // Windows of nothing but padding.
      shape[options_->FirstSpatialAxis(rank) + Between(0, spatial_rank - 1)] = 0;
    }
    return shape;
  }

  Shape ShapeAroundExtent(Shape shape) {
    const int rank = shape.rank(),
              width = options_->FirstSpatialAxis(rank) + options_->SpatialRank() - 1;
    for (int axis = 0; axis < rank; ++axis) shape[axis] = Between(1, 4);
    const int axes[] = {options_->ChannelAxis(rank), width, std::max(width - 1, 0)};
    shape[axes[static_cast<int>(recipe_.axis)]] = recipe_.extent;
    return shape;
  }

  HostTensor Vector(const std::vector<int64_t>& values) {
    const bool is_narrow = std::all_of(values.begin(), values.end(), [](int64_t value) {
      return value == static_cast<int32_t>(value);
    });
    const Shape shape = Shape::Of(std::array{values.size()});
    HostTensor vector(is_narrow && Chance(2) ? DType::kInt32 : DType::kInt64, shape, shape);
    for (size_t i = 0; i < values.size(); ++i) vector.Set(i, values[i]);
    return vector;
  }

  std::vector<HostTensor> DrawWindows(const Shape& input) {
    const int rank = input.rank(), first = options_->FirstSpatialAxis(rank);
    std::vector<int64_t> ksize(rank, 1), strides(rank, 1), dilations(rank, 1), pads(2 * rank);
    const int64_t longest = Chance(2) ? 3 : Chance(2) ? 12 : Chance(2) ? 100 : 3000;
    // Such windows are common, and have loops of their own.
    const bool is_square = Chance(3);
    const int64_t tiling_side = tiles_ || Chance(8) ? Between(2, 3) : 0;
    const bool is_dilated = Chance(4), pools_channels = Chance(8), has_extremes = Chance(6);
    const auto draw = [&](int64_t high) {
      return Chance(has_extremes ? 2 : 100) ? choices_.Extreme() : Between(1, high);
    };
    for (int axis = first; !pools_channels && axis < first + options_->SpatialRank(); ++axis) {
      ksize[axis] = draw(longest);
      strides[axis] = Chance(4) ? ksize[axis] : draw(Chance(6) ? 20 : 3);
      if (is_square) ksize[axis] = ksize[first], strides[axis] = strides[first];
      if (tiling_side) ksize[axis] = strides[axis] = tiling_side;
      if (is_dilated) dilations[axis] = draw(9);
      const int64_t widest = std::clamp<int64_t>(ksize[axis], 1, 10) - 1;
      for (int side : {0, 1}) {
        pads[2 * axis + side] =
            has_extremes && Chance(3)
                ? choices_.Extreme()
                : Between(0, widest * std::clamp<int64_t>(dilations[axis], 1, 9));
      }
    }
    if (operation_->role == Role::kGrad && Chance(5)) {
      // Windows that tile each row.
      const int last = first + options_->SpatialRank() - 1;
      ksize = strides = dilations = std::vector<int64_t>(rank, 1);
      pads.assign(2 * rank, 0);
      for (ksize[last] = Between(4, 17); input[last] % ksize[last] != 0;) --ksize[last];
      strides[last] = ksize[last];
    } else if (operation_->role == Role::kGrad && Chance(3)) {
      // Long windows that slide along each row.
      const int last = first + options_->SpatialRank() - 1;
      ksize[last] = Between(8, 24);
      strides[last] = dilations[last] = 1;
    }
    const int channel_axis = options_->ChannelAxis(rank);
    if (pools_channels) ksize[channel_axis] = strides[channel_axis] = Between(2, 5);
    if (options_->padding != Padding::kExplicit) pads.clear();
    const auto either_form = [&](std::vector<int64_t> all) {
      if (pools_channels || Chance(3)) return Vector(all);
      return Vector({&all[first], &all[first] + options_->SpatialRank()});
    };
    return {either_form(ksize), either_form(strides), either_form(dilations), Vector(pads)};
  }

  std::vector<HostTensor> DrawSizes(const Shape& input) {
    const int first = options_->FirstSpatialAxis(input.rank()), count = options_->SpatialRank();
    const bool is_unchanged = Chance(12);
    std::vector<int64_t> size(count);
    for (int i = 0; i < count; ++i) {
      size[i] = is_unchanged ? input[first + i]
                             : Between(1, Chance(10)  ? 1500
                                          : Chance(3) ? 3
                                                      : 2 * input[first + i] + 9);
    }
    for (int i = 0; enlarges_ && i < count; ++i) size[i] = input[first + i] + Between(1, 40);
    const bool has_sizes = Chance(4), may_scale = operation_->geometry.Has(Input::kScale);
    std::vector<HostTensor> geometry = {Vector(size),
                                        has_sizes ? DrawValidSize(input) : Vector({})};
    if (operation_->HasBox())
      geometry.push_back(DrawBox(input, has_sizes ? &geometry[1] : nullptr));
    if (operation_->Pads()) geometry.push_back(DrawFill());
    if (has_sizes || !may_scale) return geometry;
    if (Chance(5)) {
      const Shape factors = Shape::Of(std::array{count});
      HostTensor scale(DType::kFloat64, factors, factors);
      for (int i = 0; i < count; ++i) scale.Set(i, Between(1, 40) / 10.0L);
      return {Vector({}), Vector({}), scale};
    }
    options_->preserve_aspect_ratio = Chance(6);
    return geometry;
  }

  static HostTensor Scalar(DType dtype, Number value) {
    HostTensor scalar(dtype, Shape::OfRank(0), Shape::OfRank(0));
    scalar.Set(0, value);
    return scalar;
  }

  HostTensor DrawFill() {
    return Scalar(DType::kFloat64, std::array<Number, 4>{0, 7.5, -300.1, NAN}[Between(0, 3)]);
  }

  // With `length` entries for each of the first `rows` axes of `input`, and padding under XLA.
  HostTensor Table(DType dtype, const Shape& input, int rows, int64_t length) {
    Shape shape = Shape::OfRank(rows + (length > 0));
    std::copy_n(input.begin(), rows, &shape[0]);
    if (length > 0) shape[rows] = length;
    Shape capacity = shape;
    if (is_compiled_ && rows > 0 && Chance(4)) capacity[0] += Between(1, 2);
    return {dtype, shape, capacity};
  }

  HostTensor DrawBox(const Shape& input, const HostTensor* sizes) {
    HostTensor table =
        Table(DType::kFloat32, input, Chance(3) ? 0 : options_->BatchRank(input.rank()), 4);
    for (int64_t i = 0; i < table.Count() / 2; ++i) {
      const int64_t extent = sizes && sizes->Count() > 0
                                 ? static_cast<int64_t>(sizes->Get(sizes->OffsetOf(i)))
                                 : input[options_->FirstSpatialAxis(input.rank()) + i % 2];
      SetSide(table, i / 2, i % 2, DrawPartOf(extent, choices_));
    }
    return table;
  }

  std::vector<HostTensor> DrawCrops(const Shape& input) {
    const bool is_roi = operation_->geometry.Has(Input::kSamplingRatio);
    const Shape count = Shape::Of(std::array{Chance(20) ? 0 : Between(1, Chance(8) ? 300 : 6)});
    std::vector<int64_t> size(2);
    for (int64_t& extent : size) extent = Between(1, Chance(10) ? 200 : Chance(2) ? 3 : 20);
    HostTensor boxes = Table(DType::kFloat32, count, 1, 4);
    const DType index_type = Chance(2) ? DType::kInt32 : DType::kInt64;
    HostTensor indices = Table(index_type, count, 1, 0);
    needs_finite_data_ = Chance(6);
    for (int64_t i = 0; i < 2 * count[0]; ++i) {
      const float whole = is_roi ? input[options_->FirstSpatialAxis(4) + i % 2] : 1;
      SetSide(boxes, i / 2, i % 2, DrawCrop(whole, size[i % 2], needs_finite_data_, choices_));
      indices.Set(i / 2, Between(0, std::max<int64_t>(input[0] - 1, 0)));
    }
    // Only a power of two keeps samples exactly on the borders.
    const int64_t ratios[] = {0, 0, -1, 1, 2, 2, 4, 16};
    return {boxes, indices, Vector(size),
            is_roi ? Scalar(index_type, ratios[Between(0, 7)]) : DrawFill()};
  }

  HostTensor DrawValidSize(const Shape& input) {
    const int count = options_->SpatialRank();
    const DType dtype = Chance(2) ? DType::kInt32 : DType::kInt64;
    HostTensor table = Table(dtype, input, options_->BatchRank(input.rank()), count);
    for (int64_t i = 0; i < table.Count(); ++i) {
      const int64_t padded = input[options_->FirstSpatialAxis(input.rank()) + i % count];
      table.Set(table.OffsetOf(i), Chance(3) ? padded : Between(1, std::max<int64_t>(padded, 1)));
    }
    return table;
  }

  bool OutputShape(const Shape& input, const std::vector<HostTensor>& geometry, Shape* output) {
    std::vector<Operand> operands(operation_->data.size());
    operands[0].shape = input;
    for (const HostTensor& tensor : geometry) operands.push_back(tensor.AsOperand());
    const Call call = {*operation_,
                       *options_,
                       {operands.data(), static_cast<int>(operands.size())},
                       DType::kInt64};
    return ForwardShape(call, output).ok() && IsSmall(*output);
  }

  void DrawBound(const Shape& output) {
    Shape& bound = options_->size_bound = Shape::OfRank(options_->SpatialRank());
    for (int i = 0; i < bound.rank(); ++i) {
      bound[i] =
          output[options_->FirstSpatialAxis(output.rank()) + i] + (Chance(30) ? -1 : Between(0, 9));
    }
  }

  void DrawData(const Shape& input, const Shape& output, Case& drawn) {
    const bool is_resize =
        operation_->family == Family::kResize || operation_->geometry.Has(Input::kCropSize);
    const bool is_max = operation_->engine == Engine::kWindowMax;
    const bool may_be_integer = (is_resize || is_max) && !operation_->IsGradient();
    // These two types have paths of their own.
    const bool is_photo = is_resize && may_be_integer && !Chance(3);
    const DType dtype = recipe_.extent > 0    ? recipe_.dtype
                        : enlarges_ || tiles_ ? DType::kFloat32
                        : !is_photo           ? DrawType(may_be_integer)
                        : Chance(2)           ? DType::kUInt8
                                              : DType::kFloat32;
    const DType resized =
        is_resize && Chance(is_photo || enlarges_ ? 8 : 2) ? DrawType(may_be_integer) : dtype;
    options_->fixed_point = operation_->family == Family::kResize && dtype == DType::kUInt8 &&
                            resized == dtype && !Chance(4);
    // Only the first axis and those that are pooled may be padded differently in each operand.
    Shape shared = Shape::OfRank(input.rank());
    for (int axis = 0; axis < input.rank(); ++axis) shared[axis] = is_compiled_ && Chance(8);
    const auto tensor = [&](DType type, const Shape& shape) {
      Shape capacity = shape;
      const int first = options_->FirstSpatialAxis(shape.rank());
      for (int axis = 0; axis < shape.rank(); ++axis) {
        const bool is_free = (axis == 0 && options_->BatchRank(shape.rank()) > 0) ||
                             (axis >= first && axis < first + options_->SpatialRank());
        capacity[axis] += !is_free ? shared[axis] : is_compiled_ && Chance(4) ? Between(1, 9) : 0;
      }
      return Filled({type, shape, capacity});
    };
    drawn.operands = {tensor(dtype, input)};
    if (operation_->role == Role::kGradGrad && is_max)
      drawn.operands.push_back(tensor(dtype, input));
    if (operation_->IsGradient()) drawn.operands.push_back(tensor(resized, output));
    drawn.result_type = operation_->role == Role::kArgmax
                            ? (Chance(2) ? DType::kInt32 : DType::kInt64)
                        : operation_->role == Role::kGrad ? dtype
                                                          : resized;
  }

  HostTensor Filled(HostTensor tensor) {
    const auto [lowest, highest] = ExtremesOf(tensor.dtype);
    const bool is_integer = IsInteger(tensor.dtype);
    std::vector<Number> few = {1, 2, 3};
    if (Chance(2) && !needs_finite_data_) {
      few = is_integer ? std::vector<Number>{lowest, lowest, lowest + 1, 0, highest - 1, highest}
                       : std::vector<Number>{NAN, NAN, lowest, -0.0L, 0, -1.5, highest};
    }
    // The worst for rounded weights.
    if (options_->fixed_point) few = {Chance(2) ? highest : Between(0, 255), 0};
    few.resize(options_->fixed_point ? 2 - Chance(4) : Between(1, few.size()));
    const bool is_spread = Chance(2);
    const double scale = Chance(2) ? 1 : 200;
    std::normal_distribution<double> normal;
    std::minstd_rand random(Between(1, 65535));
    // Without a long double's arithmetic, which differs between machines.
    std::uniform_int_distribution<uint64_t> above_lowest(
        0, ~uint64_t{0} >> (64 - 8 * SizeOf(tensor.dtype)));
    for (int64_t i = 0; i < tensor.Size(); ++i) {
      tensor.Set(i, !is_spread   ? few[random() % few.size()]
                    : is_integer ? lowest + above_lowest(random)
                                 : scale * normal(random));
    }
    return tensor;
  }

  // Makes one value of the geometry, or one extent, wrong or at least different.
  void Spoil(Case& drawn) {
    const int index = static_cast<int>(Between(0, drawn.operands.size() - 1));
    HostTensor& tensor = drawn.operands[index];
    // The reference takes each sample in turn.
    if (tensor.Count() == 0 || operation_->InputAt(index) == Input::kSamplingRatio) return;
    if (index < operation_->data.size()) {
      // The entries of a vector are read before anything checks its length.
      const bool shrinks = tensor.shape.rank() == 1 || Chance(2);
      tensor.shape[Between(0, tensor.shape.rank() - 1)] += shrinks ? -1 : Chance(2) ? 1 : 5000;
    } else {
      const Number values[] = {0, -1, 5000, kMaxExtent, NAN, INFINITY};
      // Compilers differ in the order in which they evaluate arguments.
      const Number value = values[Between(0, tensor.dtype == DType::kFloat32 ? 5 : 3)];
      tensor.Set(tensor.OffsetOf(Between(0, tensor.Count() - 1)), value);
    }
  }

  Operand Hide(const HostTensor& tensor, bool is_data) {
    Operand operand = tensor.AsOperand();
    if (!is_compiled_) return operand;
    operand.data = nullptr;
    for (int axis = 0; axis < operand.shape.rank(); ++axis) {
      if (operand.shape[axis] != operand.capacity[axis]) operand.shape[axis] = kUnknown;
    }
    for (int entry = 0; !is_data && Chance(3) && entry < Operand::kMaxValues; ++entry) {
      operand.integers[entry].reset();
      operand.floats[entry].reset();
    }
    if (!is_data && Chance(3)) operand.integers = {}, operand.floats = {};
    return operand;
  }

  const Recipe& recipe_;
  Choices& choices_;
  bool is_compiled_;
  const Operation* operation_;
  Options* options_ = nullptr;
  bool enlarges_ = false, tiles_ = false;
  bool needs_finite_data_ = false;
};

}  // namespace

std::vector<Operand> Case::InMemory() const {
  std::vector<Operand> described;
  for (const HostTensor& tensor : operands) described.push_back(tensor.AsOperand());
  return described;
}

std::vector<int64_t> Case::Extents() const {
  std::vector<int64_t> extents;
  for (const HostTensor& tensor : operands) {
    extents.insert(extents.end(), tensor.shape.begin(), tensor.shape.end());
  }
  return extents;
}

std::string Describe(const Call& call) {
  std::string text = call.operation.name;
  for (int i = 0; i < call.operands.count; ++i) {
    const Operand& operand = call.operands[i];
    Message line;
    line << "\n  " << operand.dtype << ", " << operand << " in " << operand.capacity;
    text += line.c_str();
  }
  Options options = call.options;
  options.ForEachFlag([&](const char* name, bool flag) {
    if (flag) text += std::string("\n  ") + name;
  });
  Message rest;
  rest << "\n  " << kMethodNames[static_cast<int>(options.method)]
       << (options.channels_first ? ", NCHW" : ", NHWC") << ", " << options.spatial_rank
       << "-D, padding " << static_cast<int>(options.padding) << ", fill "
       << kFillModeNames[static_cast<int>(options.fill_mode)] << ", orders "
       << Shape::Of(std::vector(options.orders, std::end(options.orders))) << ", bound "
       << options.size_bound << ", to " << call.result_type;
  return text + rest.c_str();
}

std::string Case::Describe() const {
  Message result;
  result << ", " << known_result.shape << " in " << known_result.capacity;
  return testing::Describe(CallOn(InMemory())) + result.c_str();
}

Case DrawCase(const Recipe& recipe, Choices& choices) {
  Generator generator(recipe, choices);
  Case drawn;
  while (!generator.Draw(drawn)) continue;
  return drawn;
}

Case RandomCase(uint64_t seed, bool is_compiled) {
  Choices choices(2 * seed + is_compiled);
  return DrawCase({&kOperations[seed % kDataOperations], is_compiled}, choices);
}

}  // namespace tf_dynpool::testing
