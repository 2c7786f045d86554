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

// Of the arrays, these read only the shape and the dtype.
ReductionSpec reduction_spec(Reduction reduction, const ConstView& x, const Axes& axes,
                             const ReduceOptions& options, const Unwrapped& unwrapped = {});

struct ScanSpec {
  std::optional<int> axis;  // none if the scan is of all elements, as it is at rank 0
  Dims shape;
  DType result;
};
ScanSpec scan_spec(std::string_view operation, const ConstView& x, std::optional<int64_t> axis,
                   std::optional<DType> dtype);

struct SoftmaxSpec {
  AxisSet reduced;
  DType result;
};
SoftmaxSpec softmax_spec(std::string_view operation, const ConstView& x, const Axes& axes,
                         std::optional<DType> dtype, const std::optional<ConstView>& where);

// The dtype of the scales; there is one for each place along the last axis of `x`.
DType equalization_spec(const ConstView& x, std::span<const ConstView> weights, double alpha);

}  // namespace axfold
