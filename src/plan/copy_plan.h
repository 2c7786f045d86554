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
  kTiles,     // transposed, as a Matrix
  kBuffered,  // from scratch, in which each block is first put in order
};

// Two sets of axes, each taken as one. The destination is dense along the first, and the source
// along the second.
struct Matrix {
  AxisList rows;
  AxisList columns;
  int64_t bytes;  // of an element
  bool wraps;     // the destination goes on along the columns, so their runs share cache lines

  // The last that wraps has nothing to wrap into.
  int64_t streamed_columns() const { return volume_of(columns) - (wraps ? 1 : 0); }
};

struct CopyPlan {
  AxisList axes;  // but for those of the matrix
  Offsets origin;
  Matrix matrix;     // for Stores::kTiles
  Partition blocks;  // of the axes; then of a matrix's columns, in cache lines, and of its rows
  int workers = 1;
  bool is_one_block = false;
  Stores stores = Stores::kCached;
  bool fetches_source = false;  // of the next block; see Lookahead
};

// No extent may be 0.
CopyPlan plan_copy(const AxisList& axes, const CopyTraits& traits, int threads);

std::string describe(const CopyPlan& plan);

}  // namespace axfold
