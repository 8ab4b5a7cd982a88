// Seeded random calls of every op that takes data.
#pragma once

#include <string>

#include "cc/core/operations.h"
#include "tests/cuda/host_tensor.h"

namespace tf_dynpool::testing {

struct Case {
  Call CallOn(const std::vector<Operand>& described) const {
    return {
        *operation, options, {described.data(), static_cast<int>(described.size())}, result_type};
  }
  std::vector<Operand> InMemory() const;
  // The true extents of each operand in turn.
  std::vector<int64_t> Extents() const;
  std::string Describe() const;

  const Operation* operation;
  Options options;
  std::vector<HostTensor> operands;
  DType result_type;

  // A compiled case may have padded buffers, and geometry that proves invalid in the run.
  bool is_compiled;
  // What XLA would know of the operands, and what the lowering would make of the result.
  std::vector<Operand> known;
  Operand known_result;
};

Case RandomCase(uint64_t seed, bool is_compiled);

}  // namespace tf_dynpool::testing
