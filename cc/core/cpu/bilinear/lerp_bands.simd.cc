// Both passes of a bilinear resize of flat float32 rows at once.
#include "cc/core/cpu/bilinear/bilinear.h"
#include "cc/core/cpu/bilinear/lerp_flat.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

constexpr int N = kLanes<float>;
using Floats = Pack<Vec<float, N>, LineShuffles::kElements / N>;

// Input rows that share each look at the table. More would write to too many rows at once.
struct Band {
  static constexpr int kRows = 3;

  std::array<const float*, kRows> inputs;
  // For each, how many rows of the result lie between it and the one before, and then on it.
  std::array<int32_t, kRows> between, on;
  // Of the first of those rows.
  const Lerp<float>* lerp;
  float* result;
};

template <bool kPicksFromBoth>
[[gnu::noinline, gnu::flatten]] void Sweep(const LerpInBands& plan, Band band, Floats* above) {
  const int64_t length = plan.result.width * plan.result.channels, pitch = plan.result.row_stride;
  const int64_t next_band = Band::kRows * plan.input.row_stride * sizeof(float);
  const LineShuffles* line = plan.flat.lines;
  for (int64_t next = 0; next < length; next += LineShuffles::kElements, ++line, ++above) {
    Floats rows[1 + Band::kRows];
    Floats::ForEach([&](int i) { rows[0][i] = (*above)[i]; });
#pragma GCC unroll 4
    for (int row = 0; row < Band::kRows; ++row) {
      Prefetch<64 + 64 * kPicksFromBoth>(band.inputs[row] + line->low_starts[0], next_band);
      rows[1 + row] = Floats::Of([&](int part) DYNPOOL_INLINE_LAMBDA {
        return VectorShuffles(*line, part).Lerp<kPicksFromBoth, Plain<float>>(band.inputs[row]);
      });
    }
    Floats::ForEach([&](int i) { (*above)[i] = rows[Band::kRows][i]; });

    const Lerp<float>* lerp = band.lerp;
    float* target = band.result + std::min(next, length - LineShuffles::kElements);
    const auto write = [&](int32_t count, const Floats& a, const Floats& b) DYNPOOL_INLINE_LAMBDA {
      for (; count > 0; --count, ++lerp, target += pitch) {
        const float weight = lerp->weight;
        Floats::ForEach([&](int i) DYNPOOL_INLINE_LAMBDA {
          StoreUnaligned(target + i * N, a[i] + (b[i] - a[i]) * weight);
        });
      }
    };
#pragma GCC unroll 4
    for (int row = 0; row < Band::kRows; ++row) {
      write(band.between[row], rows[row], rows[row + 1]);
      write(band.on[row], rows[row + 1], rows[row + 1]);
    }
  }
}

void SweepBands(const LerpInBands& plan, const float* image, Line<Plain<float>> out,
                Workspace workspace) {
  int64_t output = out.positions.begin, row = plan.rows[output].low;
  const auto take = [&](int64_t low, int64_t high) {
    const int64_t first = output;
    while (output < out.positions.end && plan.rows[output].low == low &&
           plan.rows[output].high == high) {
      ++output;
    }
    return static_cast<int32_t>(output - first);
  };
  while (output < out.positions.end) {
    Band band = {{}, {}, {}, plan.rows + output, out.At(output)};
    for (int i = 0; i < Band::kRows; ++i, ++row) {
      band.inputs[i] = image + std::min(row, plan.input.height - 1) * plan.input.row_stride;
      band.between[i] = take(row - 1, row);
      band.on[i] = take(row, row);
    }
    (plan.flat.picks_from_both ? Sweep<true> : Sweep<false>)(plan, band,
                                                             workspace.At<Floats>(plan.above));
  }
}

}  // namespace

template <>
void ComputeTile(const LerpInBands& job, const Tile& tile, Workspace workspace) {
  const auto input = Block<Plain<float>>::Of(job.input, tile.WithRows({0, job.input.height}));
  const auto result = Block<Plain<float>>::Of(job.result, tile);
  for (int64_t image = 0; image < tile.images.size(); ++image) {
    SweepBands(job, input.Row(image, 0), result.Down(image, 0), workspace);
  }
}

}  // namespace tf_dynpool::DYNPOOL_ISA
