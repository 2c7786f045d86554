// How a CPU copies between two layouts: in blocks that are compact in both.
#pragma once

#include <cstdint>
#include <string>

#include "plan/tiling.h"

namespace axfold {

// Sorts axes from the largest destination stride to the smallest, makes those positive, and merges.
void simplify_by_destination(AxisList& axes, Offsets& origin);

struct CopyTraits {
  int64_t from_bytes;  // of an element
  int64_t to_bytes;
  bool converts;
};

struct CopyPlan {
  AxisList axes;
  Offsets origin;
  Tiling blocks;
  int workers = 1;
  bool streams = false;   // the destination is too large to be worth a place in the cache
  bool buffered = false;  // each block is put in order in scratch, and then streamed
};

// No extent may be 0.
CopyPlan plan_copy(const AxisList& axes, const CopyTraits& traits, int threads);

std::string describe(const CopyPlan& plan);

}  // namespace axfold
