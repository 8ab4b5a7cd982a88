// Writes a run of results, past the cache when they would not stay in it anyway.
#pragma once

#include <algorithm>

#include "cc/core/cpu/simd/formats.h"
#include "cc/core/cpu/simd/lookahead.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace tf_dynpool::DYNPOOL_ISA {

// Saves reading the cache line first. `target` is aligned to a whole vector.
template <typename V>
DYNPOOL_INLINE void StoreStreaming(void* target, V vector) {
#if defined(DYNPOOL_VECTOR_BYTES) || !defined(__x86_64__)
  *static_cast<V*>(target) = vector;
#elif defined(__AVX512F__)
  _mm512_stream_si512(static_cast<__m512i*>(target), BitCast<__m512i>(vector));
#elif defined(__AVX2__)
  _mm256_stream_si256(static_cast<__m256i*>(target), BitCast<__m256i>(vector));
#else
  _mm_stream_si128(static_cast<__m128i*>(target), BitCast<__m128i>(vector));
#endif
}

template <typename T>
DYNPOOL_INLINE void FillWith(T* begin, T* end, T value) {
  using Bits = std::conditional_t<kIsHalf<T>, uint16_t, T>;
  WithLanes<T>(end - begin, [&](auto lanes) {
    const auto vector = Splat<Bits, lanes>(BitCast<Bits>(value));
    ForEachVector<lanes>(end - begin, [&](int64_t i) { StoreUnaligned(begin + i, vector); });
  });
}

// Stores `compute(offset)`, a pack, over the `width` >= N * K elements at `target`.
template <typename Format, int N, int K, typename Compute>
DYNPOOL_INLINE void FillPacks(typename Format::Stored* target, int64_t width, bool stream,
                              Compute compute) {
  using Lane = typename Format::Lane;
  constexpr int kStep = N * K;
  const auto store = [&](int64_t offset) DYNPOOL_INLINE_LAMBDA {
    PrefetchAhead<kStep>(target + offset);
    const Pack<Vec<Lane, N>, K> pack = compute(offset);
    pack.ForEach([&](int i) { Format::template Store<N>(target + offset + i * N, pack[i]); });
  };
  if constexpr (N == kLanes<Lane> && std::is_same_v<typename Format::Stored, Lane>) {
    constexpr int64_t kLine = 64 / sizeof(Lane), kUnit = std::max<int64_t>(kLine, kStep);
    const int64_t begin = -reinterpret_cast<uintptr_t>(target) / sizeof(Lane) % kLine;
    // Ragged ends take ordinary stores, which only a long run makes up for.
    if (stream && (width >= 32 * kLine || (begin == 0 && width % kUnit == 0))) {
      const int64_t end = begin + (width - begin) / kUnit * kUnit;
      for (int64_t next = 0; next < width; next += kStep) {
        if (next >= begin && next < end) {
          for (next = begin; next < end; next += kStep) {
            const Pack<Vec<Lane, N>, K> pack = compute(next);
            pack.ForEach([&](int i) { StoreStreaming(target + next + i * N, pack[i]); });
          }
          if (end == width) return;
        }
        store(std::min(next, width - kStep));
      }
      return;
    }
  }
  ForEachVector<kStep>(width, store);
}

// The same for single vectors.
template <typename Format, int N, typename Compute>
DYNPOOL_INLINE void Fill(typename Format::Stored* target, int64_t width, bool stream,
                         Compute compute) {
  FillPacks<Format, N, 1>(target, width, stream, [&](int64_t offset) {
    return Pack<Vec<typename Format::Lane, N>, 1>{{compute(offset)}};
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
