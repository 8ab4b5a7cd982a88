// What a thread knows of one output pixel of a warp.
#pragma once

#include "cc/core/cuda/elements.h"
#include "cc/core/cuda/geometry.h"
#include "cc/core/cuda/grid.h"
#include "cc/core/geometry/warp_sampler.h"

namespace tf_dynpool::cuda {

struct WarpJob {
  WarpRule rule;
  GeometrySource geometry;
  // In `geometry`. The axes of y and z come before that of x.
  int x_axis, channel_axis;
  WarpBuffer images, samples, positions;
  // Null for zeros.
  const double* fill;
  // The threads of a pixel take its channels in turn.
  Radix threads, cols, rows, layers;
  int64_t items;
};

template <typename Real, typename Rule>
class WarpPixel {
 public:
  __device__ WarpPixel(const WarpJob& job, const Rule& rule, int64_t item)
      : job_(job), rule_(rule), geometry_(job.geometry.get()) {
    first_channel_ = job.threads.Pop(item);
    place_[0] = job.cols.Pop(item);
    place_[1] = job.rows.Pop(item);
    place_[2] = job.layers.Pop(item);
    example_ = item;
  }

  // Or else it lies in the padding.
  __device__ bool Exists() const {
    bool exists = geometry_.is_valid && example_ < geometry_.axes[0].input;
    for (int axis = 0; axis < rule_.rank; ++axis) {
      exists = exists && place_[axis] < geometry_.axes[job_.x_axis - axis].output;
    }
    return exists;
  }

  __device__ void FindTaps(bool has_slopes = false) {
    Real extents[kMaxSpatialRank] = {};
    rule_.ForEachAxis([&](int axis) {
      extents[axis] = static_cast<Real>(geometry_.axes[job_.x_axis - axis].input);
    });
    const WarpPosition<Real> position = Position(extents);
    is_finite_ = position.is_finite;
    is_placed_ = position.is_placed;
    for (int axis = 0; axis < rule_.rank; ++axis) {
      const WarpAxis<Real, Real, Rule> line(rule_, position, axis, extents[axis]);
      for (int k = 0; k < rule_.AxisTaps(); ++k) {
        indices_[axis * kMaxAxisTaps + k] = static_cast<int32_t>(line.IndexOf(k));
        weights_[axis * kMaxAxisTaps + k] = line.WeightOf(k, rule_.OrderOf(axis));
        if (has_slopes)
          slopes_[axis * kMaxAxisTaps + k] = line.WeightOf(k, rule_.OrderOf(axis) + 1);
      }
    }
  }

  // Calls `visit(channel)` for those of this thread.
  template <typename Visitor>
  __device__ void ForEachChannel(Visitor visit) const {
    const int64_t channels = geometry_.axes[job_.channel_axis].input;
    for (int64_t c = first_channel_; c < channels; c += job_.threads.size()) visit(c);
  }

  // This pixel's element in a buffer of the output's size.
  __device__ int64_t In(const WarpBuffer& buffer, int64_t channel) const {
    int64_t offset = example_ * buffer.example_step + channel * buffer.channel_step;
    for (int axis = 0; axis < rule_.rank; ++axis) offset += place_[axis] * buffer.steps[axis];
    return offset;
  }

  // A tap's element in the images, or -1 if it lies outside.
  __device__ int64_t TapAt(int tap, int64_t channel) const {
    const WarpBuffer& images = job_.images;
    int64_t offset = example_ * images.example_step + channel * images.channel_step;
    bool is_inside = true;
    for (int axis = 0; axis < rule_.rank; ++axis) {
      const int32_t index = indices_[axis * kMaxAxisTaps + rule_.Along(axis, tap)];
      is_inside = is_inside && index >= 0;
      offset += index * static_cast<int32_t>(images.steps[axis]);
    }
    return is_inside ? offset : -1;
  }

  template <typename T>
  __device__ Real ValueOf(int tap, int64_t channel) const {
    const int64_t offset = TapAt(tap, channel);
    if (offset < 0) return static_cast<Real>(FillOf(channel));
    return Pointer<T>({job_.images.data, job_.images.dtype}, offset).template Load<Real, 1>()[0];
  }

  __device__ double FillOf(int64_t channel) const { return job_.fill ? job_.fill[channel] : 0; }
  __device__ Real WeightOf(int axis, int k) const { return weights_[axis * kMaxAxisTaps + k]; }
  __device__ Real SlopeOf(int axis, int k) const { return slopes_[axis * kMaxAxisTaps + k]; }
  __device__ bool is_finite() const { return is_finite_; }
  __device__ bool is_placed() const { return is_placed_; }

 private:
  __device__ WarpPosition<Real> Position(const Real* extents) const {
    const WarpBuffer& positions = job_.positions;
    if (rule_.is_grid) {
      const Real* const given = static_cast<const Real*>(positions.data) + In(positions, 0);
      return PositionInGrid<Real>(rule_, given, extents);
    }
    const Real* const entries = positions.At<const Real>(example_);
    const WarpMatrix<Real, Real> matrix(
        [&](int i) { return entries[i / 3 * positions.steps[0] + i % 3]; });
    return matrix.At(static_cast<Real>(place_[0]), static_cast<Real>(place_[1]));
  }

  const WarpJob& job_;
  const Rule& rule_;
  const Geometry& geometry_;
  int64_t example_, first_channel_, place_[kMaxSpatialRank];
  int32_t indices_[kMaxSpatialRank * kMaxAxisTaps] = {};
  Real weights_[kMaxSpatialRank * kMaxAxisTaps] = {}, slopes_[kMaxSpatialRank * kMaxAxisTaps] = {};
  bool is_finite_ = false, is_placed_ = false;
};

// Calls `visit(rule, pixel)` for each item of this thread, after FindTaps().
template <typename Real, typename Stencil, typename Visitor>
__device__ void ForEachPixel(const WarpJob& job, bool has_slopes, Visitor visit) {
  const auto rule = job.rule.As<Stencil>();
  for (int64_t item = FirstItem(); item < job.items; item += ItemStep()) {
    WarpPixel<Real, WarpRuleOf<Stencil>> pixel(job, rule, item);
    if (!pixel.Exists()) continue;
    pixel.FindTaps(has_slopes);
    visit(rule, pixel);
  }
}

// The gradient to the images, which `job.images` are.
Status TransposeWarp(const WarpJob& job, int64_t elements, Device& device);

}  // namespace tf_dynpool::cuda
