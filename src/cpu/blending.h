// Packs a block, with a stand-in for each element that a mask leaves out.
#pragma once

#include "cpu/staging.h"

namespace axfold::cpu {

struct Blending {
  const std::byte* flags;
  const AxisList& flag_axes;  // as the block's; from: bytes of the mask
  Encoding flag_encoding;
  // These five are those of Blend.
  bool keeps_zeros;
  uint64_t stand_in;
  int64_t to_mark = 0;
  uint64_t one = 0;
  bool reserves_stand_in = false;
};

// Scratch for each element, beyond that for staging. Both `to` and it have a vector to spare.
inline constexpr int64_t kFlagBytes = 1;

// `to` receives the axes in C order, whatever their own `to` says. It may be `from`.
void blend_block(const std::byte* from, std::byte* to, const AxisList& axes,
                 const Conversion& conversion, const Blending& mask, std::byte* flag_scratch,
                 std::byte* scratch, MoveAhead& ahead);

}  // namespace axfold::cpu
