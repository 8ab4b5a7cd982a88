// The taps of a block of a warp's output pixels.
#pragma once

#include "cc/core/cpu/simd/interleave.h"
#include "cc/core/cpu/simd/lookahead.h"
#include "cc/core/cpu/warp/tap_writer.h"

namespace tf_dynpool::DYNPOOL_ISA {

template <typename Stencil, typename Body>
[[gnu::noinline, gnu::flatten]] void WithStencil(const WarpRule& rule, Body body) {
  body(rule.As<Stencil>());
}

// Calls `body(rule)`, in a version of its own for bilinear images. With kIsHot, other usual rules
// have theirs too. Float64 has none.
template <typename Real, bool kIsHot = false, typename Body>
DYNPOOL_INLINE void WithRule(const WarpRule& rule, Body body) {
  if constexpr (std::is_same_v<Real, float>) {
    if (rule.IsPlain()) return WithStencil<PlainStencil<>>(rule, body);
    if constexpr (kIsHot) {
      if (rule.IsPlain(Method::kBilinear, 3))
        return WithStencil<PlainStencil<Method::kBilinear, 3>>(rule, body);
      if (rule.IsPlain(Method::kNearest))
        return WithStencil<PlainStencil<Method::kNearest>>(rule, body);
      if (rule.IsPlain(Method::kBicubic))
        return WithStencil<PlainStencil<Method::kBicubic>>(rule, body);
    }
  }
  WithStencil<AnyStencil>(rule, body);
}

// Each of its rows has an entry for each pixel, and is padded to whole vectors with valid taps.
template <typename Real>
class TapTable {
 public:
  static constexpr int N = kLanes<Real>;
  using Vector = Vec<Real, N>;

  TapTable(const WarpPlan& plan, Workspace workspace, bool has_slopes = false)
      : plan_(plan),
        has_slopes_(has_slopes),
        coordinates_(workspace.At<Real>(plan.coordinates)),
        offsets_(workspace.At<int32_t>(plan.offsets)),
        weights_(workspace.At<Real>(plan.weights)) {}

  [[gnu::noinline]] void Tabulate(int64_t example, int64_t block) {
    first_ = block * plan_.block;
    count_ = std::min(plan_.block, plan_.Pixels() - first_);
    pitch_ = RoundUp(count_, N);
    plan_.rule.is_grid ? TabulateGrid(example) : TabulateMatrix(example);
  }

  // Calls `body(table, example, block)` for each block of a tile, whose rows count blocks.
  template <typename Body>
  void ForEachBlock(const Tile& tile, Body body) {
    for (int64_t example = tile.images.begin; example < tile.images.end; ++example) {
      for (int64_t block = tile.rows.begin; block < tile.rows.end; ++block) {
        Tabulate(example, block);
        body(*this, example, block);
      }
    }
  }

  int64_t count() const { return count_; }
  // The distance from one row to the next.
  int64_t pitch() const { return pitch_; }

  // A row for each tap: where it lies in a plane, or a negative number if it lies outside.
  const int32_t* offsets() const { return offsets_; }
  // For a plan that HasCells(), where a cell lies that holds all of a pixel's taps.
  const int32_t* cells() const { return offsets_ + plan_.rule.Taps() * pitch_; }
  // At the first pixel of each vector: whether all its taps lie inside, each in its usual place.
  const int32_t* are_inside() const { return cells() + pitch_; }
  // A row for each tap along x, then along y and z.
  const Real* weights() const { return weights_; }
  // The same for their slopes, and then a row that is 1 where the position is placed.
  const Real* slopes() const { return weights_ + plan_.rule.rank * plan_.rule.AxisTaps() * pitch_; }

  // Calls `body(pixel, offset, length)` for each run of the block's pixels that lie side by side in
  // `buffer`. It starts at that `pixel` of the block, and at that `offset` in a plane.
  template <typename Body>
  DYNPOOL_INLINE void ForEachRun(const WarpBuffer& buffer, Body body) const {
    const int64_t *const steps = buffer.steps, *const size = plan_.size;
    if (steps[1] == size[0] * steps[0] && (size[2] == 1 || steps[2] == size[1] * steps[1])) {
      return body(0, first_ * steps[0], count_);
    }
    for (int64_t pixel = 0, x = first_ % size[0], row = first_ / size[0]; pixel < count_; x = 0) {
      const int64_t length = std::min(count_ - pixel, size[0] - x);
      body(pixel, x * steps[0] + row % size[1] * steps[1] + row / size[1] * steps[2], length);
      pixel += length;
      ++row;
    }
  }

  // The block's own place in a plane of `buffer`, if that is one run of whole vectors of Reals.
  // Or else `scratch`.
  Real* InPlace(const WarpBuffer& buffer, int64_t example, int64_t plane, Real* scratch) const {
    ForEachRun(buffer, [&](int64_t, int64_t offset, int64_t length) {
      if (length == pitch_ && buffer.dtype == plan_.positions.dtype) {
        scratch = buffer.At<Real>(example, plane) + offset;
      }
    });
    return scratch;
  }

  // A row for each tap: its address in a plane of Reals, or `fill`.
  void Locate(const Real* plane, const Real* fill, const Real** addresses) const {
    constexpr int M = kLanes<int64_t>;
    const auto outside = Splat<int64_t, M>(reinterpret_cast<int64_t>(fill));
    const int32_t* const offsets = offsets_;
    for (int64_t i = 0, end = plan_.rule.Taps() * pitch_; i < end; i += M) {
      const auto offset = LoadAs<int64_t, M>(offsets + i);
      const auto inside = reinterpret_cast<int64_t>(plane) + offset * int64_t{sizeof(Real)};
      StoreUnaligned(addresses + i, offset < 0 ? outside : inside);
    }
  }

 private:
  static constexpr int kRowsAhead = 6;

  void TabulateGrid(int64_t example) {
    const WarpBuffer& grid = plan_.positions;
    const int rank = plan_.rule.rank;
    const Real* given = coordinates_;
    const int64_t pitch = pitch_, step = grid.steps[0];
    // Pairs stay as they are, and triples become a row for each axis.
    const int64_t to_pixel = rank == 2 ? 2 : 1, to_axis = rank == 2 ? 1 : pitch;
    ForEachRun(grid, [&](int64_t pixel, int64_t offset, int64_t length) {
      const Real* const run = grid.At<Real>(example) + offset;
      if (length == pitch && step == 2) {
        given = run;
        return;
      }
      for (int axis = 0; axis < rank; ++axis) {
        Real* const target = coordinates_ + pixel * to_pixel + axis * to_axis;
        for (int64_t i = 0; i < length; ++i) target[i * to_pixel] = run[i * step + axis];
      }
    });
    Fill(example, 0, 1,
         [=](const auto& rule, const Lanes<Real>* extents, int64_t pixel) DYNPOOL_INLINE_LAMBDA {
           Lanes<Real> axes[kMaxSpatialRank] = {0, 0, 0};
           if (rule.rank == 2) {
             const auto pair = LoadInterleaved<2>(given + pixel * 2);
             PrefetchAhead<2 * N>(given + pixel * 2);
             axes[0].vector = pair[0];
             axes[1].vector = pair[1];
           } else {
             rule.ForEachAxis([&](int axis) {
               axes[axis].vector = LoadUnaligned<Vector>(given + axis * pitch + pixel);
             });
           }
           return PositionInGrid<Real>(rule, axes, extents);
         });
  }

  void TabulateMatrix(int64_t example) {
    const WarpBuffer& matrices = plan_.positions;
    const Real* const entries = matrices.At<Real>(example);
    const auto entry = [&](int i) { return entries[i / 3 * matrices.steps[0] + i % 3]; };
    if (!matrix_ || example != example_)
      matrix_.emplace([&](int i) { return Lanes<Real>(entry(i)); });
    example_ = example;
    const bool is_affine = entry(6) == 0 && entry(7) == 0 && entry(8) == 1;

    constexpr Real kCounting[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const int64_t pixels = plan_.size[0];
    const Real width = pixels, along = N % pixels, down = N / pixels;
    Lanes<Real> x = Lanes<Real>(LoadUnaligned<Vector>(kCounting)) + Real(first_ % pixels);
    Lanes<Real> y = Floor(x / width);
    x = x - y * width;
    y = y + Real(first_ / pixels);
    Fill(example, entry(1), entry(4),
         [=, &matrix = *matrix_](const auto&, const Lanes<Real>*,
                                 int64_t) mutable DYNPOOL_INLINE_LAMBDA {
           const WarpPosition<Lanes<Real>> position = matrix.At(x, y, is_affine);
           const auto wraps = x >= width - along;
           x = x + Select(wraps, Lanes<Real>(along - width), along);
           y = y + Select(wraps, Lanes<Real>(down + 1), down);
           return position;
         });
  }

  // `first_place` gives the positions of one vector after another. From one row of the output to
  // the next, they are expected to move `along` x and `down` y.
  template <typename Place>
  void Fill(int64_t example, Real along, Real down, Place first_place) const {
    // A slanted row reads lines that the CPU cannot foresee. So every fourth pixel asks for what it
    // will need some rows later, and rows take turns in which pixels those are.
    const WarpBuffer& images = plan_.images;
    const auto ahead = [&](Real step, int axis) {
      return Abs(step) < 1024 ? static_cast<int64_t>(kRowsAhead * step) * images.steps[axis] : 0;
    };
    const int64_t size = SizeOf(images.dtype), turn = first_ / plan_.size[0] % 4;
    const int64_t distance = (ahead(along, 0) + ahead(down, 1)) * size;
    const char* const image = images.At<char>(example * size);
    WithRule<Real, true>(plan_.rule, [=, offsets = offsets_ + turn % N](const auto rule) {
      // Copies, since stores could alias the originals.
      Place place = first_place;
      const TapWriter<Real, std::decay_t<decltype(rule)>> writer(
          plan_, rule, {offsets_, weights_, pitch_, has_slopes_});
      for (int64_t pixel = 0, end = pitch_; pixel < end; pixel += N) {
        writer.Write(place(rule, writer.extents(), pixel), pixel);
        DYNPOOL_UNROLL
        for (int i = 0; i < N; i += 4) Prefetch(image, distance + offsets[pixel + i] * size);
      }
    });
  }

  const WarpPlan& plan_;
  bool has_slopes_;
  Real* coordinates_;
  int32_t* offsets_;
  Real* weights_;
  int64_t first_ = 0, count_ = 0, pitch_ = 0;
  // The matrix of that example.
  int64_t example_ = 0;
  std::optional<WarpMatrix<Real, Lanes<Real>>> matrix_;
};

// TapTable::ForEachBlock(), in the type of the plan's positions.
template <typename Body>
DYNPOOL_INLINE void ForEachBlock(const WarpPlan& plan, const Tile& tile, Workspace workspace,
                                 bool has_slopes, Body body) {
  WithReal(plan.positions.dtype, [&](auto zero) {
    TapTable<decltype(zero)>(plan, workspace, has_slopes).ForEachBlock(tile, body);
  });
}

}  // namespace tf_dynpool::DYNPOOL_ISA
