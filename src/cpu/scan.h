// Cumulative sums along one axis.
#pragma once

#include "axfold/context.h"
#include "axfold/view.h"
#include "tensor/encoding.h"

namespace axfold::cpu {

// A slice's total, for a scan of what follows it to go on from.
struct Carry {
  uint64_t fields[2];  // those of RunningTotal::State
  int64_t is_scaled;   // it has left the range, and is of the input times 2^-kRescueExponent
};

struct Scan {
  const ConstView& x;
  const View& out;  // of the same shape, with no extent of 0, and apart from x
  int axis;
  Conversion way_in;  // to float32, float64 or int64
  Conversion way_out;
  bool rounds_first;  // each element is taken to the output's dtype and back
  bool skips_nan;
  // One for each slice, in C order. Either may be null, and they are not the same.
  const Carry* before;
  Carry* after;
};

void scan(const Scan& job, const Context& context);

}  // namespace axfold::cpu
