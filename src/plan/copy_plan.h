// How a CPU copies between two layouts: in blocks that are compact in both.
#pragma once

#include <cstdint>
#include <string>

#include "plan/partition.h"

namespace axfold {

// Sorts axes from the largest destination stride to the smallest, makes those positive, and merges.
void simplify_by_destination(AxisList& axes, Offsets& origin);

struct CopyTraits {
  int64_t from_bytes;  // of an element
  int64_t to_bytes;
  bool converts;
};

// How the destination is written. All but the first go past the cache, for one too large to fit.
enum class Stores : uint8_t {
  kCached,
  kRuns,      // long runs of the source, as they are
  kTiles,     // transposed, where the rows of the destination lie alike within their cache lines
  kBuffered,  // from scratch, in which each block is first put in order
};

struct CopyPlan {
  AxisList axes;
  Offsets origin;
  Partition blocks;
  int workers = 1;
  Stores stores = Stores::kCached;
  bool fetches_source = false;  // of the next block; see Lookahead
  bool fetches_destination = false;
};

// No extent may be 0.
CopyPlan plan_copy(const AxisList& axes, const CopyTraits& traits, int threads);

std::string describe(const CopyPlan& plan);

}  // namespace axfold
