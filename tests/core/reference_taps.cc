#include "tests/core/reference_taps.h"

namespace tf_dynpool::testing {
namespace {

using Taps = std::vector<Tap>;

Taps Window(const Options& options, const ReferenceWindows& windows, int64_t extent,
            int64_t output) {
  const auto [ksize, stride, dilation, before, after] = windows;
  const Wide start = output * stride - before;
  Taps taps;
  for (Wide i = start < 0 ? -start / dilation : 0; i < ksize && start + i * dilation < extent;
       ++i) {
    if (const Wide at = start + i * dilation; at >= 0)
      taps.push_back({static_cast<int64_t>(at), 0});
  }
  const Wide with_padding = std::min(ksize, (extent + after - 1 - start) / dilation + 1);
  for (Tap& tap : taps)
    tap.weight = 1.0L / (options.count_include_pad ? with_padding : taps.size());
  return taps;
}

Taps Bin(int64_t extent, int64_t bins, int64_t bin) {
  Taps taps;
  for (int64_t i = bin * extent / bins; i * bins < (bin + 1) * extent; ++i) taps.push_back({i, 0});
  for (Tap& tap : taps) tap.weight = 1.0L / taps.size();
  return taps;
}

// Mitchell and Netravali's family.
Number Cubic(Number x, Number b, Number c) {
  if (x < 1) return (((12 - 9 * b - 6 * c) * x - 18 + 12 * b + 6 * c) * x * x + 6 - 2 * b) / 6;
  return x < 2 ? (2 - x) * (2 - x) * (2 * b + 6 * c - (b + 6 * c) * x) / 6 : 0;
}

Number Sinc(double x) { return std::sin(M_PI * x) / (M_PI * x); }

Number Kernel(Method method, Number x, Number radius) {
  if (method == Method::kBilinear) return std::max<Number>(1 - x, 0);
  if (method == Method::kBicubic) return Cubic(x, 0, 0.5);
  if (method == Method::kMitchellCubic) return Cubic(x, 1 / 3.0L, 1 / 3.0L);
  if (x >= radius) return 0;
  return method == Method::kGaussian ? std::exp(-2 * x * x)
         : x <= 1e-3                 ? 1
                                     : Sinc(x) * Sinc(x / radius);
}

// Positions take stock TensorFlow's steps, in Real.
template <typename Real>
class Sampler {
 public:
  Sampler(const Options& options, const ExampleAxis& axis)
      : options_(options),
        extent_(axis.extent),
        size_(axis.size),
        origin_(axis.box ? axis.box->lo : 0),
        length_(axis.box ? axis.box->hi - origin_ : extent_) {
    const int corners =
        options.align_corners && size_ > 1 && (extent_ > 1 || options.method != Method::kArea);
    ratio_ = (length_ - corners) / static_cast<Real>(size_ - corners);
  }

  Taps At(int64_t output) const {
    const bool is_pytorch_nearest =
        options_.pytorch_sampling && options_.method == Method::kNearest;
    const Real shift = options_.half_pixel_centers && !is_pytorch_nearest ? 0.5 : 0;
    const Real scaled = origin_ + (output + shift) * ratio_;
    if (options_.method == Method::kNearest) {
      return {{Inside(options_.align_corners ? std::round(scaled) : std::floor(scaled)), 1}};
    }
    if (options_.method == Method::kArea) return Area(Edge(output), Edge(output + 1));
    if (options_.method == Method::kBilinear && !options_.antialias) return Linear(scaled - shift);
    const bool is_pytorch_bicubic =
        options_.pytorch_sampling && options_.method == Method::kBicubic && !options_.antialias;
    return options_.align_corners || is_pytorch_bicubic ? SharpCubic(scaled - shift)
                                                        : Filter(output);
  }

 private:
  Real Edge(int64_t output) const { return origin_ + output * ratio_; }
  int64_t Inside(Real position) const { return std::clamp<int64_t>(position, 0, extent_ - 1); }

  Taps Linear(Real center) const {
    const int64_t low = Inside(std::floor(center)), high = Inside(std::ceil(center));
    const Real weight = center - std::floor(center);
    return low == high ? Taps{{low, 1}} : Taps{{low, 1.0L - weight}, {high, weight}};
  }

  Taps Area(Real begin, Real end) const {
    Taps taps;
    for (int64_t i = Inside(begin); taps.empty() || i <= Inside(std::ceil(end) - 1); ++i) {
      const Number overlap =
          (i == extent_ - 1 ? end : std::min<Number>(end, i + 1)) - std::max<Number>(begin, i);
      taps.push_back({i, begin == end ? 1 : overlap / (Number{end} - begin)});
    }
    return taps;
  }

  Taps SharpCubic(Real center) const {
    Taps taps;
    for (int offset = -1; offset <= 2; ++offset) {
      const Real position = std::floor(center) + offset;
      if (taps.empty() || taps.back().position != Inside(position))
        taps.push_back({Inside(position), 0});
      taps.back().weight += Cubic(std::abs(position - center), 0, 0.75);
    }
    return taps;
  }

  Taps Filter(int64_t output) const {
    const Real radii[kMethodCount] = {1, 0, 2, 0, 3, 5, 1.5, 2}, half = 0.5;
    const Real radius = radii[static_cast<int>(options_.method)];
    const Real ratio = 1 / (static_cast<Real>(size_) / length_);
    const Real stretch = options_.antialias ? std::max<Real>(ratio, 1) : 1;
    const Real center = origin_ + (output + half) * ratio, reach = radius * stretch;
    Taps taps;
    Number sum = 0;
    const Real first = center - reach - half, last = center + reach - half;
    const bool has_ends = options_.method == Method::kGaussian;
    for (int64_t i = Inside(has_ends ? std::ceil(first) : std::floor(first) + 1);
         i <= Inside(has_ends ? std::floor(last) : std::ceil(last) - 1); ++i) {
      taps.push_back(
          {i, Kernel(options_.method, std::abs((i + half - center) * (1 / stretch)), radius)});
      sum += taps.back().weight;
    }
    for (Tap& tap : taps) tap.weight /= sum;
    return taps;
  }

  const Options& options_;
  int64_t extent_, size_;
  Real origin_, length_, ratio_;
};

}  // namespace

AxisTaps TapsAlong(const Call& call, const ReferenceGeometry& geometry, int axis,
                   const ExampleAxis& example, DType real) {
  const Options& options = call.options;
  const Family family = call.operation.family;
  const auto& [extent, size, margin, box] = example;
  if (family == Family::kCrop) return TapsOfBox(call, axis - geometry.first, *box, extent, size);
  AxisTaps taps(geometry.output[axis]);
  for (int64_t i = 0; i < size; ++i) {
    taps[margin + i] = family == Family::kPool ? Window(options, geometry.windows[axis], extent, i)
                       : family == Family::kAdaptivePool ? Bin(extent, size, i)
                       : real == DType::kFloat64         ? Sampler<double>(options, example).At(i)
                                                         : Sampler<float>(options, example).At(i);
  }
  return taps;
}

}  // namespace tf_dynpool::testing
