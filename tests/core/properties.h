// What must hold for any call. Each check gives a description of the failure, or nothing.
#pragma once

#include <string>

#include "cc/core/cpu/tiling/tuning.h"
#include "tests/core/random_case.h"

namespace tf_dynpool::testing {

// Runs a call once per instruction set, with other threads, tiles and alignment each time. The
// results are the reference's, and agree in every bit. A failed allocation is an error.
std::string CheckKernels(const Case& tested, Choices& choices);

// Of all the results that it has checked, by which machines can be compared.
inline uint64_t digest = 0;

// Those that it runs. A build that mimics the ones that this CPU lacks may name them too.
inline std::vector<InstructionSet> checked_sets = {InstructionSet::kBaseline};

// Distorts the shapes and arguments of a call, up to sizes that no memory holds. Validation refuses
// just what the reference does, and knowing less of a valid call makes for a compatible shape.
std::string CheckGeometry(const Case& start, Choices& choices);

}  // namespace tf_dynpool::testing
