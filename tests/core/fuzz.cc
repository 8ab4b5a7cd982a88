// The libFuzzer target. TF_DYNPOOL_FUZZ names the engine: window_max, weighted_sum or sampler.
#include <cstdio>
#include <cstdlib>

#include "tests/core/properties.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tf_dynpool;
  using namespace tf_dynpool::testing;
  const char* const setting = std::getenv("TF_DYNPOOL_FUZZ");
  const std::string_view name = setting ? setting : "";
  const Engine engine = name == "weighted_sum" ? Engine::kWeightedSum
                        : name == "sampler"    ? Engine::kSampler
                                               : Engine::kWindowMax;
#if defined(__x86_64__)
  checked_sets = {InstructionSet::kBaseline, InstructionSet::kAvx2, InstructionSet::kAvx512};
#endif
  std::vector<const Operation*> operations;
  for (int i = 0; i < kDataOperations; ++i) {
    if (kOperations[i].engine == engine) operations.push_back(&kOperations[i]);
  }
  Choices choices(size, {reinterpret_cast<const char*>(data), size});
  const bool runs_kernels = choices.Chance(2);
  const Recipe recipe = {operations[choices.Between(0, operations.size() - 1)], choices.Chance(2),
                         runs_kernels ? 4000 : 100};
  const std::string problem =
      (runs_kernels ? CheckKernels : CheckGeometry)(DrawCase(recipe, choices), choices);
  if (problem.empty()) return 0;
  std::fprintf(stderr, "%s.\n", problem.c_str());
  std::abort();
}
