#include "cc/core/cpu/tile_kernels.h"

#define DYNPOOL_QUOTE(text) #text
#if defined(DYNPOOL_VECTOR_BYTES)
#define DYNPOOL_NAME_OF(macro) DYNPOOL_QUOTE(macro) "(mimicked)"
#else
#define DYNPOOL_NAME_OF(macro) DYNPOOL_QUOTE(macro)
#endif

namespace tf_dynpool::DYNPOOL_ISA {

extern const CpuKernels kKernels = {
    DYNPOOL_NAME_OF(DYNPOOL_ISA),
    WindowMaxTile,
    ScatterTile,
    SmallScatterTile,
    ShortScatterTile,
    GatherTile,
    ArgmaxTile,
    ConvertTile,
    NearestTile,
    BilinearTile,
    WeightedSumTile,
#if defined(__AVX2__)
    EnlargeTile,
    kShuffledLanes,
#else
    nullptr,
    0,
#endif
};

}  // namespace tf_dynpool::DYNPOOL_ISA
