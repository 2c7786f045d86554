// The kernels that reorder elements, as the drivers see them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/lookahead.h"
#include "plan/axis.h"

namespace axfold::cpu {

// The rows of a matrix that lie wherever a table of byte offsets says.
struct RowTable {
  const int64_t* offsets;
  int64_t count;
};

// Many small units that lie end to end in the destination, and in one pattern in the source. A
// round fills a register with several, from a few registers' worth of the source, its *windows*.
struct Permutation {
  static constexpr int kMostWindows = 4;

  int64_t word_bytes;  // 1 or 4
  Axis units;
  int64_t round_units;
  int64_t rounds;  // the units after these are moved a word at a time
  int window_count;
  int64_t windows[kMostWindows];  // where each starts, from the round's first element
  int64_t sources[16];            // the same for each word of a round
};

// The cache lines of each output row that a swath of a StreamedMatrix writes.
constexpr int swath_lines(int64_t element_bytes) { return element_bytes < 4 ? 1 : 2; }

// Some swaths of a matrix, at least a cache line wide, whose columns become the output's rows.
struct StreamedMatrix {
  const int64_t* rows;  // source offsets, from the first swath to a square past one after the last
  RowTable columns;     // destination offsets
  std::byte* carried;   // room for a cache line for each column, in whole squares
  int64_t swaths;
  int64_t start;              // bytes into an output row; it may be negative
  int64_t row_bytes;          // of an output row
  bool is_ragged;             // else `start` is at a cache line in every row
  bool gaps_are_elements;     // no cache line of the output cuts an element
  bool fetches;               // the next swath
  bool sweeps_squares_apart;  // or a swath's rows would crowd each other out of L1
  bool wraps;                 // a row's last line goes on into the next row, and so does `rows`
};

// Dense lines of at least a vector, to be copied with a stand-in wherever a mask says.
struct Blend {
  const std::byte* from;  // it may be `to`
  const std::byte* flags;
  std::byte* to;
  int64_t from_stride, flag_stride, to_stride;
  int64_t lines;
  int64_t width;
  bool flags_vary;   // there is a byte for each element; else one for each line
  bool keeps_zeros;  // an element is kept where its flag is 0; else where it is not
  uint64_t stand_in;
  // Unless this is 0, `one` is written this far from each element that is kept, and 0 from the
  // rest.
  int64_t to_mark;
  uint64_t one;
  bool reserves_stand_in;  // an element that is kept becomes 0 if it equals the stand-in
};

// For elements of one size. Of two axes, `along` is dense in the destination and `across` in the
// source. A tile is 16 bytes on each side.
struct MoveKernels {
  // If `across` is shorter than a tile, it reads a tile's width all the same. If `along` is, it
  // writes a tile's width, from the first row to the last.
  void (*transpose)(const std::byte* from, std::byte* to, Axis along, Axis across,
                    MoveAhead& ahead);
  // For many short rows, at least a register of them, that go to a buffer in L1. If they are
  // shorter than a tile, it reads a tile's width, and writes as many rows.
  void (*turn)(const std::byte* from, std::byte* to, Axis along, Axis across, MoveAhead& ahead);
  void (*transpose_rows)(const std::byte* from, std::byte* to, RowTable from_rows, RowTable to_rows,
                         MoveAhead& ahead);
  // 2 to 4 dense channels, in the source or in the destination; the other axis has 16 bytes.
  void (*deinterleave)(const std::byte* from, std::byte* to, Axis along, Axis across,
                       MoveAhead& ahead);
  void (*interleave)(const std::byte* from, std::byte* to, Axis along, Axis across,
                     MoveAhead& ahead);
  void (*fill)(const std::byte* from, std::byte* to, Axis rows, int64_t width);
  void (*swap_bytes)(std::byte* data, int64_t count);
};

}  // namespace axfold::cpu
