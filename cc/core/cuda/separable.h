// The one kernel behind maxima, winners, their gradient, and weighted sums.
//
// A team of threads owns a tile of the result. It reduces down the columns that the tile reaches
// into shared memory, a chunk at a time, and then along the rows from there. So each target
// gathers its sources in a fixed order, and costs a window's height plus its width.
//
// An Op has:
//   kLanes                     the channels that a thread takes at once
//   Load(row, offset)          a Pack of them, from the sum of the two offsets
//   Store(offset, results)
//   Partial                    what a lane keeps of a column
//   kSums                      whether long reducers differ from short ones
//   Weight                     the type of the tables' weights, or void
//   Reducer<is_long>           with AddRow(), Column(), AddColumn() and Result(), for one lane
#pragma once

#include "cc/core/cuda/elements.h"
#include "cc/core/cuda/grid.h"
#include "cc/core/cuda/kernels.h"
#include "cc/core/cuda/tile_shape.h"

namespace tf_dynpool::cuda {

// What a reducer is told of one source.
template <typename Weight>
struct Tap {
  uint32_t source, target;
  Weight weight;
};

// Longer sums are compensated.
inline constexpr int kLongestPlainSum = 32;

// Kahan's sum, which a non-finite total switches off.
template <typename Real, bool kIsLong>
class Sum {
 public:
  __device__ void Add(Real value, Real weight) {
    if constexpr (kIsLong) {
      const Real term = std::fma(value, weight, -excess_);
      const Real total = total_ + term;
      const Real excess = (total - total_) - term;
      excess_ = excess - excess == 0 ? excess : 0;
      total_ = total;
    } else {
      total_ = std::fma(value, weight, total_);
    }
  }
  __device__ Real total() const { return total_; }

 private:
  Real total_ = 0, excess_ = 0;
};

template <typename Op>
struct SeparableJob {
  Op op;
  Pass pass;
  TileShape shape;
};

#ifndef TUNE_ROWS1
#define TUNE_ROWS1 8
#endif
#ifndef TUNE_ROWS4
#define TUNE_ROWS4 4
#endif
#ifndef TUNE_SHARED
#define TUNE_SHARED 32
#endif
#ifndef TUNE_SPREAD1
#define TUNE_SPREAD1 4
#endif
#ifndef TUNE_SPREAD4
#define TUNE_SPREAD4 2
#endif
#ifndef TUNE_LONG
#define TUNE_LONG 1
#endif
#ifndef TUNE_BLOCKS
#define TUNE_BLOCKS 4
#endif

template <typename Op>
class SeparableTile {
 public:
  static constexpr int kLanes = Op::kLanes;
  using Partials = Pack<typename Op::Partial, kLanes>;
  static constexpr int kRows = kLanes == 1 ? TUNE_ROWS1 : TUNE_ROWS4;
  // The packs per row in a block's shared memory.
  static constexpr int kSlots =
      std::max<int>(kThreads, TUNE_SHARED * 1024 / kRows / sizeof(Partials));

  __device__ SeparableTile(const SeparableJob<Op>& job, int64_t block, Partials* shared)
      : op_(job.op), pass_(job.pass), shape_(job.shape) {
    const int team = threadIdx.x >> shape_.team_shift;
    member_ = threadIdx.x - (team << shape_.team_shift);
    partials_ = shared + team * shape_.team_slots;
    int64_t tile = block * (kThreads >> shape_.team_shift) + team;
    if (tile >= shape_.tiles) return;

    const int64_t first_pack = shape_.groups.Pop(tile) * shape_.group;
    const auto first_col = static_cast<uint32_t>(shape_.strips.Pop(tile)) * shape_.cols;
    first_row_ = static_cast<uint32_t>(shape_.bands.Pop(tile)) * kRows;
    const int64_t image = tile;
    example_ = pass_.rows.examples > 1 ? shape_.images_per_example.Quotient(image) : 0;
    rows_ = Min<uint32_t>(kRows, static_cast<uint32_t>(pass_.rows.targets) - first_row_);
    packs_ = static_cast<int>(Min<int64_t>(shape_.group, pass_.channels / kLanes - first_pack));
    source_ = image * pass_.rows.sources * shape_.source_row + first_pack * kLanes;

    const int cols =
        Min<uint32_t>(shape_.cols, static_cast<uint32_t>(pass_.cols.targets) - first_col);
    const int64_t entry = example_ * pass_.cols.targets + first_col;
    reach_ = {pass_.cols.reaches[entry].begin, pass_.cols.reaches[entry + cols - 1].end};
    const int col = member_ * shape_.group_inverse >> TileShape::kInverseShift;
    pack_ = member_ - col * shape_.group;
    col_ = first_col + col;
    has_target_ = col < cols && pack_ < packs_;
    if (has_target_) col_taps_ = pass_.cols.taps[entry + col];
    target_ = (image * pass_.rows.targets + first_row_) * shape_.target_row +
              col_ * pass_.channels + (first_pack + pack_) * kLanes;
  }

  // Whether the tile takes several chunks, or has a sum that needs compensating.
  __device__ bool IsLong() const {
    if (reach_.end - reach_.begin > shape_.chunk_cols) return true;
    return Op::kSums && (col_taps_.count > kLongestPlainSum ||
                         (member_ < rows_ && RowTaps(member_).count > kLongestPlainSum));
  }

  // All threads of the block call this together. A short tile is a case of its own because it
  // holds no results in registers while it loads.
  template <bool kIsLong>
  __device__ void Run() const {
    using Reducer = typename Op::template Reducer<kIsLong>;
    Reducer reducers[kRows][kLanes];
    Cursor cursor = CursorOf(pass_.cols, col_, col_taps_);
    uint32_t begin = reach_.begin;
    do {
      const uint32_t end = Min<uint32_t>(begin + shape_.chunk_cols, reach_.end);
      ReduceColumns<Reducer, kIsLong ? TUNE_LONG : kSpread>(begin, end);
      __syncthreads();
      for (; cursor.remaining > 0 && (!kIsLong || cursor.position < end); cursor.Advance()) {
        const auto tap = cursor.Current();
        const Partials* column = partials_ + (cursor.position - begin) * shape_.group + pack_;
        // Rows beyond the last are never stored, and cost less than a branch.
#pragma unroll
        for (int row = 0; row < kRows; ++row) {
          const Partials partials = column[row * kSlots];
          for (int i = 0; i < kLanes; ++i) reducers[row][i].AddColumn(op_, partials[i], tap);
        }
      }
      begin = end;
    } while (kIsLong && __syncthreads_or(begin < static_cast<uint32_t>(reach_.end)));

    if (!has_target_) return;
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      if (row >= rows_) break;
      Pack<decltype(reducers[0][0].Result()), kLanes> results;
      for (int i = 0; i < kLanes; ++i) results[i] = reducers[row][i].Result();
      op_.Store(target_ + row * shape_.target_row, results);
    }
  }

 private:
  static constexpr bool kIsWeighted = !std::is_void_v<typename Op::Weight>;
  using Weight = std::conditional_t<kIsWeighted, typename Op::Weight, int>;
  // The columns and the taps that a thread loads at once, to keep the memory system busy.
  static constexpr int kSpread = kLanes == 1             ? TUNE_SPREAD1
                                 : sizeof(Partials) > 16 ? 1
                                                         : TUNE_SPREAD4;
  static constexpr int kBatch = 4;

  // Walks the taps of one target.
  struct Cursor {
    __device__ Tap<Weight> Current() const {
      if constexpr (kIsWeighted) return {position, target, *weight};
      return {position, target, 0};
    }
    __device__ void Advance() {
      --remaining;
      position += step;
      if constexpr (kIsWeighted) weight += weight_step;
    }

    uint32_t position, target;
    int32_t remaining, step, weight_step;
    const Weight* weight;
  };

  __device__ Taps RowTaps(int row) const {
    return pass_.rows.taps[example_ * pass_.rows.targets + first_row_ + row];
  }

  __device__ Cursor CursorOf(const AxisTable& table, uint32_t target, Taps taps) const {
    const auto first = static_cast<uint32_t>(taps.first);
    const auto* weight = static_cast<const Weight*>(table.weights);
    if constexpr (kIsWeighted) {
      weight +=
          example_ * table.weights_per_example + (table.weights_follow_sources ? first : target);
    }
    return {first, target, taps.count, taps.step, taps.weight_step, weight};
  }

  // Fills shared memory with the source columns from `begin` to `end`, reduced for each row.
  template <typename Reducer, int kSpread>
  __device__ void ReduceColumns(uint32_t begin, uint32_t end) const {
    const int slots = static_cast<int>(end - begin) * shape_.group;
    const int width = 1 << shape_.row_shift;
    for (int row = member_ >> shape_.row_shift; row < rows_; row += shape_.rows_at_once) {
      const Taps taps = RowTaps(row);
      for (int first = member_ & (width - 1); first < slots; first += width * kSpread) {
        // A slot beyond the end repeats the last one, which spares the loop a branch.
        uint32_t offsets[kSpread];
        for (int i = 0; i < kSpread; ++i) {
          const int slot = Min(first + i * width, slots - 1);
          const int col = slot >> shape_.slot_shift;
          const int pack = slot - (col << shape_.slot_shift);
          offsets[i] = col * static_cast<uint32_t>(pass_.channels) +
                       (shape_.IsWholePixel() ? pack : Min(pack, packs_ - 1)) * kLanes;
        }
        Reducer reducers[kSpread][kLanes];
        Cursor cursor = CursorOf(pass_.rows, first_row_ + row, taps);
        const int64_t corner = source_ + begin * pass_.channels;
        while (cursor.remaining >= kBatch) AddRows<kBatch>(cursor, corner, offsets, reducers);
        if (cursor.remaining == 3) {
          AddRows<3>(cursor, corner, offsets, reducers);
        } else if (cursor.remaining == 2) {
          AddRows<2>(cursor, corner, offsets, reducers);
        } else if (cursor.remaining == 1) {
          AddRows<1>(cursor, corner, offsets, reducers);
        }
        for (int i = 0; i < kSpread; ++i) {
          Partials partials;
          for (int lane = 0; lane < kLanes; ++lane) partials[lane] = reducers[i][lane].Column();
          if (first + i * width < slots) partials_[row * kSlots + first + i * width] = partials;
        }
      }
    }
  }

  template <int kCount, typename Reducer, int kSpread>
  __device__ void AddRows(Cursor& cursor, int64_t corner, const uint32_t (&offsets)[kSpread],
                          Reducer (&reducers)[kSpread][kLanes]) const {
    Tap<Weight> taps[kCount];
    decltype(op_.Load(0, 0)) loaded[kCount][kSpread];
    for (int tap = 0; tap < kCount; ++tap, cursor.Advance()) {
      taps[tap] = cursor.Current();
      const int64_t row = corner + cursor.position * shape_.source_row;
      for (int i = 0; i < kSpread; ++i) loaded[tap][i] = op_.Load(row, offsets[i]);
    }
    for (int tap = 0; tap < kCount; ++tap) {
      for (int i = 0; i < kSpread; ++i) {
        for (int lane = 0; lane < kLanes; ++lane) {
          reducers[i][lane].AddRow(op_, loaded[tap][i][lane], taps[tap]);
        }
      }
    }
  }

  const Op& op_;
  const Pass& pass_;
  const TileShape& shape_;
  Partials* partials_;
  int member_;
  // The defaults are those of a team beyond the last tile, which only keeps the barriers.
  int64_t example_ = 0, source_ = 0, target_ = 0;
  uint32_t first_row_ = 0, col_ = 0;
  int rows_ = 0, packs_ = 0, pack_ = 0;
  bool has_target_ = false;
  Reach reach_ = {};
  Taps col_taps_ = {};
};

// Not inlined, so that its many registers spill nothing in a short tile.
template <typename Op>
__device__ __noinline__ void RunLongTile(const SeparableJob<Op>& job, int64_t block,
                                         typename SeparableTile<Op>::Partials* shared) {
  SeparableTile<Op>(job, block, shared).template Run<true>();
}

template <typename Op>
static __global__ void __launch_bounds__(kThreads, TUNE_BLOCKS)
    Separable(const __grid_constant__ SeparableJob<Op> job) {
  using Tile = SeparableTile<Op>;
  __shared__ typename Tile::Partials shared[Tile::kRows * Tile::kSlots];
  for (int64_t block = blockIdx.x; block < job.shape.blocks; block += gridDim.x) {
    Tile tile(job, block, shared);
    // This barrier also keeps a tile from overwriting what the one before still reads.
    if (__syncthreads_or(tile.IsLong())) {
      RunLongTile(job, block, shared);
    } else {
      tile.template Run<false>();
    }
  }
}

template <typename Op>
Status LaunchSeparable(const Op& op, const Pass& pass, const Device& device) {
  using Tile = SeparableTile<Op>;
  const TileShape shape = TileShape::For(pass, Op::kLanes, Tile::kRows, Tile::kSlots);
  return Launch(Separable<Op>, shape.blocks, device, SeparableJob<Op>{op, pass, shape});
}

}  // namespace tf_dynpool::cuda
