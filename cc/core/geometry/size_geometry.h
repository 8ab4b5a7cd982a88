// Validates the arguments of the ops that are told their output's size, and works it out.
#pragma once

#include "cc/core/call/operations.h"
#include "cc/core/geometry/resolver.h"

namespace tf_dynpool {

// Each method takes the shape of the input, and leaves that of the output in its place.
template <typename Resolver>
class SizeResolution {
 public:
  using Int = IntOf<Resolver>;

  DYNPOOL_HD SizeResolution(Resolver& resolver, const Call& call)
      : resolver_(resolver),
        call_(call),
        options_(call.options),
        spatial_rank_(options_.SpatialRank()) {}

  // For an adaptive pool, and for crops.
  DYNPOOL_HD Status ResolveBins(Extents<Int>* shape) {
    const Operand& size = call_[call_.operation.Size()];
    const bool is_crop = call_.operation.Size() == Input::kCropSize;
    const char* const name = is_crop ? "crop_size" : "output_size";
    DYNPOOL_RETURN_IF_ERROR(ReadInputSize(is_crop ? "image" : "input", *shape));
    if (size.shape.rank() > 1 ||
        (size.shape.rank() == 1 && size.Length() != kUnknown && size.Length() != spatial_rank_)) {
      return InvalidArgument(name, " must be a scalar or have length ", spatial_rank_, ", but is ",
                             size, ".");
    }
    DYNPOOL_RETURN_IF_ERROR(ReadOutputSize(name, size));
    return Finish(shape);
  }

  DYNPOOL_HD Status ResolveResize(Extents<Int>* shape) {
    const Operand& size = call_[Input::kSize];
    const Operands scale = call_.ScaleParts();
    DYNPOOL_RETURN_IF_ERROR(CheckSampling());
    if ((scale.count > 0) + options_.preserve_aspect_ratio + call_.HasValidSize() > 1) {
      return InvalidArgument(
          "scale, preserve_aspect_ratio and valid_size exclude one another. Give at most one.");
    }
    DYNPOOL_RETURN_IF_ERROR(ReadInputSize("images", *shape));
    if (scale.count > 0 && size.IsGiven()) {
      return InvalidArgument("size is ", size,
                             " and scale is given too. Give exactly one of them.");
    } else if (scale.count > 0) {
      DYNPOOL_RETURN_IF_ERROR(ApplyScale(scale));
    } else if (size.shape.rank() > 1 ||
               (size.Length() != kUnknown && size.Length() != spatial_rank_)) {
      const char* const forms[] = {"one integer", "two integers, [height, width]",
                                   "three integers, [depth, height, width]"};
      return InvalidArgument("size must be ", forms[spatial_rank_ - 1], ", but is ", size, ".");
    } else {
      DYNPOOL_RETURN_IF_ERROR(ReadOutputSize("size", size));
    }
    if (options_.preserve_aspect_ratio) FitAspectRatio();
    return Finish(shape);
  }

 private:
  DYNPOOL_HD Status CheckSampling() const {
    if (spatial_rank_ != 2 && (options_.preserve_aspect_ratio || options_.fixed_point)) {
      return InvalidArgument("preserve_aspect_ratio and fixed_point are for images, but ",
                             "spatial_rank is ", spatial_rank_, ". Leave both false.");
    }
    if (!options_.align_corners) return {};
    if (options_.pytorch_sampling && options_.method == Method::kNearest) {
      return InvalidArgument(
          "align_corners is true, but method is pytorch_nearest. Use nearest, or leave "
          "align_corners false.");
    }
    if (options_.half_pixel_centers) {
      return InvalidArgument(
          "align_corners and half_pixel_centers are both true. Set at most one.");
    }
    if (options_.method <= Method::kArea && !options_.antialias) return {};
    return InvalidArgument(
        "align_corners is for bilinear, nearest, bicubic and area without antialias, but method "
        "is ",
        options_.method, " and antialias is ", options_.antialias ? "true" : "false",
        ". Leave align_corners false.");
  }

  DYNPOOL_HD Status ReadInputSize(const char* name, const Extents<Int>& shape) {
    input_.rank = output_.rank = spatial_rank_;
    if (shape.rank == kUnknown) return {};
    for (int i = 0; i < spatial_rank_; ++i) {
      input_[i] = shape[options_.FirstSpatialAxis(shape.rank) + i];
      const char* const axes[] = {"a width", "a height and a width", "a depth, height and width"};
      DYNPOOL_REQUIRE(resolver_, input_[i] >= 1 && input_[i] <= kMaxExtent, name, " must have ",
                      axes[spatial_rank_ - 1], " from 1 to 2^31 - 1, but has shape ", shape, ".");
    }
    return {};
  }

  DYNPOOL_HD Status ReadOutputSize(const char* name, const Operand& size) {
    for (int i = 0; i < spatial_rank_; ++i) {
      output_[i] = resolver_.Integer(size, size.shape.rank() == 0 ? 0 : i);
      DYNPOOL_REQUIRE(resolver_, output_[i] >= 1 && output_[i] <= kMaxExtent, name,
                      " must be from 1 to 2^31 - 1 on every axis, but is ", size, ".");
    }
    return {};
  }

  // Shrinks the size to the aspect ratio of the input, in float32 as stock does.
  DYNPOOL_HD void FitAspectRatio() {
    const Extents<Int> box = output_;
    const auto ratio = [&](int i) { return Cast<float>(box[i]) / Cast<float>(input_[i]); };
    const auto scale = Min(ratio(0), ratio(1));
    for (int i = 0; i < 2; ++i) {
      output_[i] =
          Clamp(Cast<int64_t>(RoundHalfEven(scale * Cast<float>(input_[i]))), 1, kMaxExtent);
    }
  }

  // `parts` is one scalar or vector for all axes, or a scalar for each, so that
  // a constant factor stays known beside one that is computed.
  DYNPOOL_HD Status ApplyScale(Operands parts) {
    const char* const forms[] = {"one number", "one number or two", "one number or three"};
    const char* const form = forms[spatial_rank_ - 1];
    if (parts.count != 1 && parts.count != spatial_rank_) {
      return InvalidArgument("scale must be ", form, ", but has ", parts.count, " parts.");
    }
    for (int i = 0; i < spatial_rank_; ++i) {
      const Operand& part = parts[Min(i, parts.count - 1)];
      const int64_t length = part.Length();
      const bool has_all = parts.count == 1 && length == spatial_rank_;
      if (part.shape.rank() > 1 || (length != kUnknown && length != 1 && !has_all)) {
        return InvalidArgument("scale must be ", form, ", but holds ", part, ".");
      }
      const auto scale = resolver_.Float(part, has_all ? i : 0);
      DYNPOOL_REQUIRE(resolver_, scale > 0 && scale <= std::numeric_limits<double>::max(),
                      "scale must be positive and finite, but holds ", scale, ".");
      // The tolerance forgives a scale that was rounded to float32: 10 x 0.7f is 7.
      const auto product = Cast<double>(input_[i]) * scale;
      const auto nearest = RoundHalfEven(product);
      const auto extent =
          Select(Abs(nearest - product) <= product * 0x1p-23, nearest, Floor(product));
      DYNPOOL_REQUIRE(resolver_, extent <= kMaxExtent, "scale ", scale, " takes an extent of ",
                      input_[i], " beyond the limit of 2^31 - 1. Use a smaller scale.");
      output_[i] = Max(Cast<int64_t>(extent), 1);
    }
    return {};
  }

  DYNPOOL_HD Status Finish(Extents<Int>* shape) {
    if (shape->rank == kUnknown) return {};
    if (call_.HasValidSize())
      DYNPOOL_RETURN_IF_ERROR(CheckValidSize(call_[Input::kValidSize], *shape));
    for (int i = 0; i < spatial_rank_; ++i) {
      (*shape)[options_.FirstSpatialAxis(shape->rank) + i] = output_[i];
    }
    return {};
  }

  DYNPOOL_HD Status CheckValidSize(const Operand& valid_size, Extents<Int> expected) {
    expected.rank = options_.BatchRank(expected.rank) + 1;
    expected[expected.rank - 1] = spatial_rank_;
    DYNPOOL_RETURN_IF_ERROR(RequireShape(resolver_, "valid_size", valid_size,
                                         "hold the size of each image, in shape", expected));
    return resolver_.CheckEachRow(valid_size, [&](auto example, const Extents<Int>& size) {
      for (int i = 0; i < spatial_rank_; ++i) {
        DYNPOOL_REQUIRE(resolver_, size[i] >= 1 && size[i] <= input_[i],
                        "valid_size must be from 1 to the padded size ", input_, ", but is ", size,
                        " for image ", example, ".");
      }
      return Status();
    });
  }

  Resolver& resolver_;
  const Call& call_;
  const Options& options_;
  int spatial_rank_;
  Extents<Int> input_, output_;
};

}  // namespace tf_dynpool
