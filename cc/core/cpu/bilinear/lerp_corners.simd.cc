// Both passes of a bilinear resize of float32 at once. That never leaves memory idle. Each row of
// the result interpolates its two input rows anew.
#include "cc/core/cpu/bilinear/bilinear.h"
#include "cc/core/cpu/simd/weighted_line.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

// Computes a row of the result, given its upper input row.
struct CornerLine {
  using Row = Line<Plain<float>>;

  Range InputsOf(Range outputs) const { return tf_dynpool::InputsOf(cols, outputs); }

  // `at(right, below)` gives a corner.
  template <typename At>
  DYNPOOL_INLINE auto Blend(float along, At at) const {
    const auto a = at(false, 0) + (at(true, 0) - at(false, 0)) * along;
    const auto b = at(false, bottom) + (at(true, bottom) - at(false, bottom)) * along;
    return a + (b - a) * down;
  }

  template <int kBytes>
  DYNPOOL_INLINE void PrefetchNext(const float* source) const {
    Prefetch<kBytes>(source + bottom, next_bottom);
    if (next_top != 0) Prefetch<kBytes>(source, next_top);
  }

  template <int N, int K = 1>
  [[gnu::noinline, gnu::flatten]] void Compute(int64_t channels, Row out, Row top) const {
    const CornerLine local = *this;
    const auto blend = [&](Lerp<float> lerp, int64_t offset) DYNPOOL_INLINE_LAMBDA {
      local.PrefetchNext<K * N * sizeof(float)>(top.At(lerp.high) + offset);
      return Pack<Vec<float, N>, K>::Of([&](int i) DYNPOOL_INLINE_LAMBDA {
        return local.Blend(lerp.weight, [&](bool right, int64_t below) {
          return top.Load<N>(right ? lerp.high : lerp.low, below + offset + i * N);
        });
      });
    };
    const auto [begin, end] = out.positions;
    if (K == 1 && channels == N) {
      for (int64_t col = begin; col < end; ++col)
        out.Store<N>(col, 0, blend(local.cols[col], 0)[0]);
      return;
    }
    for (int64_t col = begin; col < end; ++col) {
      const Lerp<float> lerp = local.cols[col];
      FillPacks<Plain<float>, N, K>(out.At(col), channels, K > 1 && out.stream,
                                    [&](int64_t offset)
                                        DYNPOOL_INLINE_LAMBDA { return blend(lerp, offset); });
    }
  }

  template <int kChannels>
  [[gnu::noinline, gnu::flatten]] void Halve(Row out, Row top) const {
    constexpr int N = kLanes<float>;
    const CornerLine local = *this;
    ForEachVector<N>(out.positions.size() * kChannels, [&](int64_t offset) DYNPOOL_INLINE_LAMBDA {
      local.PrefetchNext<2 * kVectorBytes>(top.data + 2 * offset);
      out.Store<N>(0, offset, local.Blend(0.5f, [&](bool right, int64_t below) {
        const auto a = top.Load<N>(0, below + 2 * offset),
                   b = top.Load<N>(0, below + 2 * offset + N);
        return right ? EveryOtherPixel<kChannels, 1>(a, b) : EveryOtherPixel<kChannels, 0>(a, b);
      }));
    });
  }

  const Lerp<float>* cols;
  float down;
  // The elements from the upper row to the lower.
  int64_t bottom;
  // The bytes from each to that of the next output. The upper is 0 if that is read already.
  int64_t next_top, next_bottom;
};

}  // namespace

template <>
void ComputeTile(const LerpCorners& job, const Tile& tile, Workspace) {
  const Tile source = tile.WithRows({0, job.input.height}).WithCols({0, job.input.width});
  const auto input = Block<Plain<float>>::Of(job.input, source, job.sampled_rows);
  const auto result = Block<Plain<float>>::Of(job.result, tile);
  const int64_t channels = tile.channels.size();
  const auto gap = [&](int32_t from, int32_t to) { return input.Row(0, to) - input.Row(0, from); };
  for (int64_t image = 0; image < tile.images.size(); ++image) {
    for (int64_t row = tile.rows.begin; row < tile.rows.end; ++row) {
      const Lerp<float> lerp = job.rows[row],
                        next = job.rows[std::min(row + 1, job.result.height - 1)];
      constexpr int64_t kSize = sizeof(float);
      const CornerLine line = {job.cols, lerp.weight, gap(lerp.low, lerp.high),
                               next.low > lerp.high ? gap(lerp.low, next.low) * kSize : 0,
                               std::max(gap(lerp.high, next.high), input.row_stride) * kSize};
      const auto out = result.Along(image, row - tile.rows.begin),
                 top = input.Along(image, lerp.low);
      if (job.halves_rows) {
        WithCount<1, 2>(channels, [&](auto few) { line.Halve<few>(out, top); });
      } else if (channels >= kLanes<float> * kPackVectors) {
        line.Compute<kLanes<float>, kPackVectors>(channels, out, top);
      } else {
        ComputeLine(line, channels, out, top);
      }
    }
  }
}

}  // namespace tf_dynpool::DYNPOOL_ISA
