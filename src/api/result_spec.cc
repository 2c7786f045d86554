#include "api/result_spec.h"

#include "api/checks.h"
#include "api/number.h"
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
                             const ReduceOptions& options, const Unwrapped& unwrapped) {
  const Row& row = row_of(reduction);
  check_layout(row.name, "x", x);
  const AxisSet reduced = resolve_axes(row.name, axes, x.shape);
  if (!options.initial) check_slices_have_elements(row, x.shape, reduced);
  if (!__builtin_isfinite(options.correction)) {
    fail(row.name, ": correction is ", options.correction, "; expected a finite number");
  }
  if (options.where) check_mask(row.name, "where", *options.where, x.shape);
  if (unwrapped.hidden != nullptr) check_mask(row.name, "the mask", *unwrapped.hidden, x.shape);
  if (options.weights) check_broadcasts(row.name, "weights", *options.weights, x.shape);
  const Recipe recipe =
      recipe_for(reduction, x.dtype, slice_length(x.shape, reduced), options, unwrapped);
  if (options.initial) check_whole(row.name, "initial", *options.initial, recipe.result);
  return {reduced, recipe};
}

ScanSpec scan_spec(std::string_view operation, const ConstView& x, std::optional<int64_t> axis,
                   std::optional<DType> dtype) {
  check_layout(operation, "x", x);
  const DType result = dtype.value_or(result_dtype(Reduction::kSum, x.dtype));
  if (result == DType::kBool && is_float(x.dtype)) {
    fail<DTypeError>(operation, ": dtype is bool; expected a number type for ", x.dtype, " input");
  }
  if (axis && x.rank() == 0) resolve_axis(operation, *axis, {1});
  if (!axis || x.rank() == 0) return {std::nullopt, {element_count(x.shape)}, result};
  return {resolve_axis(operation, *axis, x.shape), x.shape, result};
}

SoftmaxSpec softmax_spec(std::string_view operation, const ConstView& x, const Axes& axes,
                         std::optional<DType> dtype, const std::optional<ConstView>& where) {
  check_layout(operation, "x", x);
  if (where) check_mask(operation, "where", *where, x.shape);
  const DType result = dtype.value_or(is_float(x.dtype) ? x.dtype : DType::kFloat64);
  if (!is_float(result))
    fail<DTypeError>(operation, ": dtype is ", result, "; expected a float type");
  return {resolve_axes(operation, axes, x.shape), result};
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
