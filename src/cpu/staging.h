// The one path for awkward data. It packs, swaps and converts a block, for any kernel to use.
#pragma once

#include <cstddef>
#include <cstdint>

#include "axfold/dtype.h"
#include "cpu/lookahead.h"
#include "plan/axis.h"

namespace axfold::cpu {

struct Encoding {
  DType dtype;
  bool swapped = false;
  friend bool operator==(const Encoding&, const Encoding&) = default;
};

Encoding encoding_of(const auto& view) {
  return {view.dtype, view.byte_swapped && size_of(view.dtype) > 1};
}

struct Conversion {
  Encoding from;
  Encoding to;
  double scale = 1;  // for a float64 destination only

  bool is_plain() const { return from == to && scale == 1; }
};

// Scratch for each element of a block that is not plain.
inline constexpr int64_t kStagingBytes = 16;

// No extent is 0. `axes` is used up.
void stage_block(const std::byte* from, std::byte* to, AxisList& axes, const Conversion& conversion,
                 std::byte* scratch, Lookaheads& ahead);

}  // namespace axfold::cpu
