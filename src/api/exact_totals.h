// The exact totals of a slab's slices on a CPU: by the quick way of reducers/exact_total.h, and for
// those that it leaves, by the long one.
#pragma once

#include "api/selection.h"
#include "cpu/fold_kernels.h"
#include "reducers/long_total.h"
#include "tensor/buffer.h"

namespace axfold {

reducers::ExactRounding rounding_for(const Recipe& recipe, const Selection& selection);
bool skips_nan(const Recipe& recipe);

// Slices are numbered in C order. The floating-point mode must be the default.
class ExactTotals {
 public:
  // There is at least one slice. The arguments must outlive it.
  ExactTotals(const Recipe& recipe, const ConstView& x, AxisSet reduced, const Selection& selection,
              const Context& context);

  int64_t slices() const { return slices_; }
  reducers::LongTotal total(int64_t slice) const;
  // The results last as long as this does.
  ConstView rounded() const;

 private:
  double field(int index, int64_t slice) const;
  reducers::LongTotal long_total(int64_t slice, const Context& context) const;

  const Recipe& recipe_;
  const ConstView& x_;
  AxisSet reduced_;
  const Selection& selection_;
  const Context& context_;
  int64_t slices_;
  int64_t pitch_;
  Buffer memory_;  // the states' fields, and then the results
};

}  // namespace axfold
