// Moves a block that fits the cache from one layout to another, on one thread.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/lookahead.h"
#include "plan/axis.h"

namespace axfold::cpu {

// Elements are `bytes` long, and no extent is 0. `axes` is used up.
void move_block(const std::byte* from, std::byte* to, AxisList& axes, int64_t bytes,
                MoveAhead& ahead);

}  // namespace axfold::cpu
