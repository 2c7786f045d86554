// The kernels, as the drivers see them. cpu/kernels/ is compiled once for each target.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "axfold/dtype.h"
#include "cpu/lookahead.h"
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
  bool fresh;  // the states hold nothing yet
};

struct ReducerKernels {
  void (*fold)(const Panel& panel, const States& states, Lookahead& ahead);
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
  int fields;
  int64_t field_bytes[kMostStateFields];
  int results;
  DType result_dtype;
  bool order_free;
  bool indexed;
  bool may_refuse;  // a slice may be void
  reducers::Scaling scaling[2];
};

// The rows of a matrix that lie wherever a table of byte offsets says.
struct RowTable {
  const int64_t* offsets;
  int64_t count;
};

// For elements of one size. Of two axes, `along` is dense in the destination and `across` in the
// source. A tile is 16 bytes on each side.
struct MoveKernels {
  // If `across` is shorter than a tile, it reads a tile's width all the same. If `along` is, it
  // writes a tile's width, from the first row to the last.
  void (*transpose)(const std::byte* from, std::byte* to, Axis along, Axis across,
                    Lookaheads& ahead);
  void (*transpose_rows)(const std::byte* from, std::byte* to, RowTable from_rows, RowTable to_rows,
                         Lookaheads& ahead);
  // The same past the cache. `from_rows` fills whole lines of each output row, and `to` starts one.
  void (*stream_rows)(const std::byte* from, std::byte* to, RowTable from_rows, Axis across,
                      Lookaheads& ahead);
  // 2 to 4 dense channels, in the source or in the destination; the other axis fills a vector.
  void (*deinterleave)(const std::byte* from, std::byte* to, Axis along, Axis across,
                       Lookaheads& ahead);
  void (*interleave)(const std::byte* from, std::byte* to, Axis along, Axis across,
                     Lookaheads& ahead);
  void (*fill)(const std::byte* from, std::byte* to, Axis rows, int64_t width);
  void (*swap_bytes)(std::byte* data, int64_t count);
};

// One input of a derivative, over lines of elements.
struct Operand {
  const std::byte* data;
  int64_t line_stride;
  bool varies;  // along a line: densely, or else not at all
};

inline constexpr int kOperands = reducers::kDerivativeOperands;

struct Sheet {
  Operand operands[kOperands];
  std::byte* out;
  int64_t out_line_stride;
  int64_t lines;
  int64_t width;  // at least a vector
  bool streams;
};

using DerivativeKernel = void (*)(const Sheet& sheet, const reducers::DerivativeOptions& options);
using ConvertKernel = void (*)(const std::byte* from, std::byte* to, int64_t count);

struct Kernels {
  int64_t vector_bytes;

  // By a name in a family's list. These give false or null if it has none for the dtype.
  bool (*reducer)(std::string_view name, DType dtype, ReducerKernels& found);
  DerivativeKernel (*derivative)(std::string_view name, DType dtype);

  // Null for a pair that must go through another dtype.
  ConvertKernel (*converter)(DType from, DType to);
  void (*scale)(double* values, int64_t count, double factor);

  const MoveKernels* (*moves)(int64_t element_bytes);  // null unless 1, 2, 4 or 8
  void (*copy_elements)(const std::byte* from, std::byte* to, Axis outer, Axis inner, int64_t bytes,
                        Lookaheads& ahead);
  // The same past the cache. flush_streams() publishes what this thread has streamed.
  void (*stream_elements)(const std::byte* from, std::byte* to, Axis outer, Axis inner,
                          int64_t bytes, Lookaheads& ahead);
  void (*flush_streams)();
};

}  // namespace axfold::cpu
