// All passes of a weighted sum at once, for few taps. That never leaves memory idle. It rounds as
// the passes do: down columns, then along rows, and then across planes.
#include "cc/core/cpu/sum/one_pass_sum.h"

#include "cc/core/cpu/simd/passes.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

template <typename Format>
class OnePassSum {
 public:
  static void Run(const SumInOnePass& job, const Tile& tile) {
    const Tile source = {
        {0, job.input.count}, {0, job.input.height}, {0, job.input.width}, tile.channels};
    const auto input = Block<Format>::Of(job.input, source),
               result = Block<Format>::Of(job.result, tile);
    const Range flat = {std::max(job.flat_cols.begin, tile.cols.begin),
                        std::min(job.flat_cols.end, tile.cols.end)};
    // The few columns beside flat ones are too little work for a call in each row.
    const bool joins_rows = job.flat_cols.size() > 0;
    for (int64_t image = 0; image < tile.images.size(); ++image) {
      const int64_t plane = tile.images.begin + image;
      const int64_t first =
          plane / job.depth.output * job.depth.input + job.depth.StartOf(plane % job.depth.output);
      for (int64_t row = tile.rows.begin; row < tile.rows.end;) {
        const Range rows = AlikeFrom(job.rows, row, joins_rows ? tile.rows.end : row + 1);
        const auto out = result.Along(image, row - tile.rows.begin);
        for (int64_t col = tile.cols.begin; col < tile.cols.end;) {
          const bool is_flat = col >= flat.begin && col < flat.end;
          const int64_t merged = is_flat ? flat.size() : 1;
          const Range cols = AlikeFrom(job.cols, col, joins_rows ? col + 1 : tile.cols.end);
          RunPart(job, {rows, out.Part(cols), merged * tile.channels.size(), input.Row(first, 0)});
          col = cols.end + merged - 1;
        }
        row = rows.end;
      }
    }
  }

 private:
  using Real = typename Format::Lane;
  using Stored = typename Format::Stored;

  // Outputs that all have the same numbers of taps.
  struct Part {
    Range rows;
    // In the first of those rows.
    Line<Format> out;
    // The elements of each output.
    int64_t width;
    const Stored* plane;
  };

  // The outputs before `end` that have as many taps as `begin`.
  static Range AlikeFrom(const TapTable& table, int64_t begin, int64_t end) {
    if (table.changes == 0) return {begin, end};
    int64_t next = begin + 1;
    while (next < end && table.taps[next].count == table.taps[begin].count) ++next;
    return {begin, next};
  }

  static void RunPart(const SumInOnePass& job, const Part& part) {
    constexpr int kFewest = std::min(SumInOnePass::kFewestLanes, kLanes<Real>);
    if (part.width >= kLanes<Real>) return RunWithLanes<kLanes<Real>>(job, part);
    part.width >= kFewest ? RunWithLanes<kFewest>(job, part) : RunWithLanes<1>(job, part);
  }

  template <int N>
  static void RunWithLanes(const SumInOnePass& job, const Part& part) {
    if (!job.depth.IsIdentity()) return Sum<N, 2, 2, 2>(job, part);
    if constexpr (kIsHalf<Stored>) {
      Sum<N, 1, 2, 2>(job, part);
    } else {
      WithCount<1, 2, 3>(job.rows.taps[part.rows.begin].count, [&](auto rows) {
        WithCount<1, 2, 3>(job.cols.taps[part.out.positions.begin].count,
                           [&](auto cols) { Sum<N, 1, rows, cols>(job, part); });
      });
    }
  }

  template <int kTaps>
  DYNPOOL_INLINE static Pack<Real, kTaps> WeightsOf(const TapTable& table, const Taps& taps) {
    const Real* const weights = static_cast<const Real*>(table.weights) + taps.offset;
    return Pack<Real, kTaps>::Of([&](int tap) { return weights[tap * table.weight_step]; });
  }

  template <int kTaps, typename Term>
  DYNPOOL_INLINE static auto Weigh(const Pack<Real, kTaps>& weights, Term term) {
    auto sum = term(0) * weights[0];
#pragma GCC unroll 2
    for (int tap = 1; tap < kTaps; ++tap) sum += term(tap) * weights[tap];
    return sum;
  }

  template <int N, int kPlanes, int kRows, int kCols>
  [[gnu::noinline, gnu::flatten]] static void Sum(const SumInOnePass& job, const Part& given) {
    // Copies, which no store can alias.
    const auto [rows, out, width, plane] = given;
    const TapTable cols = job.cols;
    const int64_t pixel = out.pitch, col_pitch = cols.step * pixel,
                  row_pitch = job.rows.step * job.input.row_stride,
                  plane_pitch = job.input.image_stride;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const auto down = WeightsOf<kRows>(job.rows, job.rows.taps[row]);
      const Stored* const top = plane + job.rows.taps[row].first * job.input.row_stride;
      Stored* target = out.data + (row - rows.begin) * job.result.row_stride;
      for (int64_t col = out.positions.begin; col < out.positions.end; ++col, target += pixel) {
        const Stored* const corner = top + cols.taps[col].first * pixel;
        const auto along = WeightsOf<kCols>(cols, cols.taps[col]);
        for (int64_t next = 0; next < width; next += N) {
          const int64_t offset = std::min(next, width - N);
          const auto square = [&](int z) DYNPOOL_INLINE_LAMBDA {
            return Weigh(along, [&](int x) DYNPOOL_INLINE_LAMBDA {
              return Weigh(down, [&](int y) DYNPOOL_INLINE_LAMBDA {
                const Stored* const source =
                    corner + offset + z * plane_pitch + y * row_pitch + x * col_pitch;
                // A few rows that advance together do not keep the hardware's prefetcher busy.
                if (N > 1 && x < 2) Prefetch(source, 2048);
                return Format::template Load<N>(source);
              });
            });
          };
          PrefetchAhead<N>(target + offset);
          Format::template Store<N>(
              target + offset, kPlanes == 1 ? square(0) : Weigh(Pack<Real, 2>{{0.5, 0.5}}, square));
        }
      }
    }
  }
};

}  // namespace

template <>
void ComputeTile(const SumInOnePass& job, const Tile& tile, Workspace) {
  WithFloat(job.input.dtype, [&](auto zero) {
    OnePassSum<AsReal<decltype(zero), RealFor<decltype(zero)>>>::Run(job, tile);
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
