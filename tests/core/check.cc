// Checks the CPU core against the plain reference: check PART FIRST COUNT [SET...]
//
//   random    COUNT calls, from the seed FIRST
//   sweep     every size around the vector widths; FIRST is the seed, and COUNT thins them out
//   geometry  COUNT distorted calls, from the seed FIRST
//
// Each SET names an instruction set. The default is all that this CPU has.
#include <cstdio>
#include <cstdlib>

#include "tests/core/properties.h"

namespace tf_dynpool::testing {
namespace {

class Tally {
 public:
  void Add(int64_t seed, const std::string& problem) {
    ++(problem.empty() ? passed_ : failed_);
    if (!problem.empty()) std::printf("Case %" PRId64 ": %s.\n", seed, problem.c_str());
    if (failed_ == 5) std::exit(Report());
  }

  int Report() const {
    std::printf("%d calls passed, %d failed. Digest: %" PRIx64 ". Paths that never ran:", passed_,
                failed_, digest);
    for (size_t i = 0; i < std::size(kPathNames); ++i) {
      if (!(paths_run >> i & 1)) std::printf(" %s", kPathNames[i]);
    }
    std::puts(".");
    return failed_ > 0;
  }

 private:
  int passed_ = 0, failed_ = 0;
};

template <typename Check>
void RunSeeds(int64_t first, int64_t count, int64_t most_elements, Check check, Tally& tally) {
  for (int64_t seed = first; seed < first + count; ++seed) {
    Choices choices(seed);
    const Recipe recipe = {&kOperations[seed % kDataOperations], choices.Chance(2), most_elements};
    tally.Add(seed, check(DrawCase(recipe, choices), choices));
  }
}

// Up to one more than two of the widest vectors, along each axis that a kernel fills them from.
void Sweep(int64_t seed, int64_t thinning, Tally& tally) {
  for (int op = 0; op < kDataOperations; ++op) {
    const Operation& operation = kOperations[op];
    const bool takes_integers =
        !operation.IsGradient() &&
        (operation.engine != Engine::kWeightedSum || operation.data.Has(Input::kImages));
    for (int type = 0; type <= static_cast<int>(takes_integers ? DType::kUInt64 : DType::kFloat64);
         ++type) {
      const DType dtype = static_cast<DType>(type);
      for (auto axis : {Recipe::Axis::kChannels, Recipe::Axis::kWidth, Recipe::Axis::kHeight}) {
        for (int64_t extent = 1; extent <= 2 * kMaxVectorBytes / SizeOf(dtype) + 1; ++extent) {
          Choices choices(++seed);
          if (!choices.Chance(static_cast<int>(thinning))) continue;
          tally.Add(seed, CheckKernels(
                              DrawCase({&operation, false, 16 * extent + 100, extent, axis, dtype},
                                       choices),
                              choices));
        }
      }
    }
  }
}

void ChooseSets(const std::vector<std::string_view>& names) {
  checked_sets.clear();
  for (int i = 0; i < static_cast<int>(std::size(kInstructionSetNames)); ++i) {
    const auto set = static_cast<InstructionSet>(i);
    if (names.empty() ? set <= WidestOfThisCpu()
                      : std::count(names.begin(), names.end(), kInstructionSetNames[i]) > 0) {
      checked_sets.push_back(set);
    }
  }
}

}  // namespace
}  // namespace tf_dynpool::testing

int main(int count, char** arguments) {
  using namespace tf_dynpool::testing;
  const std::string_view part = count >= 4 ? arguments[1] : "";
  if (part != "random" && part != "sweep" && part != "geometry") {
    return std::fputs("Usage: check random|sweep|geometry FIRST COUNT [SET...]\n", stderr), 2;
  }
  const int64_t first = std::atoll(arguments[2]), number = std::atoll(arguments[3]);
  ChooseSets({arguments + 4, arguments + count});
  Tally tally;
  if (part == "random") RunSeeds(first, number, 8000, CheckKernels, tally);
  if (part == "sweep") Sweep(first, number, tally);
  if (part == "geometry") RunSeeds(first, number, 100, CheckGeometry, tally);
  return tally.Report();
}
