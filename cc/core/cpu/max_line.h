// The maximum of each window along one axis.
#pragma once

#include "cc/core/cpu/passes.h"
#include "cc/core/cpu/slide.h"

namespace tf_dynpool::DYNPOOL_ISA {

struct MaxLine {
  template <typename Out, typename In>
  void operator()(int64_t width, Line<Out> out, Line<In> in) const {
    using Lane = typename In::Lane;
    if (table.slides) {
      WithPacks<Lane>(width, [&](auto lanes, auto parts) { Scan<lanes, parts>(width, out, in); });
    } else {
      WithLanes<Lane>(width, [&](auto lanes) { ReadWindows<lanes>(width, out, in); });
    }
  }

  template <int N, int K, typename Out, typename In>
  [[gnu::noinline, gnu::flatten]] void Scan(int64_t width, Line<Out> out, Line<In> in) const {
    using Lane = typename In::Lane;
    using Item = Pack<Vec<Lane, N>, K>;
    const Item none = Item::Of([](int) { return Splat<Lane, N>(kLowest<Lane>); });
    for (int64_t next = 0; next < width; next += K * N) {
      const int64_t offset = std::min(next, width - K * N);
      Slide(
          table, out.positions, none, static_cast<Item*>(scratch),
          [=](int64_t position) { return in.template LoadPack<N, K>(position, offset); },
          [=](int64_t position, const Item& max) {
            out.template StorePack<N, K>(position, offset, max);
          });
    }
  }

  template <int N, typename Out, typename In>
  [[gnu::noinline, gnu::flatten]] void ReadWindows(int64_t width, Line<Out> out,
                                                   Line<In> in) const {
    using Lane = typename In::Lane;
    const Window* const windows = table.windows;
    const int64_t gap = table.step * in.pitch;
    for (int64_t position = out.positions.begin; position < out.positions.end; ++position) {
      const Window window = windows[position];
      const auto* const source = in.At(window.first);
      auto* const target = out.At(position);
      const auto reduce = [&](auto count) {
        ForEachVector<N>(width, [&](int64_t offset) {
          Vec<Lane, N> max =
              count == 0 ? Splat<Lane, N>(kLowest<Lane>) : In::template Load<N>(source + offset);
          const int64_t taps = count;
#pragma GCC unroll 4
          for (int64_t tap = 1; tap < taps; ++tap) {
            max = Winner(max, Challenger<In>::template Load<N>(source + tap * gap + offset));
          }
          Out::template Store<N>(target + offset, max);
        });
      };
      const int64_t count = window.Taps();
      if (count == 2) {
        reduce(std::integral_constant<int, 2>{});
      } else if (count == 3) {
        reduce(std::integral_constant<int, 3>{});
      } else if (count == 5) {
        reduce(std::integral_constant<int, 5>{});
      } else {
        reduce(count);
      }
    }
  }

  const WindowTable& table;
  void* scratch;
};

}  // namespace tf_dynpool::DYNPOOL_ISA
