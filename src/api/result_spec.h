// What a call will give, found from shapes and dtypes alone. Every check that needs no array is
// here.
#pragma once

#include <span>

#include "api/recipe.h"
#include "plan/slices.h"
#include "reducers/table.h"

namespace axfold {

struct ReductionSpec {
  AxisSet reduced;
  Recipe recipe;
};

void check_slices_have_elements(const Row& row, const Dims& shape, AxisSet reduced);

// Of `x`, these read only the shape and the dtype.
ReductionSpec reduction_spec(Reduction reduction, const ConstView& x, const Axes& axes,
                             const ReduceOptions& options);

// The dtype of the scales; there is one for each place along the last axis of `x`.
DType equalization_spec(const ConstView& x, std::span<const ConstView> weights, double alpha);

}  // namespace axfold
