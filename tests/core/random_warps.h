// The options and the positions of random warps.
#pragma once

#include "cc/core/call/operations.h"
#include "tests/core/choices.h"
#include "tests/core/host_tensor.h"

namespace tf_dynpool::testing {

inline void DrawWarpOptions(const Operation& operation, Choices& choices, Options* options) {
  const bool is_grid = operation.data.Has(Input::kGrid);
  options->method =
      choices.Chance(2) ? Method::kBilinear : static_cast<Method>(choices.Between(0, 2));
  options->fill_mode = static_cast<FillMode>(choices.Between(0, is_grid ? 2 : 3));
  options->align_corners = is_grid && choices.Chance(2);
  options->spatial_rank = 2 + (is_grid && choices.Chance(4));
  for (int axis = 0; axis < options->spatial_rank; ++axis) {
    if (choices.Chance(12)) options->orders[axis] = choices.Between(1, choices.Chance(2) ? 1 : 5);
  }
}

// Fills the whole buffer of a grid or of matrices, for images of about `side` pixels. All numbers
// are short binary fractions, so that many positions lie on a pixel, a border or a tie.
inline void DrawPositions(HostTensor& table, bool is_grid, int64_t side, Choices& choices) {
  constexpr Number kOdd[] = {NAN, INFINITY, -INFINITY, 1e30, -1e30, 3e38, -3e38, 0, 1, -1, 1e7};
  std::minstd_rand random(choices.Between(1, 65535));
  const auto up_to = [&](int most) { return static_cast<int>(random() % (2 * most + 1)) - most; };
  const int reach = std::array{32, 32, 64, 80, 400}[choices.Between(0, 4)];
  const int odd_one_in = choices.Chance(3) ? (is_grid ? 10 : 30) : 0;
  // A smooth grid lets some bands of the transpose skip some blocks.
  const bool is_smooth = choices.Chance(2), is_affine = choices.Chance(2),
             is_flat = choices.Chance(12);
  const int64_t columns = table.capacity[table.capacity.rank() - 1];
  const int64_t per_example = table.capacity.Product(1, table.capacity.rank());
  for (int64_t i = 0; i < table.Size(); ++i) {
    const int64_t column = i % columns, row = i % per_example / columns;
    Number value = up_to(reach) / 64.0L;
    if (is_grid && is_smooth) {
      value = (i % per_example * 128 / per_example - 64 + up_to(3)) / 64.0L;
    } else if (!is_grid && row == 2) {
      value = column == 2 ? 1 + !is_affine * up_to(1) : is_affine ? 0 : up_to(2) / 16.0L;
    } else if (!is_grid) {
      value = column == 2 ? value * side / 2
              : is_flat   ? 0
                          : (row == column) + value / (1 + 3 * is_smooth);
    }
    table.Set(i,
              odd_one_in && random() % odd_one_in == 0 ? kOdd[random() % std::size(kOdd)] : value);
  }
}

}  // namespace tf_dynpool::testing
