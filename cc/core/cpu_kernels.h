// The tile kernels of cc/core/cpu, and the choice among their instruction sets.
#pragma once

#include "cc/core/bilinear.h"
#include "cc/core/convert.h"
#include "cc/core/enlarge.h"
#include "cc/core/max_pool.h"
#include "cc/core/nearest.h"
#include "cc/core/tiling.h"
#include "cc/core/weighted_sum.h"

namespace tf_dynpool {

template <typename Plan>
using TileKernel = void(const Plan& plan, const Tile& tile, const Workspace& workspace);

struct CpuKernels {
  const char* instruction_set;
  TileKernel<MaxPoolPlan>* window_max;
  TileKernel<MaxPoolPlan>* scatter_to_winners;
  TileKernel<MaxPoolPlan>* scatter_small;
  TileKernel<MaxPoolPlan>* scatter_short;
  TileKernel<MaxPoolPlan>* gather_from_winners;
  TileKernel<MaxPoolPlan>* index_winners;
  TileKernel<ConvertPlan>* convert;
  TileKernel<NearestPlan>* nearest;
  TileKernel<BilinearPlan>* bilinear;
  TileKernel<WeightedSumPlan>* weighted_sum;
  // Null, with no lanes, for an instruction set that lacks the shuffle.
  TileKernel<EnlargePlan>* enlarge;
  int enlarge_lanes;
};

// The best kernels that this CPU runs and TF_DYNPOOL_CPU allows, for a job that reads and
// writes `traffic` bytes.
const CpuKernels& ActiveCpuKernels(int64_t traffic);

// Fails if TF_DYNPOOL_CPU names no instruction set.
Status CheckCpuSetting();

}  // namespace tf_dynpool
