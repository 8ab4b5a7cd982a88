// The gradients of a warp: to its images, and to its positions.
#include "cc/core/cpu/warp/cells.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

// The elements of a plane that a block touches.
template <typename Real>
RangeOf<int32_t> ReachOf(const WarpPlan& plan, const TapTable<Real>& table) {
  constexpr int N = kLanes<Real>;
  const int64_t count = plan.rule.Taps() * table.pitch();
  // Without a sign, the offset of a tap that lies outside is above all others.
  auto lowest = Splat<uint32_t, N>(kMaxExtent);
  auto highest = Splat<int32_t, N>(-1);
  for (int64_t i = 0; i < count; i += N) {
    const auto offsets = LoadUnaligned<Vec<int32_t, N>>(table.offsets() + i);
    const auto bits = BitCast<Vec<uint32_t, N>>(offsets);
    lowest = bits < lowest ? bits : lowest;
    highest = offsets > highest ? offsets : highest;
  }
  uint32_t begin = lowest[0];
  int32_t last = highest[0];
#pragma GCC unroll 16
  for (int lane = 1; lane < N; ++lane)
    begin = Min(begin, lowest[lane]), last = Max(last, highest[lane]);
  return {static_cast<int32_t>(begin), last + static_cast<int32_t>(plan.channels)};
}

// A row for each tap, of the product of its weights along all axes.
template <typename Real>
void MultiplyWeights(const WarpRule& given, const TapTable<Real>& table, Real* products) {
  WithRule<Real>(given, [=, weights = table.weights(), pitch = table.pitch()](const auto rule) {
    for (int tap = 0; tap < rule.Taps(); ++tap) {
      for (int64_t i = 0; i < pitch; i += kLanes<Real>) {
        const auto along = [&](int axis) {
          const int row = axis * rule.AxisTaps() + rule.Along(axis, tap);
          return LoadUnaligned<typename TapTable<Real>::Vector>(weights + row * pitch + i);
        };
        const auto product = along(0) * along(1);
        StoreUnaligned(products + tap * pitch + i, rule.rank == 2 ? product : product * along(2));
      }
    }
  });
}

// Some samples of one plane, and the band of that plane's elements which they may add to.
template <typename Real>
struct SpreadRun {
  // Spreads whole vectors of N from `first` of the `channels` on, and gives the first that is left.
  template <int N>
  int64_t Spread(const WarpRule& given, int64_t first, int64_t channels) const {
    const int64_t end = first + (channels - first) / N * N;
    if (first == end) return end;
    WithRule<Real>(given, [=, run = *this](const auto rule) {
      const int taps = rule.Taps();
      for (int64_t i = 0; i < run.count; ++i) {
#pragma GCC unroll 4
        for (int tap = 0; tap < taps; ++tap) {
          const int32_t offset = run.offsets[tap * run.pitch + i];
          if (offset < run.band.begin || offset >= run.band.end) continue;
          const Real weight = run.products[tap * run.pitch + i];
          // Narrower vectors only take what wider ones have left.
          for (int64_t c = first; c < (N == kLanes<Real> ? end : first + N); c += N) {
            Real* const target = run.plane + offset + c;
            const auto term = weight * LoadUnaligned<Vec<Real, N>>(run.samples + i * channels + c);
            StoreUnaligned(target, LoadUnaligned<Vec<Real, N>>(target) + term);
          }
        }
      }
    });
    return end;
  }

  // For a plan that HasCells(), and a vector of pixels whose cells lie inside the band.
  template <int kChannels>
  void SpreadCells(int64_t first, int64_t row_step) const {
    // Each access must match the one before it at that place, or it would wait for that store.
    constexpr int kWhole = kChannels == 3 ? 2 : kChannels;
    using V = Vec<Real, kWhole>;
    const SpreadRun run = *this;
    for (int64_t i = first; i < first + kLanes<Real>; ++i) {
      const Real* const sample = run.samples + i * kChannels;
      const V whole = LoadUnaligned<V>(sample);
      const Real last = sample[kChannels - 1];
      Real* const cell = run.plane + run.offsets[i];
      DYNPOOL_UNROLL
      for (int tap = 0; tap < 4; ++tap) {
        Real* const target = cell + tap / 2 * row_step + tap % 2 * kChannels;
        const Real weight = run.products[tap * run.pitch + i];
        StoreUnaligned(target, LoadUnaligned<V>(target) + weight * whole);
        if (kWhole < kChannels) target[kWhole] += weight * last;
      }
    }
  }

  SpreadRun Part(int64_t first, int64_t length, int64_t channels) const {
    return {
        offsets + first, products + first, samples + first * channels, plane, pitch, length, band};
  }

  template <int N = kLanes<Real>>
  void SpreadAll(const WarpRule& rule, int64_t first, int64_t channels) const {
    first = Spread<N>(rule, first, channels);
    if constexpr (N > 1) SpreadAll<N / 2>(rule, first, channels);
  }

  const int32_t* offsets;
  const Real *products, *samples;
  Real* plane;
  int64_t pitch, count;
  Range band;
};

template <typename Real>
void SpreadBlock(const WarpTransposed& job, const TapTable<Real>& table, const SpreadRun<Real>& run,
                 bool has_cells) {
  int64_t done = 0;
  if constexpr (std::is_same_v<Real, float>) {
    for (int64_t i = 0; has_cells && i < run.count; i += kLanes<Real>) {
      if (!table.are_inside()[i]) continue;
      if (done < i) run.Part(done, i - done, job.channels).SpreadAll(job.rule, 0, job.channels);
      WithCount<1, 2, 3, 4>(job.channels, [&](auto channels) {
        PrefetchAhead<channels() * kLanes<Real>>(run.samples + i * channels);
        run.template SpreadCells<channels()>(i, job.images.steps[1]);
      });
      done = i + kLanes<Real>;
    }
  }
  run.Part(done, run.count - done, job.channels).SpreadAll(job.rule, 0, job.channels);
}

template <typename Real>
void AddToBand(const WarpTransposed& job, int64_t example, Range band, Workspace workspace) {
  // Elements are cleared just before their first use, while they can stay in the cache.
  int64_t cleared = band.begin;
  const auto clear_up_to = [&](int64_t end) {
    for (int64_t plane = 0; cleared < end && plane < job.planes; ++plane) {
      std::fill_n(job.images.At<Real>(example, plane) + cleared, end - cleared, 0);
    }
    cleared = std::max(cleared, end);
  };
  TapTable<Real> table(job, workspace);
  Real* const products = workspace.At<Real>(job.products);
  const bool has_cells = job.HasCells();
  for (int64_t block = 0, blocks = job.Blocks(); block < blocks; ++block) {
    if (job.reaches != nullptr) {
      const RangeOf<int32_t> reach = job.reaches[example * blocks + block];
      if (reach.end <= band.begin || reach.begin >= band.end) continue;
    }
    table.Tabulate(example, block);
    const RangeOf<int32_t> reach = ReachOf(job, table);
    clear_up_to(Min<int64_t>(reach.end, band.end));
    MultiplyWeights(job.rule, table, products);
    const bool is_within = reach.begin >= band.begin && reach.end <= band.end;
    for (int64_t plane = 0; plane < job.planes; ++plane) {
      table.ForEachRun(job.samples, [&](int64_t pixel, int64_t offset, int64_t length) {
        const SpreadRun<Real> run = {table.offsets() + pixel,
                                     products + pixel,
                                     job.samples.At<Real>(example, plane) + offset,
                                     job.images.At<Real>(example, plane),
                                     table.pitch(),
                                     length,
                                     band};
        SpreadBlock(job, table, run, has_cells && is_within && length == table.pitch());
      });
    }
  }
  clear_up_to(band.end);
}

// Adds to each tap's row of `dots` the products of its pixels with those of `samples`. The vectors
// have one width on every CPU, which fixes the order of the sums.
template <typename Real>
void AddDots(const WarpSlopes& job, const Real* const* addresses, const Real* samples,
             int64_t count, int64_t pitch, Real* dots) {
  constexpr int N = 16 / sizeof(Real);
  using V = Vec<Real, N>;
  const int64_t channels = job.channels, whole = channels / N * N, step = job.samples.steps[0];
  WithRule<Real>(job.rule, [=](const auto rule) {
    const int taps = rule.Taps();
    for (int64_t i = 0; i < count; ++i) {
      const Real* const sample = samples + i * step;
#pragma GCC unroll 4
      for (int tap = 0; tap < taps; ++tap) {
        const Real* const pixel = addresses[tap * pitch + i];
        Real dot = dots[tap * pitch + i];
        if (whole > 0) {
          V sums = {};
          for (int64_t c = 0; c < whole; c += N) {
            sums += LoadUnaligned<V>(pixel + c) * LoadUnaligned<V>(sample + c);
          }
          for (int lane = 0; lane < N; lane += 2) dot += sums[lane] + sums[lane + 1];
        }
#pragma GCC unroll 3
        for (int c = 0; c < N - 1; ++c) {
          if (whole + c < channels) dot += pixel[whole + c] * sample[whole + c];
        }
        dots[tap * pitch + i] = dot;
      }
    }
  });
}

// The same for a plan that HasCells().
template <int kChannels>
[[gnu::noinline, gnu::flatten]] void AddDotsOfCells(const WarpSlopes& job,
                                                    const TapTable<float>& table, int64_t example,
                                                    int64_t plane, const float* samples,
                                                    float* dots) {
  using V = TapTable<float>::Vector;
  const Cells<float, kChannels> cells(job, table, example, plane);
  for (int64_t i = 0, pitch = table.pitch(); i < pitch; i += kLanes<float>) {
    const auto taps = cells.TapsAt(i);
    const auto sample = LoadInterleaved<kChannels>(samples + i * kChannels);
    PrefetchAhead<kChannels * kLanes<float>>(samples + i * kChannels);
    DYNPOOL_UNROLL
    for (int tap = 0; tap < 4; ++tap) {
      V dot = plane == 0 ? V{} : LoadUnaligned<V>(dots + tap * pitch + i);
      sample.ForEach([&](int c) { dot += taps[tap][c] * sample[c]; });
      StoreUnaligned(dots + tap * pitch + i, dot);
    }
  }
}

// A row for each tap.
template <typename Real>
void FindDots(const WarpSlopes& job, const TapTable<Real>& table, int64_t example,
              Workspace workspace) {
  Real* const dots = workspace.At<Real>(job.dots);
  if constexpr (std::is_same_v<Real, float>) {
    Real* const scratch = workspace.At<Real>(job.sums);
    for (int64_t plane = 0; job.reads_cells && plane < job.planes; ++plane) {
      const Real* const samples = table.InPlace(job.samples, example, plane, scratch);
      table.ForEachRun(job.samples, [&](int64_t pixel, int64_t offset, int64_t length) {
        if (samples != scratch) return;
        std::copy_n(job.samples.At<Real>(example, plane) + offset, length * job.channels,
                    scratch + pixel * job.channels);
      });
      WithCount<1, 2, 3, 4>(job.channels, [&](auto channels) {
        AddDotsOfCells<channels()>(job, table, example, plane, samples, dots);
      });
    }
    if (job.reads_cells) return;
  }
  const Real** const addresses = workspace.At<const Real*>(job.addresses);
  std::fill_n(dots, job.rule.Taps() * table.pitch(), 0);
  for (int64_t plane = 0; plane < job.planes; ++plane) {
    table.Locate(job.images.At<const Real>(example, plane),
                 static_cast<const Real*>(job.fill) + plane, addresses);
    table.ForEachRun(job.samples, [&](int64_t pixel, int64_t offset, int64_t length) {
      AddDots(job, addresses + pixel, job.samples.At<const Real>(example, plane) + offset, length,
              table.pitch(), dots + pixel);
    });
  }
}

// Each pixel's slopes lie side by side.
template <typename Real>
void BlendSlopes(const WarpRule& given, const TapTable<Real>& table, const Real* dots, Real* sums) {
  using V = typename TapTable<Real>::Vector;
  WithRule<Real>(given, [=, weights = table.weights(), slopes = table.slopes(),
                         pitch = table.pitch()](const auto rule) {
    for (int64_t i = 0; i < pitch; i += kLanes<Real>) {
      const auto row = [&](const Real* rows, int index) {
        return LoadUnaligned<V>(rows + index * pitch + i);
      };
      const auto slope = [&](int moved) {
        const V sum = rule.Blend(
            [&](int axis, int k) {
              return row(axis == moved ? slopes : weights, axis * rule.AxisTaps() + k);
            },
            [&](int tap) { return row(dots, tap); });
        return row(slopes, rule.rank * rule.AxisTaps()) > 0 ? sum : V{};
      };
      PrefetchAhead<2 * kLanes<Real>>(sums + i * rule.rank);
      rule.rank == 2 ? StoreInterleaved(sums + 2 * i, Pack<V, 2>{{slope(0), slope(1)}})
                     : StoreInterleaved(sums + 3 * i, Pack<V, 3>{{slope(0), slope(1), slope(2)}});
    }
  });
}

template <typename Real>
void FindSlopes(const WarpSlopes& job, const TapTable<Real>& table, int64_t example,
                Workspace workspace) {
  FindDots(job, table, example, workspace);
  const int64_t rank = job.rule.rank, step = job.result.steps[0];
  Real* const scratch = workspace.At<Real>(job.sums);
  Real* const sums = step == rank ? table.InPlace(job.result, example, 0, scratch) : scratch;
  BlendSlopes(job.rule, table, workspace.At<Real>(job.dots), sums);
  table.ForEachRun(job.result, [&](int64_t pixel, int64_t offset, int64_t length) {
    for (int64_t i = 0; sums == scratch && i < length; ++i) {
      std::copy_n(sums + (pixel + i) * rank, rank,
                  job.result.At<Real>(example) + offset + i * step);
    }
  });
}

}  // namespace

template <>
void ComputeTile(const WarpReaches& job, const Tile& tile, Workspace workspace) {
  ForEachBlock(job, tile, workspace, false, [&](const auto& table, int64_t example, int64_t block) {
    job.reaches[example * job.Blocks() + block] = ReachOf(job, table);
  });
}

template <>
void ComputeTile(const WarpTransposed& job, const Tile& tile, Workspace workspace) {
  const auto edge = [&](int64_t band) {
    return band * job.pixels_of_plane / job.bands * job.channels;
  };
  WithReal(job.positions.dtype, [&](auto zero) {
    for (int64_t example = tile.images.begin; example < tile.images.end; ++example) {
      AddToBand<decltype(zero)>(job, example, {edge(tile.rows.begin), edge(tile.rows.end)},
                                workspace);
    }
  });
}

template <>
void ComputeTile(const WarpSlopes& job, const Tile& tile, Workspace workspace) {
  ForEachBlock(job, tile, workspace, true, [&](const auto& table, int64_t example, int64_t) {
    FindSlopes(job, table, example, workspace);
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
