#include "api/result_spec.h"

#include "api/checks.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold {

void check_slices_have_elements(const Row& row, const Dims& shape, AxisSet reduced) {
  if (row.needs_elements && slice_length(shape, reduced) == 0) {
    fail(row.name, ": x has shape ", shape,
         ", and a reduced axis is empty; expected at least one element to choose from");
  }
}

ReductionSpec reduction_spec(Reduction reduction, const ConstView& x, const Axes& axes,
                             const ReduceOptions& options) {
  const Row& row = row_of(reduction);
  check_layout(row.name, "x", x);
  const AxisSet reduced = resolve_axes(row.name, axes, x.shape);
  check_slices_have_elements(row, x.shape, reduced);
  if (!__builtin_isfinite(options.correction)) {
    fail(row.name, ": correction is ", options.correction, "; expected a finite number");
  }
  return {reduced, recipe_for(reduction, x.dtype, slice_length(x.shape, reduced), options)};
}

DType equalization_spec(const ConstView& x, std::span<const ConstView> weights, double alpha) {
  constexpr std::string_view kOperation = "equalization_scale";
  const auto check_matrix = [&](std::string_view name, const ConstView& view) {
    check_layout(kOperation, name, view);
    if (view.rank() == 0 || (view.shape.back() > 0 && element_count(view.shape) == 0)) {
      fail(kOperation, ": ", name, " has shape ", view.shape,
           "; expected at least one row of channels");
    }
  };
  if (!(alpha >= 0 && alpha <= 1)) fail(kOperation, ": alpha is ", alpha, "; expected 0 to 1");
  check_matrix("x", x);
  const int64_t channels = x.shape.back();
  if (weights.empty()) fail(kOperation, ": the list of weights is empty; expected at least one");
  bool is_wide = x.dtype == DType::kFloat64;
  for (const ConstView& w : weights) {
    is_wide |= w.dtype == DType::kFloat64;
    check_matrix("w", w);
    if (w.rank() != 2 || w.shape[1] != channels) {
      fail(kOperation, ": w has shape ", w.shape, "; expected (N, ", channels, ") for x of shape ",
           x.shape);
    }
  }
  return is_wide ? DType::kFloat64 : DType::kFloat32;
}

}  // namespace axfold
