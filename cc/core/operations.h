// Each op as the adapters see it: a shape from operands, and a run on buffers.
#pragma once

#include <string_view>

#include "cc/core/host.h"
#include "cc/core/operand.h"

namespace tf_dynpool {

// Which geometry inputs follow an op's data.
enum class Family { kPool, kAdaptivePool, kResize };
enum class Engine { kWindowMax, kWeightedSum };
enum class Role { kForward, kGrad, kGradGrad, kArgmax, kOutputShape };

// The data operands are, in order:
//   kForward, kArgmax   input
//   kGrad               input, grad
//   kGradGrad           input (only for kWindowMax), grad, like
// So the first always has the shape of the forward pass's input.
struct Operation {
  const char* name;
  Family family;
  Engine engine;
  Role role;

  DYNPOOL_HD bool IsGradient() const { return role == Role::kGrad || role == Role::kGradGrad; }
  DYNPOOL_HD bool HasXlaConstants() const {
    return role == Role::kForward || role == Role::kArgmax;
  }

  // The operand whose values are moved to the result.
  DYNPOOL_HD int ValuesOperand() const {
    return role == Role::kGrad || (role == Role::kGradGrad && engine == Engine::kWindowMax);
  }
  DYNPOOL_HD int DataOperands() const {
    return role == Role::kOutputShape ? 0 : ValuesOperand() + 1 + (role == Role::kGradGrad);
  }
  // For a gradient op, the operand whose shape the result has.
  DYNPOOL_HD int ShapedLike() const { return role == Role::kGrad ? 0 : DataOperands() - 1; }

  DYNPOOL_HD Operands Geometry(Operands operands) const {
    return operands.Skip(role == Role::kOutputShape ? 1 : DataOperands());
  }
};

#define DYNPOOL_WITH_GRADIENTS(name, family, engine)                                    \
  {name, family, engine, Role::kForward}, {name "Grad", family, engine, Role::kGrad}, { \
    name "GradGrad", family, engine, Role::kGradGrad                                    \
  }

inline constexpr Operation kOperations[] = {
    DYNPOOL_WITH_GRADIENTS("MaxPoolDynamic", Family::kPool, Engine::kWindowMax),
    DYNPOOL_WITH_GRADIENTS("AvgPoolDynamic", Family::kPool, Engine::kWeightedSum),
    DYNPOOL_WITH_GRADIENTS("AdaptiveMaxPoolDynamic", Family::kAdaptivePool, Engine::kWindowMax),
    DYNPOOL_WITH_GRADIENTS("AdaptiveAvgPoolDynamic", Family::kAdaptivePool, Engine::kWeightedSum),
    DYNPOOL_WITH_GRADIENTS("ResizeBilinearDynamic", Family::kResize, Engine::kWeightedSum),
    DYNPOOL_WITH_GRADIENTS("ResizeDynamic", Family::kResize, Engine::kWeightedSum),
    {"MaxPoolArgmaxDynamic", Family::kPool, Engine::kWindowMax, Role::kArgmax},
    {"PoolOutputShapeDynamic", Family::kPool, Engine::kWindowMax, Role::kOutputShape},
};

#undef DYNPOOL_WITH_GRADIENTS

// The most inputs of any op, less its `xla_constants`.
inline constexpr int kMaxOperands = 7;

// Null for a name that is not ours.
const Operation* FindOperation(std::string_view name);

// One use of an op. The functions below validate all that they rely on but the
// element types, which the op definitions fix.
struct Call {
  const Operation& operation;
  const Options& options;
  Operands operands;
  DType result_type;

  DYNPOOL_HD Operands Geometry() const { return operation.Geometry(operands); }
};

// Validates the operands, and gives as much of the result's shape as they decide.
Status ResultShape(const Call& call, Shape* shape);

// The same for the shape of the forward pass's output, which is the value of a kOutputShape op.
Status ForwardShape(const Call& call, Shape* shape);

// Extents of a buffer that can hold a result of the partly known `shape`, for
// any values of the operands. One that nothing limits stays unknown.
Status ResultCapacity(const Call& call, const Shape& shape, Shape* capacity);

// Fills `result`, which has the shape from ResultShape().
Status Run(const Call& call, const Operand& result, Host& host);

}  // namespace tf_dynpool
