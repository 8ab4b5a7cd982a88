// Each op as the adapters see it: a shape from operands, and a run on buffers.
#pragma once

#include <string_view>

#include "cc/core/host.h"
#include "cc/core/operand.h"

namespace tf_dynpool {

inline constexpr int kNoOperand = -1;

// The functions validate all that they rely on but the element types, which the
// op definitions fix. Adapters call them through ResultShape() and the like.
struct Operation {
  std::string_view name;
  // This many inputs hold data. The rest hold geometry.
  int data_operands;
  // For a gradient op, the operand whose shape the result has. Otherwise kNoOperand.
  int shaped_like;
  Status (*result_shape)(const Options&, Operands, Shape*);
  // Without `shaped_like`: the result's largest extents for any input within its `capacity`.
  Status (*result_capacity)(const Options&, Operands, Shape*);
  // `result` has the shape from ResultShape(), and is not empty.
  Status (*run)(const Options&, Operands, const Operand& result, Host&);
};

extern const Operation kMaxPool, kMaxPoolGrad, kMaxPoolGradGrad, kPoolOutputShape;
extern const Operation kResizeBilinear, kResizeBilinearGrad, kResizeBilinearGradGrad;

// Null for a name that is not ours.
const Operation* FindOperation(std::string_view name);

// Validates the operands, and gives as much of the result's shape as they decide.
Status ResultShape(const Operation& operation, const Options& options, Operands operands,
                   Shape* shape);

// Extents of a buffer that can hold a result of the partly known `shape`, for
// any values of the operands. One that nothing limits stays unknown.
Status ResultCapacity(const Operation& operation, const Options& options, Operands operands,
                      const Shape& shape, Shape* capacity);

// Fills `result`, which has the shape from ResultShape().
Status Run(const Operation& operation, const Options& options, Operands operands,
           const Operand& result, Host& host);

// For gradient ops: fails unless `operand` may have the shape `expected`.
Status CheckShape(const char* name, const Operand& operand, const char* source,
                  const Shape& expected);

// The values of kPoolOutputShape's result, as far as they are known.
Status PoolOutputShapeValues(const Options& options, Operands operands, Shape* values);

}  // namespace tf_dynpool
