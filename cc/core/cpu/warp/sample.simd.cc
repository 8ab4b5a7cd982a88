// The forward pass of a warp.
#include "cc/core/cpu/warp/cells.h"

namespace tf_dynpool::DYNPOOL_ISA {
namespace {

template <typename T, typename Real>
void StoreReals(T* target, const Real* source, int64_t count) {
  constexpr int N = kLanes<Real>;
  const auto store = [&](T* to, int64_t i) {
    AsReal<T, Real>::template Store<N>(to, Plain<Real>::template Load<N>(source + i));
  };
  if (count >= N) return ForEachVector<N>(count, [&](int64_t i) { store(target + i, i); });
  T part[N];
  store(part, 0);
  std::copy_n(part, count, target);
}

// Moves the sums of a block to their place in a plane of the result.
template <typename Real>
[[gnu::noinline]] void StoreSamples(const WarpPlan& plan, const TapTable<Real>& table,
                                    int64_t example, int64_t plane, const Real* sums) {
  table.ForEachRun(plan.samples, [&](int64_t pixel, int64_t offset, int64_t length) {
    VisitDType(plan.samples.dtype, [&](auto zero) {
      StoreReals(plan.samples.At<decltype(zero)>(example, plane) + offset,
                 sums + pixel * plan.channels, length * plan.channels);
    });
  });
}

template <typename T, int kChannels>
[[gnu::noinline, gnu::flatten]] void BlendCells(const WarpPlan& plan, const TapTable<float>& table,
                                                int64_t example, int64_t plane, float* sums) {
  using V = TapTable<float>::Vector;
  const Cells<T, kChannels> cells(plan, table, example, plane);
  const auto rule = plan.rule.As<PlainStencil<>>();
  const float* const weights = table.weights();
  for (int64_t i = 0, pitch = table.pitch(); i < pitch; i += kLanes<float>) {
    const auto taps = cells.TapsAt(i);
    const auto row =
        Pack<V, 4>::Of([&](int k) { return LoadUnaligned<V>(weights + k * pitch + i); });
    PrefetchAhead<kChannels * kLanes<float>>(sums + i * kChannels);
    StoreInterleaved(sums + i * kChannels, Pack<V, kChannels>::Of([&](int c) DYNPOOL_INLINE_LAMBDA {
                       return rule.Blend([&](int axis, int k) { return row[2 * axis + k]; },
                                         [&](int tap) { return taps[tap][c]; });
                     }));
  }
}

// For one channel. The values replace their addresses, which are no smaller.
template <typename Real>
void BlendPixels(const WarpRule& given, const TapTable<Real>& table, const Real** addresses,
                 Real* sums) {
  char* const values = reinterpret_cast<char*>(addresses);
  const int64_t count = given.Taps() * table.pitch();
#pragma GCC unroll 8
  for (int64_t i = 0; i < count; ++i) StoreUnaligned(values + i * sizeof(Real), *addresses[i]);
  WithRule<Real, true>(
      given, [=, weights = table.weights(), pitch = table.pitch()](const auto rule) {
        for (int64_t i = 0; i < pitch; i += kLanes<Real>) {
          const auto row = [&](const void* rows, int index) {
            return LoadUnaligned<typename TapTable<Real>::Vector>(static_cast<const Real*>(rows) +
                                                                  index * pitch + i);
          };
          StoreUnaligned(
              sums + i,
              rule.Blend([&](int axis, int k) { return row(weights, axis * rule.AxisTaps() + k); },
                         [&](int tap) { return row(values, tap); }));
        }
      });
}

// Unless kIsWide, a pixel has at most N `channels`. It then reads and writes beyond each one.
template <int N, bool kIsWide, typename Real>
void BlendChannels(const WarpRule& given, const TapTable<Real>& table, const Real* const* addresses,
                   int64_t channels, Real* sums) {
  WithRule<Real, !kIsWide>(given, [=, all_weights = table.weights(), pitch = table.pitch(),
                                   count = table.count()](const auto rule) {
    const int all_taps = rule.Taps(), rows = rule.rank * rule.AxisTaps();
    for (int64_t i = 0; i < count; ++i) {
      const Real* taps[kMaxTaps];
      Real weights[kMaxSpatialRank * kMaxAxisTaps] = {};
#pragma GCC unroll 16
      for (int tap = 0; tap < all_taps; ++tap) taps[tap] = addresses[tap * pitch + i];
#pragma GCC unroll 8
      for (int k = 0; k < rows; ++k) weights[k] = all_weights[k * pitch + i];
      // The last vector overlaps the one before it.
      for (int64_t next = 0; next == 0 || (kIsWide && next < channels); next += N) {
        const int64_t c = kIsWide ? std::min(next, channels - N) : 0;
        if constexpr (kIsWide) {
          PrefetchAhead<N>(sums + i * channels + c);
          PrefetchAhead<N>(taps[all_taps - 1] + c);
        }
        StoreUnaligned(
            sums + i * channels + c,
            rule.Blend([&](int axis, int k) { return weights[axis * rule.AxisTaps() + k]; },
                       [&](int tap) { return LoadUnaligned<Vec<Real, N>>(taps[tap] + c); }));
      }
    }
  });
}

template <typename Real>
void SampleByTaps(const WarpByTaps& job, const TapTable<Real>& table, int64_t example,
                  int64_t plane, Workspace workspace) {
  constexpr int kFewest = 16 / sizeof(Real);
  const Real** const addresses = workspace.At<const Real*>(job.addresses);
  table.Locate(job.images.At<const Real>(example, plane),
               static_cast<const Real*>(job.fill) + plane, addresses);
  const bool reads_beyond = job.channels > 1 && job.channels < kFewest;
  // The very last pixel has nothing after it, so a copy is read in its place.
  Real copy[kFewest] = {};
  if (reads_beyond && job.images.At<const Real>(example + 1) == job.end) {
    const Real* const last = static_cast<const Real*>(job.end) - job.channels;
    std::copy_n(last, job.channels, copy);
    std::replace(addresses, addresses + job.rule.Taps() * table.pitch(), last, std::cbegin(copy));
  }
  Real* const scratch = workspace.At<Real>(job.sums);
  Real* const sums = reads_beyond ? scratch : table.InPlace(job.samples, example, plane, scratch);
  if (job.channels == 1) {
    BlendPixels(job.rule, table, addresses, sums);
  } else if (job.channels <= kFewest) {
    BlendChannels<kFewest, false>(job.rule, table, addresses, job.channels, sums);
  } else {
    WithLanes<Real, 16>(job.channels, [&](auto lanes) {
      if constexpr (lanes() >= kFewest) {
        BlendChannels<lanes(), true>(job.rule, table, addresses, job.channels, sums);
      }
    });
  }
  if (sums == scratch) StoreSamples(job, table, example, plane, sums);
}

template <typename Real>
void CopyNearest(const WarpNearest& job, const TapTable<Real>& table, int64_t example) {
  const int64_t size = SizeOf(job.images.dtype), bytes = job.channels * size;
  const auto plane_of = [&](const WarpBuffer& buffer, int64_t plane) {
    return static_cast<char*>(buffer.data) +
           (example * buffer.example_step + plane * buffer.channel_step) * size;
  };
  for (int64_t plane = 0; plane < job.planes; ++plane) {
    const char* const image = plane_of(job.images, plane);
    const char* const fill = static_cast<const char*>(job.fill) + plane * size;
    table.ForEachRun(job.samples, [&](int64_t pixel, int64_t offset, int64_t length) {
      const auto copy = [=, target = plane_of(job.samples, plane) + offset * size,
                         offsets = table.offsets() + pixel, weights = table.weights() + pixel,
                         nothing = static_cast<const char*>(job.nothing)](auto known_bytes) {
        for (int64_t i = 0; i < length; ++i) {
          const char* const outside = weights[i] == 1 ? fill : nothing;
          std::memcpy(target + i * known_bytes,
                      offsets[i] < 0 ? outside : image + offsets[i] * size, known_bytes);
        }
      };
      const bool is_usual = bytes <= 4 || bytes == 8 || bytes == 12;
      is_usual ? WithCount<1, 2, 3, 4, 8, 12>(bytes, copy) : copy(bytes);
    });
  }
}

}  // namespace

template <>
void ComputeTile(const WarpByTaps& job, const Tile& tile, Workspace workspace) {
  ForEachBlock(job, tile, workspace, false, [&](const auto& table, int64_t example, int64_t) {
    for (int64_t plane = 0; plane < job.planes; ++plane)
      SampleByTaps(job, table, example, plane, workspace);
  });
}

template <>
void ComputeTile(const WarpByCells& job, const Tile& tile, Workspace workspace) {
  float* const scratch = workspace.At<float>(job.sums);
  const auto sample = [&](const TapTable<float>& table, int64_t example, int64_t) {
    for (int64_t plane = 0; plane < job.planes; ++plane) {
      float* const sums = table.InPlace(job.samples, example, plane, scratch);
      WithCount<1, 2, 3, 4>(job.channels, [&](auto channels) {
        (job.images.dtype == DType::kUInt8
             ? BlendCells<uint8_t, channels()>
             : BlendCells<float, channels()>)(job, table, example, plane, sums);
      });
      if (sums == scratch) StoreSamples(job, table, example, plane, sums);
    }
  };
  TapTable<float>(job, workspace).ForEachBlock(tile, sample);
}

template <>
void ComputeTile(const WarpNearest& job, const Tile& tile, Workspace workspace) {
  ForEachBlock(job, tile, workspace, false, [&](const auto& table, int64_t example, int64_t) {
    CopyNearest(job, table, example);
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
