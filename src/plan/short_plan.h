// How a CPU folds slices so short that each has one strand and one chunk.
//
// Such slices go from the input to their results a *strip* at a time, and no state outlives its
// strip. Short columns are read in place. Short rows are first turned, so that their steps lie
// down columns too. The plan is a few integers, so it also serves calls that are over in no time.
#pragma once

#include <optional>
#include <string>

#include "plan/fold_plan.h"

namespace axfold {

// How a strip reaches the kernel.
enum class Feed : uint8_t {
  kInPlace,
  kOverrun,        // in place, a narrow line to a vector, whose other lanes read on and are dropped
  kFusedChannels,  // packed rows of 2 to 4, which the kernel sorts out itself
  kDeinterleaved,  // the same, for one that cannot
  kFusedRows,      // longer rows, which the kernel turns itself
  kTransposed,     // the same in tiles, for one that cannot
  kStaged,         // by the path that takes anything
};

struct ShortPlan {
  AxisList kept;  // at least one; to: cells, which lie as the results do
  Axis steps;
  Offsets origin;  // to: bytes of the results
  int64_t first_index;
  Partition tasks;
  Feed feed;
  int64_t strip;  // outputs
  Reach reach;
  int workers;
};

// Nothing, if these slices need the general plan. The results are `result_bytes` each.
std::optional<ShortPlan> plan_short(const Slices& slices, const FoldTraits& traits,
                                    int64_t result_bytes, int threads);

std::string describe(const ShortPlan& plan);

}  // namespace axfold
