// The taps of every box of a call, in device memory.
//
// A box in the padding, or of an invalid call, has none.
#pragma once

#include "cc/core/cuda/passes.h"

namespace tf_dynpool::cuda {

// One side of all boxes.
struct BoxTable {
  // The weight of an output's input `i` is at `offset + i`. One of zero is not to be read.
  struct alignas(16) Entry {
    int32_t first, count;
    int64_t offset;
  };

  DYNPOOL_HD int64_t WeightsPerBox() const { return inputs + 2 * outputs; }

  // Capacities.
  int64_t inputs, outputs;
  // For each box and output.
  Entry* entries;
  void* weights;
  // Only for a gradient, and for each box and input: the outputs that it is a tap of.
  Reach* holders;
};

struct BoxTables {
  int64_t boxes, images;
  BoxTable rows, cols;
  // Only for a gradient: the first box of each image, and after each box the next of the same
  // image, or -1.
  int32_t *first_boxes, *next_boxes;
};

// Borrows their memory, and fills them with weights of the type `real`.
Status TabulateBoxes(const Plan& plan, DType real, Device& device, BoxTables* tables);

}  // namespace tf_dynpool::cuda
