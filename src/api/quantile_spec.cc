#include "api/quantile_spec.h"

#include <algorithm>
#include <charconv>

#include "api/checks.h"
#include "api/levels.h"
#include "api/recipe.h"
#include "cpu/select/positions.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold {
namespace {

// In the order of QuantileMethod.
constexpr std::string_view kMethodNames[] = {"linear",
                                             "lower",
                                             "higher",
                                             "midpoint",
                                             "nearest",
                                             "inverted_cdf",
                                             "averaged_inverted_cdf",
                                             "closest_observation",
                                             "interpolated_inverted_cdf",
                                             "hazen",
                                             "weibull",
                                             "median_unbiased",
                                             "normal_unbiased"};

[[noreturn]] void refuse_method(std::string_view operation, const std::string& method) {
  std::string known;
  for (const std::string_view name : kMethodNames) known += text(known.empty() ? "" : ", ", name);
  fail(operation, ": method is ", method, "; expected one of ", known);
}

}  // namespace

QuantileMethod quantile_method_named(std::string_view operation, std::string_view name) {
  const auto* const found = std::ranges::find(kMethodNames, name);
  if (found == std::end(kMethodNames)) refuse_method(operation, text("'", name, "'"));
  return static_cast<QuantileMethod>(found - kMethodNames);
}

ConstView one_half() {
  static constexpr double kHalf = 0.5;
  return {&kHalf, {}};
}

AxisSet check_quantile(const QuantileArguments& given) {
  const std::string_view operation = given.form.name;
  check_layout(operation, "x", given.x);
  check_layout(operation, "q", given.q);
  if (const auto method = static_cast<size_t>(given.options.method);
      method >= std::size(kMethodNames)) {
    refuse_method(operation, text(method));
  }
  if (given.options.where) check_mask(operation, "where", *given.options.where, given.x.shape);
  if (given.hidden != nullptr) check_mask(operation, "the mask", *given.hidden, given.x.shape);
  return resolve_axes(operation, given.axes, given.x.shape);
}

void check_q(const QuantileForm& form, const ConstView& q) {
  check_data(form.name, "q", q.data, q.shape);
  const double whole = std::max(form.whole, 1.0);
  for_each_batch(
      q, q.byte_strides, [&](std::span<double> batch, int64_t /*stride*/, int64_t /*offset*/) {
        for (const double value : batch) {
          if (value >= 0 && value <= whole) continue;
          char digits[32];  // the fewest that tell it from the bound
          const std::string_view shown(digits, std::to_chars(digits, std::end(digits), value).ptr);
          fail(form.name, ": q has ", shown, "; expected values from 0 to ", whole);
        }
      });
}

bool gives_elements(const QuantileArguments& given) {
  const bool only_ends = given.form.whole == 1 && !is_float(given.q.dtype);
  return cpu::only_picks(given.options.method) ||
         (only_ends && given.options.method == QuantileMethod::kLinear);
}

DType quantile_dtype(const QuantileArguments& given, bool q_is_weak) {
  const DType input = given.x.dtype;
  if (gives_elements(given)) return input;
  if (q_is_weak || given.form.whole == 0) return is_float(input) ? input : DType::kFloat64;
  return promoted(input, is_float(given.q.dtype) ? given.q.dtype : DType::kFloat64);
}

void check_quantile_dtype(const QuantileArguments& given, AxisSet reduced, DType result) {
  const std::string_view operation = given.form.name;
  if (is_float(result)) return;
  if (result != given.x.dtype || !gives_elements(given)) {
    fail<DTypeError>(operation, ": out has dtype ", result, "; expected a float type",
                     gives_elements(given) ? text(", or ", given.x.dtype) : "");
  }
  if (slice_length(given.x.shape, reduced) == 0 && !given.allows_void) {
    fail(operation, ": x has shape ", given.x.shape,
         ", and a reduced axis is empty; expected at least one element, as ", result,
         " has no NaN");
  }
}

int check_topk(const ConstView& x, int64_t k, int64_t axis) {
  check_layout("topk", "x", x);
  const int along = resolve_axis("topk", axis, x.shape);
  if (k < 0 || k > x.shape[along]) {
    fail("topk: k is ", k, "; expected 0 to ", x.shape[along], ", the length of axis ", along,
         " of shape ", x.shape);
  }
  return along;
}

}  // namespace axfold
