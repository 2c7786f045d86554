// How one task's share of a fold lies in the input, in the states, and in blocks for the cache.
#pragma once

#include <cstdint>
#include <iosfwd>

#include "plan/fold_traits.h"
#include "plan/partition.h"
#include "plan/slices.h"

namespace axfold {

enum class Role : uint8_t { kKept, kStrand, kStep };

struct FoldAxis : Axis {
  Role role;
  int index;      // among the plan's kept axes, or the part's strands or steps
  int64_t block;  // how much of it is folded at a time
};

// Bridging at most multiplies the cells by this.
inline constexpr int64_t kBridgeFactor = 2;

// The slices' elements that fill whole steps, or the ragged rest.
struct Part {
  Offsets origin;
  AxisList strands;
  AxisList steps;
  int64_t strand_count = 1;
  PerAxis<FoldAxis> axes;   // kept, strands and steps together, as they lie in the input
  PerAxis<int> cell_order;  // the kept and strand axes among them, as they lie in the states
  // The innermost axes whose small gaps are folded as if they were cells, and dropped afterwards.
  int bridged_axes = 0;
  bool staged = false;
};

// Fills in `axes`, for a band of `kept` and a chunk of the steps, or with no chunks, all of them.
void list_axes(Part& part, const AxisList& kept, const Partition& bands, const Partition* chunks);

// Fills in the rest, and returns the most elements in a block.
int64_t lay_out_cells(Part& part, const FoldTraits& traits);

void describe(std::ostream& text, const Part& part);

}  // namespace axfold
