// How a CPU folds any set of slices. Short ones have a quicker way, in short_plan.h.
//
// The general kernel is vertical: it folds *steps* into a run of *cells*, each with a state of its
// own. A kept axis is made of cells. So are the strands of a slice (see order.h), which turns a
// column 3 wide into steps of 48 cells. Where the cells do not lie side by side, a block is first
// *staged* so that they do. A slice that is one dense row has a kernel that makes its own strands.
#pragma once

#include <cstdint>
#include <string>

#include "plan/part.h"
#include "plan/reach.h"

namespace axfold {

// Shorter rows have one strand.
int64_t least_dealt_row(const FoldTraits& traits);

struct FoldPlan {
  Slices slices;
  Partition bands;   // of slices.kept: the outputs that one task holds states for
  Partition chunks;  // of body.steps
  Part body;
  Part tail;  // goes with the last chunk
  bool has_tail = false;
  bool split = false;    // each chunk is a task, and leaves a partial state for a second pass
  bool in_rows = false;  // the body is one dense axis, which the kernel for rows deals to strands
  bool stops_early = false;  // there is one output, and a chunk may settle it
  Reach reach = Reach::kAtHand;
  int workers = 1;
  int64_t block_elements = 0;  // the most in a block, should it be staged

  // What a band's totals are merged from, in order: the chunks, then the tail.
  int64_t pieces() const { return chunks.count() + (has_tail ? 1 : 0); }
};

// The slices must have at least one output.
FoldPlan plan_fold(const Slices& slices, const FoldTraits& traits, int threads);

std::string describe(const FoldPlan& plan);

}  // namespace axfold
