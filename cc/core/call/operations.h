// Each op as a row, and one use of it.
#pragma once

#include <string_view>

#include "cc/core/call/operand.h"

namespace tf_dynpool {

// Each has a record in geometry/families.h.
enum class Family { kPool, kAdaptivePool, kResize, kCrop, kWarp, kUnpool };
inline constexpr const char* kFamilyNames[] = {"pool", "adaptive_pool", "resize",
                                               "crop", "warp",          "unpool"};
enum class Engine { kWindowMax, kWeightedSum, kSampler, kIndexed };
// What wins a window.
enum class Extreme { kMaximum, kMinimum };
enum class Role { kForward, kGrad, kGradGrad, kArgmax, kOutputShape, kPositionGrad };
inline constexpr const char* kRoleNames[] = {"forward", "grad",         "grad_grad",
                                             "argmax",  "output_shape", "position_grad"};

// clang-format off
// kScale is a list, and so the last of an op's. The names are those of the op definitions.
enum class Input : uint8_t {
  kNone, kInput, kImages, kGrad, kLike, kInputShape, kKsize, kStrides, kDilations, kPaddings,
  kOutputSize, kSize, kCropSize, kValidSize, kBox, kBoxes, kBoxIndices, kSamplingRatio, kFillValue,
  kGrid, kTransforms, kValues, kArgmax, kScale};
inline constexpr const char* kInputNames[] = {
  "", "input", "images", "grad", "like", "input_shape", "ksize", "strides", "dilations",
  "explicit_paddings", "output_size", "size", "crop_size", "valid_size", "box", "boxes",
  "box_indices", "sampling_ratio", "fill_value", "grid", "transforms", "values", "argmax",
  "scale"};
// clang-format on

inline const char* NameOf(Input input) { return kInputNames[static_cast<int>(input)]; }

// These tables are long, and a model computes them. So they stay in a GPU's memory, as data does.
inline bool IsDeviceTable(Input input) {
  return input == Input::kBoxes || input == Input::kBoxIndices || input == Input::kArgmax;
}

struct Inputs {
  DYNPOOL_HD constexpr int IndexOf(Input input) const {
    int index = 0;
    while (names[index] != input && names[index] != Input::kNone) ++index;
    return index;
  }
  DYNPOOL_HD constexpr int size() const { return IndexOf(Input::kNone); }
  DYNPOOL_HD constexpr bool Has(Input input) const { return IndexOf(input) < size(); }
  const Input* begin() const { return names; }
  const Input* end() const { return names + size(); }

  // With room for a kNone at the end.
  Input names[6];
};

struct Operation {
  const char* name;
  Family family;
  Engine engine;
  Role role;
  // An op takes its data first, which stays on the device. The first input of all has the shape of
  // the forward pass's.
  Inputs data, geometry;
  Extreme extreme = Extreme::kMaximum;
  const char* result = "output";

  // Whether the result has the shape of one of the operands.
  DYNPOOL_HD bool HasLike() const { return role == Role::kGrad || role == Role::kGradGrad; }
  DYNPOOL_HD bool IsGradient() const { return HasLike() || role == Role::kPositionGrad; }
  DYNPOOL_HD bool HasXlaConstants() const {
    return (role == Role::kForward || role == Role::kArgmax) && geometry.size() > 0;
  }
  DYNPOOL_HD int IndexOf(Input input) const {
    return data.Has(input) ? data.IndexOf(input) : data.size() + geometry.IndexOf(input);
  }
  DYNPOOL_HD Input InputAt(int index) const {
    return index < data.size() ? data.names[index]
                               : geometry.names[Min(index - data.size(), geometry.size() - 1)];
  }
  // Whether an input is in the memory of the GPU that runs an uncompiled call.
  bool StaysOnDevice(int index) const {
    return index < data.size() || IsDeviceTable(InputAt(index));
  }
  // For any but a Family::kPool, the input that gives the output's spatial size.
  DYNPOOL_HD Input Size() const {
    return geometry.Has(Input::kSize)       ? Input::kSize
           : geometry.Has(Input::kCropSize) ? Input::kCropSize
                                            : Input::kOutputSize;
  }
  DYNPOOL_HD bool HasBox() const { return geometry.Has(Input::kBox); }
  // Whether it is a resize that keeps the aspect ratio, and fills the margins.
  DYNPOOL_HD bool Pads() const {
    return family == Family::kResize && geometry.Has(Input::kFillValue);
  }
  // For a Family::kWarp, the input that says where to sample.
  DYNPOOL_HD Input Positions() const {
    return data.Has(Input::kGrid) ? Input::kGrid : Input::kTransforms;
  }
  // The input whose values are moved to the result.
  DYNPOOL_HD Input Moved() const {
    return IsGradient() ? Input::kGrad : data.size() > 0 ? data.names[0] : geometry.names[0];
  }
};

#define DYNPOOL_WINDOWS Input::kKsize, Input::kStrides, Input::kDilations, Input::kPaddings
inline constexpr Inputs kWindows = {DYNPOOL_WINDOWS};
inline constexpr Inputs kBins = {Input::kOutputSize, Input::kValidSize};
inline constexpr Inputs kSizes = {Input::kSize, Input::kValidSize, Input::kScale};
inline constexpr Inputs kSizesInBox = {Input::kSize, Input::kValidSize, Input::kBox};
inline constexpr Inputs kSizesWithPad = {Input::kSize, Input::kValidSize, Input::kFillValue};
inline constexpr Inputs kCrops = {Input::kBoxes, Input::kBoxIndices, Input::kCropSize,
                                  Input::kFillValue};
inline constexpr Inputs kRegions = {Input::kBoxes, Input::kBoxIndices, Input::kOutputSize,
                                    Input::kSamplingRatio};

// The last arguments are the data of the second derivative.
#define DYNPOOL_WITH_GRADIENTS(name, family, engine, source, geometry, extreme, ...)           \
  {name, family, engine, Role::kForward, {source}, geometry, extreme},                         \
      {name "Grad", family, engine, Role::kGrad, {source, Input::kGrad}, geometry, extreme}, { \
    name "GradGrad", family, engine, Role::kGradGrad, {__VA_ARGS__}, geometry, extreme         \
  }
// A maximum needs the input to find its winners, and a sum does not.
#define DYNPOOL_MAX(name, family, geometry, extreme)                                         \
  DYNPOOL_WITH_GRADIENTS(name, family, Engine::kWindowMax, Input::kInput, geometry, extreme, \
                         Input::kInput, Input::kGrad, Input::kLike)
#define DYNPOOL_SUM(name, family, source, geometry)                                              \
  DYNPOOL_WITH_GRADIENTS(name, family, Engine::kWeightedSum, source, geometry, {}, Input::kGrad, \
                         Input::kLike)
// The last arguments are the data.
#define DYNPOOL_WARP(name, role, geometry, ...) \
  {name, Family::kWarp, Engine::kSampler, Role::role, {__VA_ARGS__}, geometry}

inline constexpr Operation kOperations[] = {
    DYNPOOL_MAX("MaxPoolDynamic", Family::kPool, kWindows, Extreme::kMaximum),
    DYNPOOL_MAX("MinPoolDynamic", Family::kPool, kWindows, Extreme::kMinimum),
    DYNPOOL_SUM("AvgPoolDynamic", Family::kPool, Input::kInput, kWindows),
    DYNPOOL_MAX("AdaptiveMaxPoolDynamic", Family::kAdaptivePool, kBins, Extreme::kMaximum),
    DYNPOOL_SUM("AdaptiveAvgPoolDynamic", Family::kAdaptivePool, Input::kInput, kBins),
    DYNPOOL_SUM("ResizeBilinearDynamic", Family::kResize, Input::kImages, kSizes),
    DYNPOOL_SUM("ResizeDynamic", Family::kResize, Input::kImages, kSizes),
    DYNPOOL_SUM("ResizeBoxDynamic", Family::kResize, Input::kImages, kSizesInBox),
    DYNPOOL_SUM("ResizeWithPadDynamic", Family::kResize, Input::kImages, kSizesWithPad),
    DYNPOOL_SUM("CropAndResizeDynamic", Family::kCrop, Input::kImages, kCrops),
    DYNPOOL_SUM("RoiAlignDynamic", Family::kCrop, Input::kInput, kRegions),
    DYNPOOL_WARP("GridSampleDynamic", kForward, {}, Input::kInput, Input::kGrid),
    DYNPOOL_WARP("GridSampleDynamicGrad", kGrad, {}, Input::kInput, Input::kGrad, Input::kGrid),
    DYNPOOL_WARP("GridSampleDynamicPositionGrad", kPositionGrad, {}, Input::kInput, Input::kGrad,
                 Input::kGrid),
    DYNPOOL_WARP("WarpDynamic", kForward, {Input::kSize}, Input::kImages, Input::kTransforms,
                 Input::kFillValue),
    DYNPOOL_WARP("WarpDynamicGrad", kGrad, {}, Input::kImages, Input::kGrad, Input::kTransforms),
    DYNPOOL_WARP("WarpDynamicPositionGrad", kPositionGrad, {}, Input::kImages, Input::kGrad,
                 Input::kTransforms, Input::kFillValue),
    {"MaxUnpoolDynamic",
     Family::kUnpool,
     Engine::kIndexed,
     Role::kForward,
     {Input::kValues, Input::kArgmax, Input::kLike},
     {}},
    {"MaxUnpoolDynamicGrad",
     Family::kUnpool,
     Engine::kIndexed,
     Role::kGrad,
     {Input::kArgmax, Input::kGrad},
     {}},
    {"MaxPoolArgmaxDynamic",
     Family::kPool,
     Engine::kWindowMax,
     Role::kArgmax,
     {Input::kInput},
     kWindows,
     Extreme::kMaximum,
     "argmax"},
    {"PoolOutputShapeDynamic",
     Family::kPool,
     Engine::kWindowMax,
     Role::kOutputShape,
     {},
     {Input::kInputShape, DYNPOOL_WINDOWS},
     Extreme::kMaximum,
     "output_shape"},
};

// The most operands of any valid call. A scale may have a part for each axis.
inline constexpr int kMaxOperands = [] {
  int most = 0;
  for (const Operation& row : kOperations) {
    const int more_parts = row.geometry.Has(Input::kScale) ? kMaxSpatialRank - 1 : 0;
    most = std::max(most, row.data.size() + row.geometry.size() + more_parts);
  }
  return most;
}();

// Null for a name that is not ours.
inline const Operation* FindOperation(std::string_view name) {
  for (const Operation& operation : kOperations) {
    if (operation.name == name) return &operation;
  }
  return nullptr;
}

struct Call {
  const Operation& operation;
  const Options& options;
  Operands operands;
  DType result_type;

  // For an input that the op has.
  DYNPOOL_HD const Operand& operator[](Input input) const {
    return operands[operation.IndexOf(input)];
  }
  // It has the shape of the forward pass's input, and decides who wins a maximum.
  DYNPOOL_HD const Operand& Source() const { return operands[0]; }
  DYNPOOL_HD const Operand& Values() const { return (*this)[operation.Moved()]; }
  // For an op that HasLike(), the operand whose shape the result has.
  DYNPOOL_HD const Operand& ShapedLike() const {
    return operation.data.Has(Input::kLike) ? (*this)[Input::kLike] : Source();
  }
  // Empty for an op that takes none.
  DYNPOOL_HD Operands ScaleParts() const { return operands.Skip(operation.IndexOf(Input::kScale)); }
  // What lies where the result has no input. A derivative has zero there.
  DYNPOOL_HD bool HasFill() const {
    return operation.geometry.Has(Input::kFillValue) && operation.role == Role::kForward &&
           !options.row_slopes && !options.col_slopes;
  }
  DYNPOOL_HD bool HasValidSize() const {
    return operation.geometry.Has(Input::kValidSize) && (*this)[Input::kValidSize].IsGiven();
  }
};

}  // namespace tf_dynpool
