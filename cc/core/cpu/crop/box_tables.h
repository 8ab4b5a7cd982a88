// The taps of every box of a call.
#pragma once

#include "cc/core/call/operations.h"
#include "cc/core/cpu/tiling/images.h"

namespace tf_dynpool {

struct BoxTap {
  template <typename Real>
  Real Weight() const {
    if constexpr (std::is_same_v<Real, float>) return narrow_weight;
    return static_cast<Real>(weight);
  }

  int32_t position;
  float narrow_weight;
  double weight;
};

// Those of one output, in the order of their positions. None has a weight of zero.
struct BoxTaps {
  const BoxTap* begin() const { return first; }
  const BoxTap* end() const { return past; }
  bool empty() const { return first == past; }

  BoxTap *first, *past;
  // Of the first and the last, and the second's weight if there are two. Lerps need no more.
  int32_t low, high;
  float fraction;
};

// What a box reads of its image.
struct BoxReach {
  Range rows;
  // One that two taps read counts twice.
  double pixels;
  const BoxTap* taps;
};

struct BoxTables {
  const BoxTaps* RowsOf(int64_t box) const { return lists + box * (height + width); }
  const BoxTaps* ColsOf(int64_t box) const { return RowsOf(box) + height; }
  int64_t ImageOf(int64_t box) const { return indices->IntegerAt(box); }

  int64_t boxes, height, width;
  const Operand* indices;
  BoxTaps* lists;
  BoxReach* reaches;
};

class BoxStorage {
 public:
  explicit BoxStorage(Host& host)
      : host_(host), list_scratch_(host), tap_scratch_(host), reach_scratch_(host) {}

  // Call once. Only the heights and widths of the two matter.
  Status Tabulate(const Call& call, const Images& images, const Images& crops, BoxTables* tables);

 private:
  Host& host_;
  Scratch list_scratch_, tap_scratch_, reach_scratch_;
};

}  // namespace tf_dynpool
