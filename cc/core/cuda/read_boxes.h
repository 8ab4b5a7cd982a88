// Copies the boxes of a crop to the tables that the kernels read, and checks them.
#pragma once

#include "cc/core/cuda/geometry.h"
#include "cc/core/cuda/grid.h"

namespace tf_dynpool::cuda {

// The threads of one block share the boxes, and each tells whether its own are valid.
__device__ inline bool ReadBoxes(const Operand& boxes, const Operand& indices, int64_t batch,
                                 const GeometrySource& geometry) {
  bool is_valid = true;
  for (int64_t box = threadIdx.x; box < geometry.box_count; box += kThreads) {
    geometry.box_indices[box] = -1;
    if (box >= boxes.Rows()) continue;
    const int64_t image = indices.IntegerAt(box);
    geometry.boxes[box] = boxes.BoxAt(box);
    geometry.box_indices[box] = static_cast<int32_t>(image);
    is_valid = is_valid && IsFinite(boxes.BoxAt(box)) && IsInBatch(image, batch);
  }
  return is_valid;
}

}  // namespace tf_dynpool::cuda
