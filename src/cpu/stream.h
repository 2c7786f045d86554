// Moves a block past the cache. The caller flushes the streams.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/lookahead.h"
#include "plan/axis.h"

namespace axfold::cpu {

// For a block whose innermost axis is dense on both sides. Both functions use `axes` up.
void stream_runs(const std::byte* from, std::byte* to, AxisList& axes, int64_t bytes,
                 Lookaheads& ahead);

// For a block of Stores::kTiles, which is the first, the last, both or neither along its rows.
void stream_tiles(const std::byte* from, std::byte* to, AxisList& axes, int64_t bytes,
                  bool is_first, bool is_last, Lookaheads& ahead);

}  // namespace axfold::cpu
