// Both passes of a bilinear enlargement at once, so that the arithmetic hides behind the writing.
#include "cc/core/cpu/passes.h"
#include "cc/core/cpu/tile_kernels.h"

// The baseline has no shuffle that takes its lanes from a register.
#if defined(__AVX2__)
namespace tf_dynpool::DYNPOOL_ISA {
namespace {

constexpr int N = LineShuffles::kLanes;
using Floats = Pack<Vec<float, N>, LineShuffles::kVectors>;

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

DYNPOOL_INLINE Floats Widen(const float* row, const LineShuffles& line) {
  return Floats::Of([&](int i) DYNPOOL_INLINE_LAMBDA {
    const auto pick = [&](const int32_t* starts, const int32_t* lanes) -> Vec<float, N> {
      return _mm256_permutevar8x32_ps(_mm256_loadu_ps(row + starts[i]),
                                      LoadUnaligned<__m256i>(lanes + i * N));
    };
    const auto a = pick(line.low_starts, line.low_lanes),
               b = pick(line.high_starts, line.high_lanes);
    return a + (b - a) * LoadUnaligned<Vec<float, N>>(line.weights + i * N);
  });
}

// `above` holds the widened row before the band, and then its last.
template <bool kStream>
[[gnu::noinline, gnu::flatten]] void Sweep(const EnlargePlan& plan, Band band, Floats* above) {
  const int64_t length = plan.result.width * plan.result.channels, pitch = plan.result.row_stride;
  const int64_t next_band = Band::kRows * plan.input.row_stride;
  const LineShuffles* line = plan.cols;
  for (int64_t next = 0; next < length; next += LineShuffles::kElements, ++line, ++above) {
    Floats rows[1 + Band::kRows];
    Floats::ForEach([&](int i) { rows[0][i] = (*above)[i]; });
#pragma GCC unroll 4
    for (int row = 0; row < Band::kRows; ++row) {
      __builtin_prefetch(band.inputs[row] + next_band + line->low_starts[0], 0, 2);
      rows[1 + row] = Widen(band.inputs[row], *line);
    }
    Floats::ForEach([&](int i) { (*above)[i] = rows[Band::kRows][i]; });

    const Lerp<float>* lerp = band.lerp;
    float* target = band.result + std::min(next, length - LineShuffles::kElements);
    const auto write = [&](int32_t count, const Floats& a, const Floats& b) DYNPOOL_INLINE_LAMBDA {
      for (; count > 0; --count, ++lerp, target += pitch) {
        const float weight = lerp->weight;
        Floats::ForEach([&](int i) DYNPOOL_INLINE_LAMBDA {
          const Vec<float, N> blend = a[i] + (b[i] - a[i]) * weight;
          kStream ? _mm256_stream_ps(target + i * N, blend) : StoreUnaligned(target + i * N, blend);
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

}  // namespace

void EnlargeTile(const EnlargePlan& plan, const Tile& tile, const Workspace& workspace) {
  const auto input = Block<Plain<float>>::Of(plan.input, tile.WithRows({0, plan.input.height}));
  const auto result = Block<Plain<float>>::Of(plan.result, tile);
  const bool stream = result.stream && reinterpret_cast<uintptr_t>(plan.result.data) % 64 == 0 &&
                      (result.RowLength() | result.row_stride) % LineShuffles::kElements == 0;
  for (int64_t image = 0; image < tile.images.size(); ++image) {
    int64_t output = tile.rows.begin, row = plan.rows[output].low;
    const auto take = [&](int64_t low, int64_t high) {
      const int64_t first = output;
      while (output < tile.rows.end && plan.rows[output].low == low &&
             plan.rows[output].high == high) {
        ++output;
      }
      return static_cast<int32_t>(output - first);
    };
    while (output < tile.rows.end) {
      Band band = {{}, {}, {}, plan.rows + output, result.Row(image, output - tile.rows.begin)};
      for (int i = 0; i < Band::kRows; ++i, ++row) {
        band.inputs[i] = input.Row(image, std::min(row, plan.input.height - 1));
        band.between[i] = take(row - 1, row);
        band.on[i] = take(row, row);
      }
      (stream ? Sweep<true> : Sweep<false>)(plan, band, static_cast<Floats*>(workspace.line));
    }
  }
}

}  // namespace tf_dynpool::DYNPOOL_ISA
#endif
