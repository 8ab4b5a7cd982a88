// Finds the flat index of each window's winner, by the two passes of winners.cc.
#include "cc/core/cpu/max_line.h"
#include "cc/core/cpu/tile_kernels.h"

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

// Writes the position of each winner along the line, or -1 for no element above kLowest.
// Given the columns that won in each row, it writes `row * width + column` instead.
struct WinnerLine {
  template <typename Out, typename Ranks, typename... Columns>
  [[gnu::flatten]] void operator()(int64_t width, Line<Out> out, Line<Ranks> ranks,
                                   Line<Columns>... columns) const {
    using Lane = typename Ranks::Lane;
    WithLanes<Lane>(width, [&](auto lanes) {
      constexpr int N = lanes;
      using Item = Carried<Vec<Lane, N>, Vec<Lane, N>>;
      const Item none = {Splat<Lane, N>(kLowest<Lane>), Splat<Lane, N>(-1)};
      for (int64_t next = 0; next < width; next += N) {
        const int64_t offset = std::min(next, width - N);
        Slide(
            table, out.positions, none, static_cast<Item*>(scratch),
            [=, scale = scale](int64_t position) {
              const auto start = Splat<Lane, N>(static_cast<Lane>(position * scale));
              return Item{ranks.template Load<N>(position, offset),
                          (start + ... + columns.template Load<N>(position, offset))};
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

template <typename Index, typename Lane>
void WriteIndices(const MaxPoolPlan& plan, const Block<Plain<Lane>>& pixels) {
  const Tile& tile = pixels.tile;
  const IndexLayout layout = plan.index_layout;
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

void ArgmaxTile(const MaxPoolPlan& plan, const Tile& tile, const Workspace& workspace) {
  const Tile between = tile.WithRows(plan.rows.axis.InputsOf(tile.rows));
  const Tile source = between.WithCols(plan.cols.axis.InputsOf(tile.cols));
  VisitDType(plan.input.dtype, [&](auto zero) {
    using T = decltype(zero);
    using Codec = std::conditional_t<std::is_integral_v<T>, RankedInteger<T>, Ranked<T>>;
    using Plane = Block<Plain<typename Codec::Lane>>;
    const auto input = Block<Codec>::Of(plan.input, source);
    const auto ranks = Plane::InPlane(workspace.planes[0], between);
    const auto columns = Plane::InPlane(workspace.planes[1], between);
    const auto pixels = Plane::InPlane(workspace.planes[2], tile);
    AlongRows(MaxLine{plan.cols, workspace.line}, plan.UsesStrips(), workspace, ranks, input);
    AlongRows(WinnerLine{plan.cols, workspace.line, 1}, plan.UsesStrips(), workspace, columns,
              input);
    DownColumns(WinnerLine{plan.rows, workspace.line, plan.input.width}, pixels, ranks, columns);
    plan.result.dtype == DType::kInt32 ? WriteIndices<int32_t>(plan, pixels)
                                       : WriteIndices<int64_t>(plan, pixels);
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
