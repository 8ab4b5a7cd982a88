// For the reference: the taps of crop_and_resize and roi_align, sample by sample.
#include <map>

#include "tests/core/reference_taps.h"

namespace tf_dynpool::testing {
namespace {

using Taps = std::vector<Tap>;

Taps CropSample(const Options& options, bool slopes, float lo, float hi, int64_t extent,
                int64_t size, int64_t output) {
  const float last = extent - 1, most = std::numeric_limits<float>::max();
  const float step = size > 1 ? std::clamp((hi - lo) * last / (size - 1), -most, most) : 0;
  float position = size > 1 ? lo * last + output * step : 0.5f * (lo + hi) * last;
  if (std::min(lo, hi) >= 0 && std::max(lo, hi) <= 1) position = std::clamp(position, 0.0f, last);
  if (!(position >= 0 && position <= last)) return {};
  if (options.method == Method::kNearest) position = std::round(position);
  const auto low = static_cast<int64_t>(position);
  const Number fraction = position - low;
  if (fraction == 0) return slopes ? Taps{} : Taps{{low, 1}};
  return slopes ? Taps{{low, -1}, {low + 1, 1}} : Taps{{low, 1 - fraction}, {low + 1, fraction}};
}

Taps Bin(bool aligned, int64_t ratio, float lo, float hi, int64_t extent, int64_t size,
         int64_t output) {
  const float start = lo - 0.5f * aligned, end = hi - 0.5f * aligned;
  const float length = aligned ? end - start : std::max(end - start, 1.0f);
  const Number samples = ratio > 0 ? ratio : std::ceil(length / size);
  std::map<int64_t, Number> weights;
  if (start < -0x1p40 && ratio <= 0) {
    // No float tells where these samples lie, and they weigh next to nothing.
    for (int64_t i = 0; i < extent; ++i) weights[i] = 0;
  } else if (samples > 0) {
    const Number spacing = Number{length} / size / samples,
                 first = start + output * Number{length} / size;
    const Number skipped = spacing > 0 ? std::max(std::floor((-2 - first) / spacing), 0.0L) : 0;
    for (Number j = skipped; j < samples; ++j) {
      // With one division, a position that is whole comes out exact.
      const Number position = start + (output * samples + j + 0.5L) * length / (size * samples);
      if (position > extent && spacing > 0) break;
      if (position < -1 || position > extent) continue;
      Number inside = std::clamp<Number>(position, 0, extent - 1);
      if (std::abs(inside - std::round(inside)) <= 1e-9) inside = std::round(inside);
      const auto low = static_cast<int64_t>(inside);
      weights[low] += (1 - (inside - low)) / samples;
      if (inside > low) weights[low + 1] += (inside - low) / samples;
    }
  }
  // Positions are float64.
  const Number doubt = 0x1p-50 * std::min<Number>(std::abs(start) + extent, 0x1p32);
  Taps taps;
  for (const auto& [position, weight] : weights) taps.push_back({position, weight, doubt});
  return taps;
}

}  // namespace

AxisTaps TapsOfBox(const Call& call, int side, const Side& box, int64_t extent, int64_t size) {
  const Options& options = call.options;
  AxisTaps taps(size);
  for (int64_t i = 0; i < size; ++i) {
    taps[i] = call.operation.geometry.Has(Input::kSamplingRatio)
                  ? Bin(options.aligned, *call[Input::kSamplingRatio].integers[0], box.lo, box.hi,
                        extent, size, i)
                  : CropSample(options, side == 0 ? options.row_slopes : options.col_slopes, box.lo,
                               box.hi, extent, size, i);
  }
  return taps;
}

}  // namespace tf_dynpool::testing
