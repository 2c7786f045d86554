// Moves a block past the cache. The caller flushes the streams.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/lookahead.h"
#include "plan/copy_plan.h"

namespace axfold::cpu {

// For a block whose innermost axis is dense on both sides. It uses `axes` up.
void stream_runs(const std::byte* from, std::byte* to, AxisList& axes, int64_t bytes,
                 MoveAhead& ahead);

// For a block of Stores::kTiles. `from` and `to` are where the plan's axes begin.
void stream_tiles(const std::byte* from, std::byte* to, const CopyPlan& plan, const Box& box,
                  std::byte* scratch);
int64_t stream_tiles_scratch_bytes(const CopyPlan& plan);

}  // namespace axfold::cpu
