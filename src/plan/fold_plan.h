// How a CPU folds a set of slices.
//
// There is one kernel, and it is vertical: it folds *steps* into a run of *cells*, each with a
// state of its own. A kept axis is made of cells. So are the strands of a slice (see order.h),
// which turns a row of 4,096 into 256 steps of 16 cells, and a column 3 wide into steps of 48.
// Where the cells do not lie side by side, as in short rows, a block is first *staged* so that they
// do.
#pragma once

#include <cstdint>
#include <string>

#include "plan/partition.h"
#include "plan/slices.h"

namespace axfold {

// What the planner must know of a kernel and its input.
struct FoldTraits {
  int64_t in_bytes;       // of an element as it lies in the array
  int64_t element_bytes;  // of an element as the kernel reads it
  int64_t state_bytes;    // of a cell
  int64_t vector_cells;
  bool order_free;  // any order gives the same bits, so the plan may follow the machine
  bool converts;    // the input must be staged, whatever its layout
};

enum class Role : uint8_t { kKept, kStrand, kStep };

struct FoldAxis : Axis {
  Role role;
  int index;      // among the plan's kept axes, or the part's strands or steps
  int64_t block;  // how much of it is folded at a time
};

// The slices' elements that fill whole steps, or the ragged rest.
struct Part {
  Offsets origin;
  AxisList strands;
  AxisList steps;
  int64_t strand_count = 1;
  PerAxis<FoldAxis> axes;   // kept, strands and steps together, as they lie in the input
  PerAxis<int> cell_order;  // the kept and strand axes among them, as they lie in the states
  bool staged = false;
  bool in_strips = false;  // blocks are small, and follow each other along the last cell axis
};

struct FoldPlan {
  Slices slices;
  Partition bands;   // of slices.kept: the outputs that one task holds states for
  Partition chunks;  // of body.steps
  Part body;
  Part tail;  // goes with the last chunk
  bool has_tail = false;
  bool split = false;  // each chunk is a task, and leaves a partial state for a second pass
  bool looks_ahead = false;
  int workers = 1;
  int64_t block_elements = 0;  // the most in a block, should it be staged

  // What a band's totals are merged from, in order: the chunks, then the tail.
  int64_t pieces() const { return chunks.count() + (has_tail ? 1 : 0); }
};

// The slices must have at least one output.
FoldPlan plan_fold(const Slices& slices, const FoldTraits& traits, int threads);

std::string describe(const FoldPlan& plan);

}  // namespace axfold
