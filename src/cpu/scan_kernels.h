// The kernels of a cumulative sum, as their driver sees them; see reducers/running_total.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/fold_kernels.h"

namespace axfold::cpu {

// Steps of some cells. Down columns, they are at most a leg, and the cells are dense and at least a
// vector. Along rows, the steps are dense, and may be several legs.
struct ScanPanel {
  const std::byte* in;
  std::byte* out;  // null if only the totals are wanted; it may be `in` if the cells fill vectors
  Axis cells;
  Axis steps;
  States totals;   // receives those of the legs, as [leg][cell]
  States carries;  // into each cell's first leg
  bool skips_nan;
};

struct ScanKernels {
  void (*columns)(const ScanPanel& panel);
  void (*rows)(const ScanPanel& panel, Lookahead& ahead);  // null for float64
  int64_t vector_cells;
};

}  // namespace axfold::cpu
