// Turns the states of a region's cells into one state for each output.
#pragma once

#include "cpu/blocks.h"

namespace axfold::cpu {

// `kept` says where each output's state must end up (to: cells). The result lies in `folded` or in
// `spare`, which is as large. The region's cells are used up.
States merge_strands(const ReducerKernels& reducer, Region& region, const AxisList& kept,
                     const States& folded, std::byte* spare);

}  // namespace axfold::cpu
