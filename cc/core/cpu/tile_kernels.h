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

#if defined(__AVX512F__)
inline constexpr int kShuffledLanes = 16;
#elif defined(__AVX2__)
inline constexpr int kShuffledLanes = 8;
#endif

}  // namespace tf_dynpool::DYNPOOL_ISA
