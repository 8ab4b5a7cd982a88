// Reducing along rows first and down columns second, keeping the earlier on a tie, finds the first
// maximum in row-major order. A value or a position follows it, one axis at a time.
#include "cc/core/cpu/max/max_line.h"
#include "cc/core/cpu/max/window_max.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

// Integers as signed lanes of at least 32 bits, in the same order.
template <typename T>
struct RankedInteger {
  using Stored = T;
  using Lane = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;

  template <int N>
  DYNPOOL_INLINE static Vec<Lane, N> Load(const T* source) {
    const Vec<Lane, N> lanes = LoadAs<Lane, N>(source);
    return std::is_unsigned_v<T> && sizeof(T) == sizeof(Lane) ? lanes ^ kLowest<Lane> : lanes;
  }
};

// Writes what the winner of each window carries. That is its value, or 0 for an empty window. In
// integer lanes it is `scale` times its position plus any value, or -1 for no rank above kLowest.
struct GatherLine {
  template <typename Out, typename Ranks, typename... Values>
  [[gnu::noinline, gnu::flatten]] void operator()(int64_t width, Line<Out> out, Line<Ranks> ranks,
                                                  Line<Values>... values) const {
    using Rank = typename Ranks::Lane;
    using Value = typename Out::Lane;
    WithLanes<Rank, 16>(width, [&](auto lanes) {
      constexpr int N = lanes;
      using Item = Carried<Vec<Rank, N>, Vec<Value, N>>;
      const Item none = {Splat<Rank, N>(kLowest<Rank>),
                         Splat<Value, N>(std::is_integral_v<Value> ? -1 : 0)};
      for (int64_t next = 0; next < width; next += N) {
        const int64_t offset = std::min(next, width - N);
        Slide(
            table, out.positions, none, static_cast<Item*>(scratch),
            [&](int64_t position) {
              const auto rank = ranks.template Load<N>(position, offset);
              if constexpr (std::is_integral_v<Value>) {
                const auto start = Splat<Value, N>(static_cast<Value>(position * scale));
                return Item{rank, (start + ... + values.template Load<N>(position, offset))};
              } else {
                return Item{rank, values.template Load<N>(position, offset)...};
              }
            },
            [=](int64_t position, Item winner) {
              out.template Store<N>(position, offset,
                                    winner.rank == none.rank ? none.value : winner.value);
            });
      }
    });
  }

  const WindowTable& table;
  void* scratch;
  int64_t scale;
};

template <typename Format, typename Out, typename... Values>
void Follow(const Gather& job, Workspace workspace, const Block<Out>& result,
            const Block<Format>& input, const Block<Values>&... values) {
  using Ranks = Block<Plain<typename Format::Lane>>;
  const Tile between = result.tile.WithRows(input.tile.rows);
  void* const suffixes = workspace.At(job.suffixes);
  const auto all = Ranks::InPlane(workspace.At(job.input_ranks), input.tile);
  const auto ranks = Ranks::InPlane(workspace.At(job.ranks), between);
  const auto chosen = Block<Plain<typename Out::Lane>>::InPlane(workspace.At(job.chosen), between);
  DownColumns(CopyLine{}, all, input);
  AlongRows(MaxLine{job.cols, suffixes}, job.strips, workspace, ranks, all);
  AlongRows(GatherLine{job.cols, suffixes, 1}, job.strips, workspace, chosen, all, values...);
  DownColumns(GatherLine{job.rows, suffixes, job.input.width}, result, ranks, chosen);
}

template <typename Index, typename Lane>
void WriteIndices(const Gather& plan, const Block<Plain<Lane>>& pixels) {
  const Tile& tile = pixels.tile;
  const IndexLayout layout = *plan.index_layout;
  const int64_t width = plan.input.width, channels = tile.channels.size();
  const auto result = Block<Plain<Index>>::Of(plan.result, tile);
  for (int64_t image = 0; image < tile.images.size(); ++image) {
    const int64_t plane = tile.images.begin + image;
    const int64_t base = plane / layout.planes * layout.example_size +
                         plane % layout.planes * plan.input.height * width + tile.channels.begin;
    for (int64_t row = 0; row < tile.rows.size(); ++row) {
      const Window rows = plan.rows.windows[tile.rows.begin + row];
      const auto in = pixels.Along(image, row);
      const auto out = result.Along(image, row);
      for (int64_t col = tile.cols.begin; col < tile.cols.end; ++col) {
        const Window cols = plan.cols.windows[col];
        const bool is_empty = rows.Taps() == 0 || cols.Taps() == 0;
        // Where no element beats the lowest integer, all tie.
        const int64_t first = rows.first * width + cols.first;
        const Lane* const winners = in.At(col);
        Index* const indices = out.At(col);
        for (int64_t c = 0; c < channels; ++c) {
          const int64_t pixel = winners[c] < 0 ? first : winners[c];
          indices[c] = static_cast<Index>(is_empty ? -1 : base + pixel * layout.channels + c);
        }
      }
    }
  }
}

}  // namespace

template <>
void ComputeTile(const Gather& job, const Tile& tile, Workspace workspace) {
  const Tile source = job.SourceOf(tile);
  if (job.index_layout == nullptr) {
    return WithFloat(job.input.dtype, [&](auto zero) {
      using T = decltype(zero);
      using Values = Block<AsReal<T, RealFor<T>>>;
      Follow(job, workspace, Values::Of(job.result, tile), Block<Ranked<T>>::Of(job.input, source),
             Values::Of(job.values, source));
    });
  }
  WithType(job.input.dtype, [&](auto zero) {
    using T = decltype(zero);
    using Format = std::conditional_t<std::is_integral_v<T>, RankedInteger<T>, Ranked<T>>;
    const auto pixels =
        Block<Plain<typename Format::Lane>>::InPlane(workspace.At(job.positions), tile);
    Follow(job, workspace, pixels, Block<Format>::Of(job.input, source));
    job.result.dtype == DType::kInt32 ? WriteIndices<int32_t>(job, pixels)
                                      : WriteIndices<int64_t>(job, pixels);
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
