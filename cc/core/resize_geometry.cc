#include "cc/core/resize_geometry.h"

#include <array>
#include <optional>

namespace tf_dynpool {
namespace {

using Size = std::array<int64_t, 2>;

Status CheckImages(const Options& options, const Shape& images, Size* size) {
  *size = {kUnknown, kUnknown};
  if (images.rank() == kUnknown) return {};
  if (images.rank() < 3) {
    return InvalidArgument("images must have rank 3 or more, ",
                           options.channels_first ? "[..., channels, height, width]"
                                                  : "[..., height, width, channels]",
                           ", but has shape ", images, ".");
  }
  for (int axis = 0; axis < 2; ++axis) {
    (*size)[axis] = images[options.HeightAxis(images.rank()) + axis];
    if ((*size)[axis] == 0 || (*size)[axis] > kMaxExtent) {
      return InvalidArgument(
          "images must have a height and a width from 1 to 2^31 - 1, "
          "but has shape ",
          images, ".");
    }
  }
  return {};
}

Status ReadSize(const Operand& size, Size* output) {
  const int64_t length = size.Length();
  if (size.shape.rank() > 1 || (length != kUnknown && length != 2)) {
    return InvalidArgument("size must be two integers, [height, width], but is ", size, ".");
  }
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t extent = size.integers[axis].value_or(1);
    if (extent < 1 || extent > kMaxExtent) {
      return InvalidArgument("size must be from 1 to 2^31 - 1 on both axes, but is ", size, ".");
    }
    (*output)[axis] = size.integers[axis].value_or(kUnknown);
  }
  return {};
}

// Shrinks `size` to the aspect ratio of `input`, in float32 as stock does.
Status FitAspectRatio(const Size& input, Size* size) {
  const Size box = *size;
  *size = {kUnknown, kUnknown};
  if (std::min({input[0], input[1], box[0], box[1]}) == kUnknown) return {};
  const auto ratio = [&](int axis) {
    return static_cast<float>(box[axis]) / static_cast<float>(input[axis]);
  };
  const float scale = std::min(ratio(0), ratio(1));
  for (int axis = 0; axis < 2; ++axis) {
    const float extent = std::nearbyint(scale * static_cast<float>(input[axis]));
    if (extent < 1) {
      return InvalidArgument("preserve_aspect_ratio leaves no pixel of images of size ",
                             Shape::Of(input), " within size ", Shape::Of(box),
                             ". Use a larger size.");
    }
    (*size)[axis] = std::min(static_cast<int64_t>(extent), kMaxExtent);
  }
  return {};
}

Status ScaleExtent(int64_t input, std::optional<double> scale, int64_t* output) {
  *output = kUnknown;
  if (!scale) return {};
  if (!(*scale > 0) || std::isinf(*scale)) {
    return InvalidArgument("scale must be positive and finite, but holds ", *scale, ".");
  }
  if (input == kUnknown) return {};
  // The tolerance forgives a scale that was rounded to float32: 10 x 0.7f is 7.
  const double product = static_cast<double>(input) * *scale;
  const double nearest = std::nearbyint(product);
  const double extent =
      std::abs(nearest - product) <= product * 0x1p-23 ? nearest : std::floor(product);
  if (extent > kMaxExtent) {
    return InvalidArgument("scale ", *scale, " takes an extent of ", input,
                           " beyond the limit of 2^31 - 1. Use a smaller scale.");
  }
  *output = std::max<int64_t>(static_cast<int64_t>(extent), 1);
  return {};
}

// `parts` is one scalar or vector for both axes, or a scalar for each, so that
// a constant factor stays known beside one that is computed.
Status ApplyScale(Operands parts, const Size& input, Size* output) {
  if (parts.count > 2) {
    return InvalidArgument("scale must be one number or two, but has ", parts.count, " parts.");
  }
  for (int axis = 0; axis < 2; ++axis) {
    const Operand& part = parts[std::min(axis, parts.count - 1)];
    const int64_t length = part.Length();
    if (part.shape.rank() > 1 || length == 0 || length > 3 - parts.count) {
      return InvalidArgument("scale must be one number or two, but holds ", part, ".");
    }
    DYNPOOL_RETURN_IF_ERROR(
        ScaleExtent(input[axis], part.reals[length == 2 ? axis : 0], &(*output)[axis]));
  }
  return {};
}

Status CheckValidSize(const Operand& valid_size, const Shape& images, const Size& padded) {
  if (images.rank() == kUnknown) return {};
  const int batch_rank = images.rank() - 3;
  Shape expected = Shape::OfRank(batch_rank + 1);
  for (int axis = 0; axis < batch_rank; ++axis) expected[axis] = images[axis];
  expected[batch_rank] = 2;
  if (!valid_size.shape.IsCompatibleWith(expected)) {
    return InvalidArgument("valid_size must hold a height and a width for each image, ",
                           "in shape ", expected, ", but has shape ", valid_size.shape, ".");
  }
  if (valid_size.data == nullptr) return {};
  return ForEachValidSize(valid_size, valid_size.shape, [&](int64_t index, ImageSize size) {
    const auto fits = [](int64_t extent, int64_t limit) {
      return extent >= 1 && (limit == kUnknown || extent <= limit);
    };
    if (fits(size.height, padded[0]) && fits(size.width, padded[1])) return Status();
    return InvalidArgument("valid_size must be from 1 to the padded size ", Shape::Of(padded),
                           ", but is [", size.height, ", ", size.width, "] for image ", index, ".");
  });
}

}  // namespace

Status ResolveResize(const Options& options, const Shape& images, Operands arguments,
                     Shape* output) {
  const Operand &size = arguments[0], &valid_size = arguments[1];
  const Operands scale = arguments.Skip(2);
  if (options.align_corners && options.half_pixel_centers) {
    return InvalidArgument("align_corners and half_pixel_centers are both true. Set at most one.");
  }
  // Until its shape is known, valid_size may yet turn out to be absent.
  const bool has_valid_size = valid_size.shape.rank() > 1 || valid_size.Length() > 0;
  if ((scale.count > 0) + options.preserve_aspect_ratio + has_valid_size > 1) {
    return InvalidArgument(
        "scale, preserve_aspect_ratio and valid_size exclude one another. Give at most "
        "one.");
  }

  Size input, resized;
  DYNPOOL_RETURN_IF_ERROR(CheckImages(options, images, &input));
  if (scale.count == 0) {
    DYNPOOL_RETURN_IF_ERROR(ReadSize(size, &resized));
  } else if (size.shape.rank() > 1 || size.Length() > 0) {
    return InvalidArgument("size is ", size, " and scale is given too. Give exactly one of them.");
  } else {
    DYNPOOL_RETURN_IF_ERROR(ApplyScale(scale, input, &resized));
  }
  if (options.preserve_aspect_ratio) {
    DYNPOOL_RETURN_IF_ERROR(FitAspectRatio(input, &resized));
  }
  if (has_valid_size) DYNPOOL_RETURN_IF_ERROR(CheckValidSize(valid_size, images, input));

  *output = images;
  if (images.rank() != kUnknown) {
    const int height = options.HeightAxis(images.rank());
    (*output)[height] = resized[0];
    (*output)[height + 1] = resized[1];
  }
  return {};
}

}  // namespace tf_dynpool
