// Softmax and its kin, for slices that fit the cache: each is read from memory once.
#pragma once

#include "axfold/context.h"
#include "axfold/view.h"
#include "cpu/softmax_kernels.h"
#include "plan/slices.h"

namespace axfold::cpu {

// The arrays have one shape, with no extent of 0, and none overlaps `out`.
struct Softmax {
  SoftmaxForm form;
  const ConstView& x;
  const ConstView* dy;     // null unless the form is a gradient
  const ConstView* where;  // it may be null
  const View& out;
  AxisSet reduced;
};

// Returns false, having done nothing, if the slices are too long.
bool softmax_in_cache(const Softmax& job, const Context& context);

}  // namespace axfold::cpu
