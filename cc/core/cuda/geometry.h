// The geometry of a call as kernels read it, whether the host or the GPU worked it out.
#pragma once

#include "cc/core/cuda/run.h"
#include "cc/core/geometry/call_geometry.h"
#include "cc/core/geometry/sampling.h"

namespace tf_dynpool::cuda {

struct Geometry {
  // With the batch axes merged into one. Only a windowed pool has more than inputs and outputs.
  PoolGeometry axes;
  double fill = 0;
  int64_t sampling_ratio = 0;
  bool is_valid = true;
};

struct GeometrySource {
  DYNPOOL_HD const Geometry& get() const { return resolved == nullptr ? known : *resolved; }

  // Of a spatial axis.
  DYNPOOL_HD int64_t InputOf(const Options& options, int axis, int64_t example) const {
    const int first = options.FirstSpatialAxis(options.PoolRank());
    return sizes ? sizes[example * options.spatial_rank + axis - first] : get().axes[axis].input;
  }
  // In a resize with padding, the outputs that are not margin.
  DYNPOOL_HD Range Placed(const Options& options, int axis, int64_t example) const {
    const int other = 2 * options.FirstSpatialAxis(4) + 1 - axis;
    return Fitted(InputOf(options, axis, example), get().axes[axis].output,
                  InputOf(options, other, example), get().axes[other].output);
  }

  Geometry known;
  // In device memory, if only the GPU knows.
  Geometry* resolved = nullptr;
  // The valid_size of each example of the padded batch, or null.
  int32_t* sizes = nullptr;
  // For each of `box_count` examples or crops, padding included, or null. A crop in the padding
  // has the index -1.
  Box* boxes = nullptr;
  int32_t* box_indices = nullptr;
  int64_t box_count = 0;
};

// Fills the tables of `geometry` from operands in host memory.
Status UploadTables(const Call& call, const GeometrySource& geometry, const Device& device);

// For an uncompiled call with inputs that are IsDeviceTable(). It fills `geometry.resolved` from
// what is known, and reads and checks the boxes of a crop.
Status ReadDeviceTables(const Call& call, const GeometrySource& geometry, const Device& device);

// Waits for the GPU, and reads one flag. Only if that is false does it read those inputs too.
Status RaiseIfInvalid(const Call& call, const Geometry* geometry, const Device& device);

// Validates a compiled call on the GPU, and fills all of `geometry` and the result's extents.
Status ResolveOnDevice(const Call& call, const Operand& result, const Buffers& buffers,
                       const GeometrySource& geometry, const Device& device);

// Overwrites all of `result` with NaN, or zero in an integer type, unless `geometry` is valid.
Status FillIfInvalid(const Geometry* geometry, const Operand& result, const Device& device);

}  // namespace tf_dynpool::cuda
