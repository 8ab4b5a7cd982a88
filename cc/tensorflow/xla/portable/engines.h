// The engines in plain HLO. Passes come in the order of the forward pass.
#pragma once

#include "cc/core/call/operations.h"
#include "cc/tensorflow/xla/portable/pass.h"

namespace tf_dynpool {

// `ids` numbers the elements of `input` in the order in which they win ties.
// For Role::kArgmax the result holds those of the winners, or -1.
Data EmitWindowMax(const Operation& operation, const std::vector<Pass>& passes, const Data& input,
                   const Data& values, const Index& ids);

Data EmitAverage(const Call& call, const std::vector<Pass>& passes,
                 const std::array<PoolAxisOf<Index>, kMaxSpatialRank + 2>& windows,
                 const Data& values, xla::PrimitiveType result_type);

// Its passes need only their extents.
Data EmitResize(const Call& call, const std::vector<Pass>& passes, const Data& values,
                xla::PrimitiveType result_type);

Data EmitResizeWithPad(const Call& call, const std::vector<Pass>& targets, Data values,
                       const Hlo<double>& fill, xla::PrimitiveType result_type);

struct Boxes {
  // Vectors, with an entry for each box.
  BoxOf<Hlo<float>> corners;
  Index images;
  Index count, sampling_ratio;
  Hlo<double> fill;
};

// `dims` are those of the result.
Data EmitCrops(const Call& call, const std::vector<Pass>& passes, const Boxes& boxes,
               const Data& values, const Dims& dims, xla::PrimitiveType result_type);

}  // namespace tf_dynpool
