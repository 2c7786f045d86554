// What a planner must know of a reducer's kernels and their input.
#pragma once

#include <cstdint>

namespace axfold {

struct FoldTraits {
  int64_t in_bytes;       // of an element as it lies in the array
  int64_t element_bytes;  // of an element as the kernel reads it
  int64_t state_bytes;    // of a cell
  int64_t register_bytes;
  int64_t vector_cells;
  int64_t stint_cells;  // or those of a vector, if there are no stints
  int64_t row_cells;    // in one step of the kernel for rows; 0 if there is none
  bool has_stints;
  bool folds_whole;             // there is a kernel from the input to the results
  bool folds_channels;          // one that sorts out channels too
  bool folds_turned;            // and one that turns rows
  bool order_free;              // any order gives the same bits, so the plan may follow the machine
  bool may_settle;              // a slice's result may be known before its end
  bool converts;                // the input must be staged, whatever its layout
  bool has_companions = false;  // and masks or weights with it
};

}  // namespace axfold
