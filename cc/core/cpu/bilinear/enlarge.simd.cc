// Bilinear enlargement of float32 rows, taken as runs of numbers.
#include "cc/core/cpu/bilinear/enlarge.h"

#include "cc/core/cpu/simd/passes.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

constexpr int N = kLanes<float>;
using Floats = Pack<Vec<float, N>, LineShuffles::kElements / N>;

DYNPOOL_INLINE Vec<float, N> Shuffle(const float* inputs, const int32_t* lanes) {
#if defined(__AVX512F__)
  // The form without a mask trips -Wuninitialized in GCC's own header.
  return _mm512_maskz_permutexvar_ps(0xffff, LoadUnaligned<__m512i>(lanes),
                                     _mm512_loadu_ps(inputs));
#elif defined(__AVX2__) && !defined(DYNPOOL_VECTOR_BYTES)
  return _mm256_permutevar8x32_ps(_mm256_loadu_ps(inputs), LoadUnaligned<__m256i>(lanes));
#else
  Vec<float, N> shuffled;
  for (int i = 0; i < N; ++i) shuffled[i] = inputs[lanes[i]];
  return shuffled;
#endif
}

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
    const auto a = Shuffle(row + line.low_starts[i], line.low_lanes + i * N),
               b = Shuffle(row + line.high_starts[i], line.high_lanes + i * N);
    return a + (b - a) * LoadUnaligned<Vec<float, N>>(line.weights + i * N);
  });
}

[[gnu::noinline, gnu::flatten]] void Sweep(const EnlargeInBands& plan, Band band, Floats* above) {
  const int64_t length = plan.result.width * plan.result.channels, pitch = plan.result.row_stride;
  const int64_t next_band = Band::kRows * plan.input.row_stride * sizeof(float);
  const LineShuffles* line = plan.cols;
  for (int64_t next = 0; next < length; next += LineShuffles::kElements, ++line, ++above) {
    Floats rows[1 + Band::kRows];
    Floats::ForEach([&](int i) { rows[0][i] = (*above)[i]; });
#pragma GCC unroll 4
    for (int row = 0; row < Band::kRows; ++row) {
      Prefetch(band.inputs[row] + line->low_starts[0], next_band);
      rows[1 + row] = Widen(band.inputs[row], *line);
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

void Enlarge(const EnlargeInBands& plan, const float* image, Line<Plain<float>> out,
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
    Sweep(plan, band, workspace.At<Floats>(plan.above));
  }
}

[[gnu::noinline, gnu::flatten]] void Enlarge(const EnlargeByRows& plan, const float* image,
                                             Line<Plain<float>> out, Workspace workspace) {
  const int64_t length = plan.result.width * plan.result.channels, pitch = plan.input.row_stride;
  const auto widened = [&](int64_t row) { return workspace.At<float>(plan.widened[row % 2]); };
  int64_t row = plan.rows[out.positions.begin].low;
  for (int64_t output = out.positions.begin; output < out.positions.end; ++output) {
    const Lerp<float> lerp = plan.rows[output];
    for (; row <= lerp.high; ++row) {
      const float* const source = image + row * pitch;
      float* const target = widened(row);
      const LineShuffles* line = plan.cols;
      for (int64_t next = 0; next < length; next += LineShuffles::kElements, ++line) {
        Prefetch(source + line->low_starts[0], 2 * pitch * sizeof(float));
        const int64_t offset = std::min(next, length - LineShuffles::kElements);
        const Floats wide = Widen(source, *line);
        Floats::ForEach([&](int i) { StoreUnaligned(target + offset + i * N, wide[i]); });
      }
    }
    const float *const low = widened(lerp.low), *const high = widened(lerp.high);
    out.Fill<N>(output, length, [=](int64_t offset) {
      const auto a = LoadUnaligned<Vec<float, N>>(low + offset);
      return a + (LoadUnaligned<Vec<float, N>>(high + offset) - a) * lerp.weight;
    });
  }
}

template <typename Job>
void EnlargeEach(const Job& job, const Tile& tile, Workspace workspace) {
  const auto input = Block<Plain<float>>::Of(job.input, tile.WithRows({0, job.input.height}));
  const auto result = Block<Plain<float>>::Of(job.result, tile);
  for (int64_t image = 0; image < tile.images.size(); ++image) {
    Enlarge(job, input.Row(image, 0), result.Down(image, 0), workspace);
  }
}

}  // namespace

template <>
void ComputeTile(const EnlargeInBands& job, const Tile& tile, Workspace workspace) {
  EnlargeEach(job, tile, workspace);
}

template <>
void ComputeTile(const EnlargeByRows& job, const Tile& tile, Workspace workspace) {
  EnlargeEach(job, tile, workspace);
}

}  // namespace tf_dynpool::DYNPOOL_ISA
