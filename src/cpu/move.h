// Moves a block that fits the cache from one layout to another, on one thread.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/lookahead.h"
#include "plan/axis.h"

namespace axfold::cpu {

// Elements are `bytes` long, and no extent is 0. `axes` is used up.
void move_block(const std::byte* from, std::byte* to, AxisList& axes, int64_t bytes,
                Lookaheads& ahead);

// Blocks of one shape, `stride` bytes apart, that go to the same place one after another.
struct Series {
  int64_t count;
  int64_t stride;
  void (*use)(const void* closure, int64_t index);  // called as each arrives
  const void* closure;
};

// Chooses the kernel once for all of them.
void move_series(const std::byte* from, std::byte* to, AxisList& axes, int64_t bytes,
                 const Series& series, Lookaheads& ahead);

}  // namespace axfold::cpu
