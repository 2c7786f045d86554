// Folds slices that are each one dense row, a batch at a time, so that their strands stay in L1.
#pragma once

#include "cpu/blocks.h"

namespace axfold::cpu {

// The same stretch of each row of a band.
struct RowRegion {
  const std::byte* in;
  const AxisList& kept;  // to: places, for a sieve
  int64_t length;
  int64_t first_index;
  int64_t first_place;
  int64_t place_stride;  // along a row
};

// Leaves one cell for each row, in C order, and spoils a batch of strands beyond them. Returns
// whether the last row's result is settled.
bool fold_rows(const ReducerKernels& reducer, const RowRegion& region, const States& states,
               const Stage& stage, const Outlook& outlook);

}  // namespace axfold::cpu
