// A derivative's kernel, as its driver sees it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "axfold/dtype.h"
#include "reducers/parameters.h"

namespace axfold::cpu {

// One input of a derivative, over lines of elements. One that is not given reads a vector of zeros.
struct Operand {
  const std::byte* data;
  int64_t line_stride;
  bool varies;  // along a line: densely, or else not at all
};

inline constexpr int kOperands = reducers::kDerivativeOperands;

// Rows shorter than this many vectors are joined into one line.
inline constexpr int64_t kMostShortRowVectors = 2;

struct Sheet {
  Operand operands[kOperands];
  std::byte* out;
  int64_t out_line_stride;
  int64_t lines;
  int64_t width;  // at least a vector
  DType dtype;    // of x and out: the kernel's own, or for float32 a 16-bit float
  // How many places in turn share a value of each operand but x, or 0 if a whole line does. Above
  // 1, a vector of values past the last is read too.
  int64_t slice_places;
  bool streams;
  int64_t next_x_bytes;  // unless it is 0, what lies this far from x is fetched into L2
};

// Returns how many elements the derivative marks; see reducers/derivative.h.
using DerivativeKernel = int64_t (*)(const Sheet& sheet,
                                     const reducers::DerivativeOptions& options);

}  // namespace axfold::cpu
