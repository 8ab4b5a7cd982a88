// Reads the 2 x 2 pixels around each of a vector of positions, into a vector for each channel.
//
// It takes each row of a cell in one or two plain loads, and transposes those in registers. On many
// CPUs a gather instruction is several times slower.
#pragma once

#include "cc/core/cpu/warp/tap_table.h"

namespace tf_dynpool::DYNPOOL_ISA {

template <typename T, int kChannels>
class Cells {
 public:
  static constexpr int N = kLanes<float>;
  using V = Vec<float, N>;
  using Pixels = Pack<V, kChannels>;

  Cells(const WarpPlan& plan, const TapTable<float>& table, int64_t example, int64_t plane)
      : plane_(plan.images.At<const T>(example, plane)),
        fill_(static_cast<const float*>(plan.fill) + plane),
        row_step_(static_cast<int32_t>(plan.images.steps[1])),
        pitch_(table.pitch()),
        offsets_(table.offsets()),
        cells_(table.cells()),
        are_inside_(table.are_inside()) {}

  // The four taps of the block's pixels from `pixel` on.
  DYNPOOL_INLINE Pack<Pixels, 4> TapsAt(int64_t pixel) const {
    Pack<Pixels, 4> corners;
    ReadRow<false>(plane_, cells_ + pixel, &corners[0]);
    ReadRow<true>(plane_ + row_step_, cells_ + pixel, &corners[2]);
    if (are_inside_[pixel]) return corners;
    using Offsets = Vec<int32_t, N>;
    return Pack<Pixels, 4>::Of([&](int tap) DYNPOOL_INLINE_LAMBDA {
      const auto own = LoadUnaligned<Offsets>(offsets_ + tap * pitch_ + pixel);
      const auto cell = LoadUnaligned<Offsets>(cells_ + pixel);
      const Offsets below = cell + row_step_;
      const auto is_low = own >= below, is_right = (own != cell) & (own != below);
      return Pixels::Of([&](int c) DYNPOOL_INLINE_LAMBDA {
        const V left = is_low ? corners[2][c] : corners[0][c];
        const V right = is_low ? corners[3][c] : corners[1][c];
        return own < 0 ? Splat<float, N>(fill_[c]) : is_right ? right : left;
      });
    });
  }

 private:
  using Quarter = Vec<float, 4>;

  // The vector whose i-th 16 bytes are `quarter(i)`.
  template <typename Make>
  DYNPOOL_INLINE static V Joined(Make quarter) {
#if defined(__AVX2__) && !defined(DYNPOOL_VECTOR_BYTES)
    const auto half = [&](int i) DYNPOOL_INLINE_LAMBDA {
      return _mm256_set_m128(quarter(i + 1), quarter(i));
    };
#if defined(__AVX512F__)
    return _mm512_insertf32x8(_mm512_castps256_ps512(half(0)), half(2), 1);
#else
    return half(0);
#endif
#else
    return BitCast<V>(Pack<Quarter, N / 4>::Of(quarter));
#endif
  }

  template <int kFirst>
  struct Alternate {
    static constexpr int Source(int lane) {
      return lane / 4 * 4 + lane % 2 * 2 + kFirst + lane / 2 % 2 * N;
    }
  };

  // A vector for each of the two or four words that start at each of N cells.
  template <int kWords>
  DYNPOOL_INLINE static void ReadWords(const T* base, const int32_t* cells, V* words) {
    // Or else GCC keeps each cell's address for the next call, and runs out of registers.
    asm volatile("" : "+r"(cells), "+r"(base));
    const auto parts = Pack<V, kWords>::Of([&](int part) DYNPOOL_INLINE_LAMBDA {
      return Joined([&](int quarter) DYNPOOL_INLINE_LAMBDA {
        const int32_t* const own = cells + 4 * quarter + part * 4 / kWords;
        if constexpr (kWords == 4) return LoadUnaligned<Quarter>(base + own[0]);
        return BitCast<Quarter>(Vec<double, 2>{LoadUnaligned<double>(base + own[0]),
                                               LoadUnaligned<double>(base + own[1])});
      });
    });
    if constexpr (kWords == 2) {
      words[0] = Reorder<Alternate<0>>(parts[0], parts[1], std::make_integer_sequence<int, N>{});
      words[1] = Reorder<Alternate<1>>(parts[0], parts[1], std::make_integer_sequence<int, N>{});
    } else {
      parts.ForEach([&](int i) { words[i] = parts[i]; });
      TransposeRuns<4, 1, 1>(words);
    }
  }

  // Gives the left and the right pixel.
  template <bool kIsLow>
  DYNPOOL_INLINE static void ReadRow(const T* base, const int32_t* cells, Pixels* pair) {
    V words[8];
    // A word that is longer than two pixels reaches towards the other row, and so stays inside.
    constexpr int kSkipped = std::is_same_v<T, uint8_t> && kIsLow ? 8 - 2 * kChannels : 0;
    if constexpr (std::is_same_v<T, uint8_t> || kChannels == 1) {
      ReadWords<2>(base - kSkipped, cells, words);
    } else {
      ReadWords<4>(base, cells, words);
      if constexpr (kChannels > 2) ReadWords<2 * kChannels - 4>(base + 4, cells, words + 4);
    }
#pragma GCC unroll 8
    for (int i = 0; i < 2 * kChannels; ++i) {
      V& value = pair[i / kChannels][i % kChannels];
      if constexpr (std::is_same_v<T, float>) {
        value = words[i];
      } else {
        const int byte = kSkipped + i;
        const auto bits = BitCast<Vec<uint32_t, N>>(words[byte / 4]) >> byte % 4 * 8 & 255;
        value = __builtin_convertvector(BitCast<Vec<int32_t, N>>(bits), V);
      }
    }
  }

  const T* plane_;
  const float* fill_;
  int32_t row_step_;
  int64_t pitch_;
  const int32_t *offsets_, *cells_, *are_inside_;
};

}  // namespace tf_dynpool::DYNPOOL_ISA
