#include "cc/core/cpu/resize_views.h"

#include <cstring>
#include <utility>

#include "cc/core/cpu/copy/convert.h"
#include "cc/core/cpu/resize.h"
#include "cc/core/cpu/tiling/channels_last.h"

namespace tf_dynpool {
namespace {

// The two sides of the forward pass, whichever way the values move.
template <typename Tensor>
struct Sides {
  Sides(const Call& call, const Tensor& values, const Tensor& result)
      : is_grad(call.operation.role == Role::kGrad),
        original(is_grad ? result : values),
        resized(is_grad ? values : result) {}

  bool is_grad;
  Tensor original, resized;
};

Status Move(const Sampling& sampling, const Sides<Images>& sides, Host& host) {
  return sides.is_grad ? ResizeTransposed(sampling, sides.resized, sides.original, host)
                       : Resize(sampling, sides.original, sides.resized, host);
}

Sampling WholeImages(const Options& options, const Sides<Images>& sides) {
  return {options,
          {sides.original.height, sides.resized.height},
          {sides.original.width, sides.resized.width}};
}

Status ResizeWhole(const Call& call, const Images& values, const Images& result, Host& host) {
  const Sides<Images> sides(call, values, result);
  return Move(WholeImages(call.options, sides), sides, host);
}

// The planners see only the part of the image that is read.
Status ResizeBox(const Options& options, const Box& box, Sides<Images> sides, Host& host) {
  Sampling sampling = WholeImages(options, sides);
  const auto narrow = [&](SampledAxis& axis, RangeOf<float> side) {
    axis.box = side;
    const auto reach_of = [&](const auto& sampler) {
      return Range{sampler.TapsOf(0).begin, sampler.TapsOf(axis.output - 1).end};
    };
    const Range reach = HasFloat64Positions(options, sides.resized.dtype)
                            ? reach_of(axis.In<double>(options))
                            : reach_of(axis.In<float>(options));
    axis.skipped = reach.begin;
    return reach;
  };
  const Range rows = narrow(sampling.rows, box.rows), cols = narrow(sampling.cols, box.cols);
  sides.original = sides.original.Part(rows, cols);
  return Move(sampling, sides, host);
}

void FillWithElement(const Images& images, const void* element) {
  if (images.Bytes() == 0) return;
  const int64_t size = SizeOf(images.dtype), length = images.width * images.channels * size;
  char* const first = static_cast<char*>(images.data);
  std::memcpy(first, element, size);
  for (int64_t done = size; done < length; done *= 2) {
    std::memcpy(first + done, first, std::min(done, length - done));
  }
  for (int64_t image = 0; image < images.count; ++image) {
    for (int64_t row = image == 0; row < images.height; ++row) {
      std::memcpy(first + (image * images.image_stride + row * images.row_stride) * size, first,
                  length);
    }
  }
}

Status FillMargins(double value, const Images& images, Range rows, Range cols, Host& host) {
  uint64_t element;
  const auto scalar = [](void* data, DType dtype) {
    return Images{data, dtype, 1, 1, 1, 1, 1, 1, false};
  };
  DYNPOOL_RETURN_IF_ERROR(Convert(scalar(&value, DType::kFloat64), scalar(&element, images.dtype),
                                  DType::kFloat64, host));
  const Range all = {0, images.width};
  for (const Images& margin :
       {images.Part({0, rows.begin}, all), images.Part({rows.end, images.height}, all),
        images.Part(rows, {0, cols.begin}), images.Part(rows, {cols.end, images.width})}) {
    FillWithElement(margin, &element);
  }
  return {};
}

Status ResizeWithPad(const Call& call, Sides<Images> sides, Host& host) {
  const Images &original = sides.original, target = sides.resized;
  const Range rows = Fitted(original.height, target.height, original.width, target.width);
  const Range cols = Fitted(original.width, target.width, original.height, target.height);
  if (!sides.is_grad) {
    const double fill = call.HasFill() ? *call[Input::kFillValue].floats[0] : 0;
    DYNPOOL_RETURN_IF_ERROR(FillMargins(fill, target, rows, cols, host));
  }
  sides.resized = target.Part(rows, cols);
  return Move(WholeImages(call.options, sides), sides, host);
}

// Over the planes and along the depth, in the order that leaves less in between.
Status ResizeVolumes(const Call& call, const Volumes& values, const Volumes& result, Host& host) {
  if (call.options.IsPlainBilinear() && values.depth == result.depth) {
    return ResizeWhole(call, values.planes, result.planes, host);
  }
  const auto along_depth = [&](const Volumes& from, const Volumes& to) {
    // As one wide pixel, since even a resize to the same width may blur.
    const auto view = [](const Volumes& volumes) {
      Images images = volumes.Sideways();
      images.channels *= std::exchange(images.width, 1);
      return images;
    };
    return ResizeWhole(call, view(from), view(to), host);
  };
  const auto size_of = [](const Volumes& deep, const Volumes& wide) {
    return 1.0 * deep.depth * wide.planes.height * wide.planes.width;
  };
  const bool takes_depth_first = size_of(result, values) < size_of(values, result);
  Volumes between = takes_depth_first ? values : result;
  between.depth = (takes_depth_first ? result : values).depth;
  const Sides<Images> sides(call, values.planes, result.planes);
  const bool only_copies = call.options.method == Method::kNearest && !sides.is_grad;
  Scratch scratch(host);
  DYNPOOL_RETURN_IF_ERROR(
      between.MoveTo(scratch, only_copies ? values.planes.dtype : RealOf(sides.resized.dtype)));
  if (takes_depth_first) {
    DYNPOOL_RETURN_IF_ERROR(along_depth(values, between));
    return ResizeWhole(call, between.planes, result.planes, host);
  }
  DYNPOOL_RETURN_IF_ERROR(ResizeWhole(call, values.planes, between.planes, host));
  return along_depth(between, result);
}

}  // namespace

Status RunResize(const Call& call, const Flow<Operand>& tensors, int64_t example, Host& host) {
  const Options& options = call.options;
  const int first = options.FirstSpatialAxis(tensors.result.shape.rank());
  if (options.spatial_rank == 3) {
    return ForEachChunk(tensors.Map([&](const Operand& x) { return Volumes::Of(x, first); }), host,
                        [&](const Flow<Volumes>& chunk, int64_t, Host& share) {
                          return ResizeVolumes(call, chunk.values, chunk.result, share);
                        });
  }
  const auto view = options.spatial_rank == 1 ? Images::OfLines : Images::Of;
  const Images values = view(tensors.values, first), result = view(tensors.result, first);
  const Sides<Images> sides(call, values, result);
  if (call.operation.Pads()) return ResizeWithPad(call, sides, host);
  if (call.operation.HasBox())
    return ResizeBox(options, call[Input::kBox].BoxAt(example), sides, host);
  const Flow<Images> images = {values, values, result};
  // Nearest only copies, which is no slower than transposing.
  if (const int64_t group = options.method == Method::kNearest
                                ? 0
                                : GroupOfSmallPlanes(images, WidestSmallPlane(values.dtype))) {
    return WithChannelsLast(images, false, result.count, group, host,
                            [&](const Flow<Images>& wide, Host& share) {
                              return ResizeWhole(call, wide.values, wide.result, share);
                            });
  }
  return ResizeWhole(call, values, result, host);
}

}  // namespace tf_dynpool
