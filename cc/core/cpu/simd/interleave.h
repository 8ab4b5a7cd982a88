// Between pixels whose channels lie side by side, and a vector for each channel.
#pragma once

#include "cc/core/cpu/simd/transpose.h"

namespace tf_dynpool::DYNPOOL_ISA {

// Each vector of the result collects its lanes from one source after another. This is the step in
// which vector kTarget, of N lanes, takes those of vector kSource.
template <int N, int kChannels, bool kInterleaves, int kTarget, int kSource>
struct Regrouped {
  static constexpr int Source(int lane) {
    const int element = kInterleaves ? kTarget * N + lane : lane * kChannels + kTarget;
    const int vector = kInterleaves ? element % kChannels : element / N;
    const int place = kInterleaves ? element / kChannels : element % N;
    return vector == kSource ? N + place : kSource == 1 ? place : lane;
  }
};

template <bool kInterleaves, int kTarget = 0, int kSource = 1, typename V, int K>
DYNPOOL_INLINE void Regroup(const Pack<V, K>& sources, V part, Pack<V, K>& targets) {
  constexpr int N = sizeof part / sizeof part[0];
  if constexpr (kSource < K) {
    using Order = Regrouped<N, K, kInterleaves, kTarget, kSource>;
    part = Reorder<Order>(part, sources[kSource], std::make_integer_sequence<int, N>{});
    Regroup<kInterleaves, kTarget, kSource + 1>(sources, part, targets);
  } else {
    targets[kTarget] = part;
    if constexpr (kTarget + 1 < K) Regroup<kInterleaves, kTarget + 1>(sources, sources[0], targets);
  }
}

template <int kChannels, typename T>
DYNPOOL_INLINE Pack<Vec<T, kLanes<T>>, kChannels> LoadInterleaved(const T* source) {
  using V = Vec<T, kLanes<T>>;
  const auto stored =
      Pack<V, kChannels>::Of([&](int i) { return LoadUnaligned<V>(source + i * kLanes<T>); });
  Pack<V, kChannels> channels;
  Regroup<false>(stored, stored[0], channels);
  return channels;
}

template <typename T, typename V, int kChannels>
DYNPOOL_INLINE void StoreInterleaved(T* target, const Pack<V, kChannels>& channels) {
  Pack<V, kChannels> stored;
  Regroup<true>(channels, channels[0], stored);
  stored.ForEach([&](int i) { StoreUnaligned(target + i * kLanes<T>, stored[i]); });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
