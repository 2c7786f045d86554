// A reducer's kernels, as the drivers see them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "axfold/dtype.h"
#include "cpu/lookahead.h"
#include "cpu/record_kernels.h"
#include "plan/axis.h"
#include "reducers/parameters.h"

namespace axfold::cpu {

inline constexpr int kMostStateFields = 8;
inline constexpr int64_t kMostVectorCells = 64;

// The states of a run of cells. Each field is an array of its own, `pitch` bytes after the last.
struct States {
  std::byte* data;
  int64_t pitch;
  int64_t cell;  // where the run starts
};

// lines x width cells, of which the last axis is dense and at least a vector. Each takes all steps.
struct Panel {
  const std::byte* in;
  Axis lines;  // to: cells
  Axis steps;  // to: index, never negative
  int64_t width;
  int64_t skew;  // a line's second vector starts this many cells early, to be aligned
  int64_t first_index;
  bool fresh;                            // the states hold nothing yet
  int64_t pass = reducers::kStintSteps;  // for stints: a cell's steps before the next has its turn
  bool fetches_rows = false;             // each step is a long row, to be fetched ahead by itself
  int64_t row_stride = 0;                // for fold_turned(): from one cell to the next
  int64_t to_weight = 0;                 // from an element to its weight, in bytes
};

// A dense stretch of each of several slices. One of under `row_cells` is not the slice's first.
struct Rows {
  const std::byte* in;
  int64_t count;
  int64_t stride;
  int64_t length;
  int64_t first_index;
  int64_t to_weight = 0;
};

using Results = std::array<std::byte*, 2>;

// From the input to the results, for whole slices with one result each. Returns as finish() does.
using WholeKernel = bool (*)(const Panel& panel, const reducers::Counts& counts, std::byte* results,
                             Lookahead& ahead);

struct ReducerKernels {
  void (*fold)(const Panel& panel, const States& states, Lookahead& ahead);
  // The same in narrow lanes, for a panel at least `stint_cells` wide. It may be null.
  void (*fold_stints)(const Panel& panel, const States& states, Lookahead& ahead);
  // fold() and then finish(). It may be null.
  WholeKernel fold_whole;
  // The same where the steps are dense, 2 to 4 of them, and the cells follow each other. It may be
  // null.
  WholeKernel fold_channels;
  // The same for one line of more than 4 dense steps. It may be null.
  WholeKernel fold_turned;
  // Leaves `row_strands` cells for each row. Returns whether the last row's result is settled, in
  // which case it may have stopped early. It may be null if the order is free.
  bool (*fold_rows)(const Rows& rows, const States& states, Lookahead& ahead);
  // For float32 and the dtypes of 8 bytes. The first has both kernels, and the second scatter().
  RecordKernels in_one_lane;
  RecordKernels in_vectors;
  // Any number of cells; it may read, and write back unchanged, up to a vector beyond them.
  void (*merge)(const States& into, const States& other, int64_t cells, int64_t index_shift);
  // Halves a run of cells, and spoils up to a vector beyond what is left.
  void (*merge_pairs)(const States& states, int64_t pairs, int64_t index_shift);
  // Null unless results are rescued. Takes a factor for each cell, and rounds up to a vector.
  void (*rescale)(const States& states, int64_t cells, const double* factors);
  // At least a vector of cells. Returns whether some result is doubtful (see Scaling) or void.
  bool (*finish)(const States& states, int64_t cells, const reducers::Counts& counts,
                 std::byte* const results[2]);

  int64_t vector_cells;
  int64_t stint_cells;  // or those of a vector, if there are no stints
  int64_t row_cells;    // the elements in one step of fold_rows()
  int64_t row_strands;
  int fields;
  int64_t field_bytes[kMostStateFields];
  int results;
  DType result_dtype;
  bool order_free;
  bool
      is_laborious;  // its arithmetic fills the instruction window, so no processor fetches unaided
  bool indexed;
  bool weighed;
  bool spares_minus_zero;  // it reads no weights, and takes -0 for an element that is left out
  bool may_settle;
  bool may_refuse;  // a slice may be void
  reducers::Scaling scaling[2];
};

}  // namespace axfold::cpu
