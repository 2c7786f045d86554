// What quantiles and top-k will give, found without the data of `x`.
#pragma once

#include <optional>
#include <string_view>

#include "axfold/quantile.h"
#include "plan/slices.h"

namespace axfold {

// One of the six functions.
struct QuantileForm {
  std::string_view name;
  bool skips_nan;
  double whole;  // the `q` of the highest element; 0 for a median, which has none
};

inline constexpr QuantileForm kQuantileForms[] = {
    {"median", false, 0},     {"nanmedian", true, 0},     {"quantile", false, 1},
    {"nanquantile", true, 1}, {"percentile", false, 100}, {"nanpercentile", true, 100}};

constexpr const QuantileForm* find_quantile_form(std::string_view name) {
  for (const QuantileForm& form : kQuantileForms) {
    if (form.name == name) return &form;
  }
  return nullptr;
}

QuantileMethod quantile_method_named(std::string_view operation, std::string_view name);

// The arguments that a quantile and its gradient share.
struct QuantileArguments {
  const QuantileForm& form;
  const ConstView& x;
  const ConstView& q;
  const Axes& axes;
  const QuantileOptions& options;
  const ConstView* hidden = nullptr;  // the mask that `x` brought; see Unwrapped
  bool allows_void = false;
};

// For a median.
ConstView one_half();

// Checks all but the values of `q`, and returns the reduced axes.
AxisSet check_quantile(const QuantileArguments& given);
void check_q(const QuantileForm& form, const ConstView& q);
// Whether no result lies between two elements, as far as the method and the dtype of `q` tell.
bool gives_elements(const QuantileArguments& given);
// NumPy's. A weak `q` is a Python number, which yields to the dtype of `x`.
DType quantile_dtype(const QuantileArguments& given, bool q_is_weak);
// An integer result cannot say that a slice is empty.
void check_quantile_dtype(const QuantileArguments& given, AxisSet reduced, DType result);

// Returns the axis, counted from the front.
int check_topk(const ConstView& x, int64_t k, int64_t axis);

}  // namespace axfold
