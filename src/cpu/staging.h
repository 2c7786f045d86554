// The one path for awkward data. It packs, swaps and converts a block, for any kernel to use.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/lookahead.h"
#include "plan/axis.h"
#include "tensor/encoding.h"

namespace axfold::cpu {

// Scratch for each element of a block that is not plain.
inline constexpr int64_t kStagingBytes = 16;

// No extent is 0. `axes` is used up.
void stage_block(const std::byte* from, std::byte* to, AxisList& axes, const Conversion& conversion,
                 std::byte* scratch, MoveAhead& ahead);

}  // namespace axfold::cpu
