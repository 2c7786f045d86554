#include "api/recipe.h"

#include "reducers/table.h"
#include "tensor/dtypes.h"
#include "tensor/text.h"

namespace axfold {
namespace {

using enum Reduction;

DType unsigned_form(DType dtype) {
  return is_signed_integer(dtype) ? integer_dtype(false, size_of(dtype)) : dtype;
}

// Totals wrap at 64 bits, so their low bits are right for every integer type, of either sign.
Recipe integer_total(Reduction reduction, DType input, DType result) {
  if (result == DType::kBool) {
    if (const std::optional<Reduction> truth = row_of(reduction).as_bool) {
      return {name_of(*truth), DType::kBool, result};
    }
    fail<DTypeError>(name_of(reduction), ": dtype is bool; expected a number type for ", input,
                     " input");
  }
  // NaN converts to 0, which a sum skips but a product does not.
  if (reduction == kNanProd) {
    fail<DTypeError>("nanprod: dtype is ", result, "; expected a float type for ", input, " input");
  }
  if (reduction == kNanSum || (reduction == kNormL1 && !is_signed_integer(input))) reduction = kSum;
  const Row& row = row_of(reduction);
  const bool widens_itself =
      !is_float(input) && ((row.typing == Typing::kSum && size_of(input) < 8) ||
                           (row.typing == Typing::kSquares && size_of(input) < 4));
  return {row.name, widens_itself ? input : DType::kInt64, result};
}

}  // namespace

Recipe recipe_for(Reduction reduction, DType input, std::optional<int64_t> count,
                  const ReduceOptions& options) {
  const Row& row = row_of(reduction);
  if (options.dtype && !row.takes_dtype) {
    fail<DTypeError>(row.name, ": dtype is ", *options.dtype,
                     "; expected none, since only sums, means, products and sum_squares take one");
  }
  if (!is_known(options.dtype.value_or(input))) {
    fail<DTypeError>(row.name, ": the dtype is unknown; expected a member of DType");
  }
  // With too few elements, the two forms of a variance differ even where there is no NaN.
  const bool is_too_short = row.typing == Typing::kVariance &&
                            (!count || static_cast<double>(*count) <= options.correction);
  if (!is_float(input) && !is_too_short) reduction = row.without_nan.value_or(reduction);
  const Row& served = row_of(reduction);
  const DType real = is_float(input) ? input : DType::kFloat64;
  const DType whole = is_unsigned_integer(input) ? DType::kUint64 : DType::kInt64;
  // For a 32-bit index, or a 64-bit sum of 32-bit terms.
  const bool is_long = !count || *count >= INT32_MAX;
  const auto real_recipe = [&](DType result) -> Recipe {
    const bool is_exact =
        !is_float(input) && size_of(input) < 4 && size_of(result) >= 4 && !is_long;
    if (is_exact && !served.real_of_narrow.empty()) return {served.real_of_narrow, input, result};
    return {served.name, result, result};
  };

  switch (row.typing) {
    case Typing::kReal:
      break;
    case Typing::kVariance: {
      const bool sums_exactly = !served.without_nan && size_of(input) < 4 && !is_long;
      return {served.name, sums_exactly ? input : real, real};
    }
    case Typing::kMean: {
      const DType result = options.dtype.value_or(real);
      if (!is_float(result)) {
        fail<DTypeError>(row.name, ": dtype is ", result, "; expected a float type");
      }
      const bool sums_exactly =
          !is_float(input) && size_of(input) < 8 && !is_long && result == DType::kFloat64;
      return sums_exactly ? Recipe{served.name, input, result} : real_recipe(result);
    }
    case Typing::kSum:
    case Typing::kWrapping:
    case Typing::kSquares: {
      // A few squares of 32-bit integers would wrap 64 bits.
      const bool is_real =
          is_float(input) || (row.typing == Typing::kSquares && size_of(input) >= 4);
      const DType result = options.dtype.value_or(is_real ? real : whole);
      return is_float(result) ? real_recipe(result) : integer_total(reduction, input, result);
    }
    case Typing::kElement:
      return {served.name, input, input};
    case Typing::kMagnitude:
      return {served.name, input, unsigned_form(input)};
    case Typing::kIndex: {
      const DType widest = is_float(input) ? DType::kFloat64 : whole;
      return {served.name, is_long ? widest : input, DType::kInt64, true};
    }
    case Typing::kCount:
      return {served.name, unsigned_form(input), DType::kInt64};
    case Typing::kTruth:
      return {served.name, unsigned_form(input), DType::kBool};
  }
  return real_recipe(real);
}

}  // namespace axfold
