// The entries of this instruction set's CpuKernels.
#pragma once

#include "cc/core/cpu_kernels.h"

namespace tf_dynpool::DYNPOOL_ISA {

TileKernel<MaxPoolPlan> WindowMaxTile;
TileKernel<MaxPoolPlan> ScatterTile;
TileKernel<MaxPoolPlan> SmallScatterTile;
TileKernel<MaxPoolPlan> ShortScatterTile;
TileKernel<MaxPoolPlan> GatherTile;
TileKernel<MaxPoolPlan> ArgmaxTile;
TileKernel<ConvertPlan> ConvertTile;
TileKernel<NearestPlan> NearestTile;
TileKernel<BilinearPlan> BilinearTile;
TileKernel<WeightedSumPlan> WeightedSumTile;
TileKernel<EnlargePlan> EnlargeTile;

}  // namespace tf_dynpool::DYNPOOL_ISA
