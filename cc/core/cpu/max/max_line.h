// The maximum of each window along one axis.
#pragma once

#include "cc/core/cpu/max/slide.h"
#include "cc/core/cpu/simd/passes.h"

namespace tf_dynpool::DYNPOOL_ISA {

struct MaxLine {
  // The common types and the lanes of their strips, but of ranks only those of float32.
  template <typename In, typename Stored = typename In::Stored>
  static constexpr bool kIsTuned =
      (kIsCommon<Stored> && sizeof(Stored) == sizeof(typename In::Lane)) ||
      std::is_same_v<In, Plain<int16_t>> || std::is_same_v<In, Plain<int32_t>>;

  template <typename Out, typename In>
  void operator()(int64_t width, Line<Out> out, Line<In> in) const {
    using Lane = typename In::Lane;
    if (table.slides) {
      NoteRun(Path::kMaxByScans);
      return WithPacks<Lane>(width,
                             [&](auto lanes, auto parts) { Scan<lanes, parts>(width, out, in); });
    }
    if constexpr (kIsTuned<In>) {
      if (table.reads_fours && width >= kLanes<Lane>) {
        NoteRun(Path::kMaxInFours);
        return ReadFours<kLanes<Lane>>(width, out, in);
      }
    }
    WithLanes<Lane>(width, [&](auto lanes) { ReadWindows<lanes>(width, out, in); });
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

  // Four neighbouring windows share all their inputs but three at either end. Where the border
  // cuts those off, its own input stands in for them.
  template <int N, typename Out, typename In>
  [[gnu::noinline, gnu::flatten]] void ReadFours(int64_t width, Line<Out> out, Line<In> in) const {
    const auto last_of = [](const Window& window) { return window.first + window.Taps() - 1; };
    for (int64_t position = out.positions.begin; position < out.positions.end;) {
      const Window* const four = table.windows + position;
      if (position + 4 > out.positions.end || four[0].Taps() == 0 || four[3].Taps() == 0) {
        ReadWindows<N>(width, out.Part({position, position + 1}), in);
        ++position;
        continue;
      }
      std::array<const typename In::Stored*, 4> firsts, lasts;
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        firsts[i] = in.At(four[i].first);
        lasts[i] = in.At(last_of(four[i]));
      }
      for (int64_t next = 0; next < width; next += N) {
        const int64_t offset = std::min(next, width - N);
        auto max = In::template Load<N>(firsts[3] + offset);
        for (const auto* shared = firsts[3]; shared < lasts[0];) {
          shared += in.pitch;
          max = Winner(max, KeepingNaN<In>::template Load<N>(shared + offset));
        }
        Vec<typename In::Lane, N> later[4];
#pragma GCC unroll 3
        for (int i = 1; i < 4; ++i) later[i] = KeepingNaN<In>::template Load<N>(lasts[i] + offset);
#pragma GCC unroll 4
        for (int i = 3; i >= 0; --i) {
          if (i < 3) max = Winner(In::template Load<N>(firsts[i] + offset), max);
          auto whole = max;
#pragma GCC unroll 3
          for (int j = 1; j <= i; ++j) whole = Winner(whole, later[j]);
          PrefetchAhead<N>(out.At(position + i) + offset);
          out.template Store<N>(position + i, offset, whole);
        }
      }
      position += 4;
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
      const int64_t taps = window.Taps();
      const auto reduce = [&](auto known) {
        constexpr int kKnown = known;
        ForEachVector<N>(width, [&](int64_t offset) {
          Vec<Lane, N> max =
              taps == 0 ? Splat<Lane, N>(kLowest<Lane>) : In::template Load<N>(source + offset);
          ForTaps<kKnown - 1>(taps - 1, [&](int64_t tap) DYNPOOL_INLINE_LAMBDA {
            max = Winner(max, KeepingNaN<In>::template Load<N>(source + (tap + 1) * gap + offset));
          });
          PrefetchAhead<N>(target + offset);
          Out::template Store<N>(target + offset, max);
        });
      };
      if constexpr (kIsTuned<In> || sizeof(Lane) == 8) {
        if (taps == 2 || taps == 3 || taps == 5) {
          WithCount<2, 3, 5>(taps, reduce);
          continue;
        }
      }
      reduce(std::integral_constant<int, 0>{});
    }
  }

  const WindowTable& table;
  void* scratch;
};

}  // namespace tf_dynpool::DYNPOOL_ISA
