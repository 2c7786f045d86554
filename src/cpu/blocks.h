// Feeds a region of the input to the fold kernel, a cache-sized block at a time.
#pragma once

#include "cpu/fold_kernels.h"
#include "cpu/sieve.h"
#include "plan/fold_plan.h"

namespace axfold::cpu {

// One band of one chunk, or of the tail. The arrays follow part.axes.
struct Region {
  Region(const Part& part, const std::byte* in, int64_t first_index)
      : part(part), in(in), first_index(first_index) {}

  const Part& part;
  const std::byte* in;
  int64_t first_index;
  int64_t cells = 1;
  int64_t extents[kMaxRank];
  int64_t cell_strides[kMaxRank];  // not for steps
  // These two only for a sieve.
  int64_t first_place = 0;
  int64_t place_strides[kMaxRank];
};

// Starts the states, and folds all of the region into them.
void fold_blocks(const ReducerKernels& reducer, const Region& region, const States& states,
                 const Stage& stage, const Outlook& outlook);

}  // namespace axfold::cpu
