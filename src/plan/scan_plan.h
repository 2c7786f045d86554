// How a CPU shares out a cumulative sum. None of it changes a bit; see reducers/running_total.h.
//
// The slices are cut into *bands*, and a band is scanned a *block* of one or more legs at a time.
// Dense rows have a kernel of their own. The kernel for columns takes all else: where a band is too
// narrow to fill its vectors, a block's legs are staged side by side, as if they were more columns.
#pragma once

#include "plan/partition.h"
#include "plan/reach.h"
#include "plan/shared_axes.h"

namespace axfold {

enum ScanArray : uint8_t { kScanCarries, kScanOut, kScanX, kScanArrays };
using ScanAxes = PerAxis<SharedAxis<kScanArrays>>;

struct ScanTraits {
  int64_t element_bytes;  // as the kernels have them
  int64_t vector_cells;
  bool has_rows;  // there is a kernel for them
  bool converts;  // the input or the output must be staged, whatever its layout
};

struct ScanPlan {
  ScanAxes kept;
  Axis along;  // from: the input; to: the output
  Partition bands;
  int64_t block_legs = 1;
  bool in_rows = false;
  bool staged = false;
  Reach reach = Reach::kAtHand;
  int workers = 1;
  // If the bands are too few to share, the workers go through each together, this many blocks at a
  // time: first for their totals, and then, with their carries, for the outputs. Else 0.
  int64_t round_blocks = 0;

  int64_t block_steps() const;
  int64_t blocks() const { return ceil_div(along.extent, block_steps()); }
};

// No extent is 0.
ScanPlan plan_scan(const ScanAxes& kept, const Axis& along, const ScanTraits& traits, int threads);

}  // namespace axfold
