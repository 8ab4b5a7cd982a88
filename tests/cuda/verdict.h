// Judges what the CUDA kernels made of a case, by the CPU kernels.
#pragma once

#include "tests/core/random_case.h"

namespace tf_dynpool::testing {

// Empty if all is right. `buffer` has the capacity of the case's result, and `extents` need
// hold only its bounded axes.
std::string Judge(const Case& tested, const void* buffer, const int32_t* extents);

}  // namespace tf_dynpool::testing
