#include "cc/core/cpu/tile_kernels.h"

#define DYNPOOL_QUOTE(text) #text
#define DYNPOOL_NAME_OF(macro) DYNPOOL_QUOTE(macro)

namespace tf_dynpool::DYNPOOL_ISA {

extern const CpuKernels kKernels = {DYNPOOL_NAME_OF(DYNPOOL_ISA),
                                    WindowMaxTile,
                                    ScatterTile,
                                    DirectScatterTile,
                                    GatherTile,
                                    ArgmaxTile,
                                    ConvertTile,
                                    NearestTile,
                                    BilinearTile,
                                    WeightedSumTile};

}  // namespace tf_dynpool::DYNPOOL_ISA
