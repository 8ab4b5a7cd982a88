// The attributes of all ops.
#pragma once

#include <iterator>

#include "cc/core/base/shape.h"

namespace tf_dynpool {

inline constexpr int kMaxSpatialRank = 3;

enum class Padding { kSame, kValid, kExplicit };

enum class Method {
  kBilinear,
  kNearest,
  kBicubic,
  kArea,
  kLanczos3,
  kLanczos5,
  kGaussian,
  kMitchellCubic,
};
inline constexpr const char* kMethodNames[] = {"bilinear", "nearest",  "bicubic",  "area",
                                               "lanczos3", "lanczos5", "gaussian", "mitchellcubic"};
inline constexpr int kMethodCount = std::size(kMethodNames);

inline Message& operator<<(Message& message, Method method) {
  return message << kMethodNames[static_cast<int>(method)];
}

// What a warp finds beyond the edge of an image.
enum class FillMode { kConstant, kNearest, kReflect, kWrap };
inline constexpr const char* kFillModeNames[] = {"constant", "nearest", "reflect", "wrap"};
inline constexpr const char* kOrderNames[kMaxSpatialRank] = {"x_order", "y_order", "z_order"};

// One that an op lacks keeps its default.
struct Options {
  bool channels_first = false;
  int64_t spatial_rank = 2;
  Padding padding = Padding::kValid;
  bool ceil_mode = false;
  bool fixed_channels = false;
  bool count_include_pad = false;
  bool include_batch_in_index = false;
  bool accumulate = false;
  Method method = Method::kBilinear;
  FillMode fill_mode = FillMode::kConstant;
  // A warp's weights are differentiated this often by the position's x, y and z.
  int64_t orders[kMaxSpatialRank] = {};
  bool antialias = false;
  bool align_corners = false;
  bool half_pixel_centers = false;
  bool preserve_aspect_ratio = false;
  bool float64_positions = false;
  bool fixed_point = false;
  bool pytorch_sampling = false;
  bool aligned = false;
  bool row_slopes = false, col_slopes = false;
  // Under XLA, the CPU then reports invalid geometry in a result, as a GPU does, and does not
  // raise.
  bool defers_failure = false;
  // An upper bound on each spatial axis of the result, if it has any extents.
  Shape size_bound = Shape::OfRank(0);

  DYNPOOL_HD int SpatialRank() const { return static_cast<int>(spatial_rank); }
  DYNPOOL_HD int PoolRank() const { return SpatialRank() + 2; }
  DYNPOOL_HD int BatchRank(int rank) const { return rank - SpatialRank() - 1; }
  DYNPOOL_HD int FirstSpatialAxis(int rank) const { return BatchRank(rank) + channels_first; }
  DYNPOOL_HD int ChannelAxis(int rank) const { return channels_first ? BatchRank(rank) : rank - 1; }
  DYNPOOL_HD bool IsPlainBilinear() const { return method == Method::kBilinear && !antialias; }

  // Calls `visit(name, field)` for each field that is a bool attribute of that name.
  template <typename Visitor>
  void ForEachFlag(Visitor visit) {
    visit("ceil_mode", ceil_mode);
    visit("fixed_channels", fixed_channels);
    visit("count_include_pad", count_include_pad);
    visit("include_batch_in_index", include_batch_in_index);
    visit("accumulate", accumulate);
    visit("antialias", antialias);
    visit("align_corners", align_corners);
    visit("half_pixel_centers", half_pixel_centers);
    visit("preserve_aspect_ratio", preserve_aspect_ratio);
    visit("float64_positions", float64_positions);
    visit("fixed_point", fixed_point);
    visit("pytorch_sampling", pytorch_sampling);
    visit("aligned", aligned);
    visit("row_slopes", row_slopes);
    visit("col_slopes", col_slopes);
    visit("defers_failure", defers_failure);
  }
};

}  // namespace tf_dynpool
