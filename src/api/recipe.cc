#include "api/recipe.h"

#include <algorithm>

#include "tensor/dtypes.h"
#include "tensor/text.h"

namespace axfold {
namespace {

using enum Reduction;

DType unsigned_form(DType dtype) {
  return is_signed_integer(dtype) ? integer_dtype(false, size_of(dtype)) : dtype;
}

// Totals wrap at 64 bits, so their low bits are right for every integer type, of either sign.
Recipe integer_total(Reduction reduction, DType input, DType result, bool has_initial) {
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
  const bool widens_itself = !is_float(input) && !has_initial &&
                             ((row.typing == Typing::kSum && size_of(input) < 8) ||
                              (row.typing == Typing::kSquares && size_of(input) < 4));
  return {row.name, widens_itself ? input : DType::kInt64, result};
}

DType whole_form(DType dtype) {
  return is_unsigned_integer(dtype) ? DType::kUint64 : DType::kInt64;
}

DType checked_real(const Row& row, DType result) {
  if (!is_float(result))
    fail<DTypeError>(row.name, ": dtype is ", result, "; expected a float type");
  return result;
}

void check_options(const Row& row, DType input, const ReduceOptions& options) {
  const auto check = [&](bool is_given, bool is_taken, std::string_view option,
                         std::string_view takers) {
    if (!is_given || is_taken) return;
    fail<DTypeError>(row.name, ": ", option, " is given; expected none, since only ", takers,
                     " take it");
  };
  check(options.initial.has_value(), row.takes_initial, "initial", "sums, products, min and max");
  check(options.weights.has_value(), !row.weighting.reducer.empty(), "weights",
        "sums, means, var and std");
  check(options.exact, row.takes_exact, "exact", "sums and means");
  if (options.exact && options.weights) {
    fail(row.name, ": exact and weights are both given; expected only one");
  }
  if (!is_known(options.dtype.value_or(input))) {
    fail<DTypeError>(row.name, ": the dtype is unknown; expected a member of DType");
  }
  if (options.dtype && !row.takes_dtype) {
    fail<DTypeError>(row.name, ": dtype is ", *options.dtype,
                     "; expected none, since only reductions that add or multiply take it");
  }
}

// `reduction` is the one whose reducers serve for `row`.
Recipe plain_recipe(const Row& row, Reduction reduction, DType input, std::optional<int64_t> count,
                    const ReduceOptions& options) {
  const Row& served = row_of(reduction);
  const DType real = is_float(input) ? input : DType::kFloat64;
  const DType whole = whole_form(input);
  // For a 32-bit index, or a 64-bit sum of 32-bit terms.
  const bool is_long = !count || *count >= INT32_MAX;
  const auto real_recipe = [&](DType result) -> Recipe {
    const bool sums_integers = !is_float(input) && size_of(input) < 4 && size_of(result) >= 4 &&
                               !is_long && !options.initial;
    if (sums_integers && !served.real_of_narrow.empty())
      return {served.real_of_narrow, input, result};
    return {served.name, result, result};
  };

  switch (row.typing) {
    case Typing::kReal:
      break;
    case Typing::kVariance: {
      const DType result = checked_real(row, options.dtype.value_or(real));
      const bool sums_integers = !served.without_nan && !is_float(input) && size_of(input) < 4 &&
                                 !is_long && size_of(result) >= 4;
      return {served.name, sums_integers ? input : result, result};
    }
    case Typing::kMean: {
      const DType result = checked_real(row, options.dtype.value_or(real));
      const bool sums_integers =
          !is_float(input) && size_of(input) < 8 && !is_long && result == DType::kFloat64;
      return sums_integers ? Recipe{served.name, input, result} : real_recipe(result);
    }
    case Typing::kSum:
    case Typing::kWrapping:
    case Typing::kSquares: {
      // A few squares of 32-bit integers would wrap 64 bits.
      const bool is_real =
          is_float(input) || (row.typing == Typing::kSquares && size_of(input) >= 4);
      const DType result = options.dtype.value_or(is_real ? real : whole);
      return is_float(result)
                 ? real_recipe(result)
                 : integer_total(reduction, input, result, options.initial.has_value());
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
  return real_recipe(checked_real(row, options.dtype.value_or(real)));
}

// The result's dtype is that of NumPy's average, or of (x * weights).sum().
Recipe weighted_recipe(const Row& row, Reduction served, DType input, DType weights,
                       std::optional<DType> wanted) {
  const DType product = promoted(input, weights);
  if (row.typing != Typing::kSum) {
    wanted = checked_real(row, wanted.value_or(is_float(input) ? product : DType::kFloat64));
  }
  const DType result = wanted.value_or(is_float(product) ? product : whole_form(product));
  if (result == DType::kBool) {
    fail<DTypeError>(row.name, ": dtype is bool; expected a number type, as there are weights");
  }
  if (!is_float(result) && is_float(product)) {
    fail<DTypeError>(row.name, ": dtype is ", result, "; expected a float, as x times weights is ",
                     product);
  }
  if (!is_float(result)) return {row_of(kSum).weighting.reducer, DType::kInt64, result};
  // A narrow dtype rounds only the result.
  const DType reads = promoted(promoted(product, result), DType::kFloat32);
  return {row_of(served).weighting.reducer, reads, result};
}

void add_mask(Recipe& recipe, const Row& served) {
  recipe.stand_in = served.masking.stand_in;
  if (!served.masking.reducer.empty()) {
    recipe.reducer = served.masking.reducer;
    const bool adds = served.typing == Typing::kMean || served.typing == Typing::kVariance;
    if (adds && !is_float(recipe.reads)) recipe.reads = DType::kInt64;
  } else if (served.name == name_of(kCount) && !is_float(recipe.reads)) {
    recipe.reads = DType::kFloat32;  // which has a NaN to stand in
  }
}

Recipe time_recipe(const Row& row, const ReduceOptions& options) {
  if (row.of_times.empty()) {
    fail<DTypeError>(row.name,
                     ": x holds times; expected numbers, since only the extremes and their "
                     "places take datetime64 and timedelta64");
  }
  const bool gives_index = row.typing == Typing::kIndex;
  return {.reducer = row.of_times,
          .reads = DType::kInt64,
          .result = DType::kInt64,
          .gives_index = gives_index,
          .needs_selection = !options.initial && (gives_index || !row.without_nan)};
}

bool is_nan(const std::optional<Number>& number) {
  const double* const real = number ? std::get_if<double>(&*number) : nullptr;
  return real != nullptr && __builtin_isnan(*real);
}

}  // namespace

DType promoted(DType a, DType b) {
  if (a == b || b == DType::kBool) return a;
  if (a == DType::kBool) return b;
  if (is_float(a) || is_float(b)) {
    // The float that holds an integer is twice as wide.
    const auto bytes = [](DType dtype) { return size_of(dtype) * (is_float(dtype) ? 1 : 2); };
    const int64_t widest = std::max(bytes(a), bytes(b));
    if (widest == 2 && is_float(a) != is_float(b)) return is_float(a) ? a : b;
    return widest <= 4 ? DType::kFloat32 : DType::kFloat64;
  }
  if (is_signed_integer(a) == is_signed_integer(b)) return size_of(a) > size_of(b) ? a : b;
  const auto bytes = [](DType dtype) {
    return size_of(dtype) * (is_signed_integer(dtype) ? 1 : 2);
  };
  const int64_t widest = std::max(bytes(a), bytes(b));
  return widest > 8 ? DType::kFloat64 : integer_dtype(true, widest);
}

Recipe recipe_for(Reduction reduction, DType input, std::optional<int64_t> count,
                  const ReduceOptions& options, const Unwrapped& unwrapped) {
  const Row& row = row_of(reduction);
  check_options(row, input, options);
  if (unwrapped.holds_times) return time_recipe(row, options);
  // With too few elements, the two forms of a variance differ even where there is no NaN.
  const bool may_be_too_short =
      row.typing == Typing::kVariance && (options.correction >= 2 || options.weights);
  // As in NumPy, a total that starts from NaN is NaN.
  const bool starts_from_nan = !row.needs_elements && is_nan(options.initial);
  if ((!is_float(input) && !may_be_too_short) || starts_from_nan) {
    reduction = row.without_nan.value_or(reduction);
  }
  if (options.weights) {
    return weighted_recipe(row, reduction, input, options.weights->dtype, options.dtype);
  }
  const Row& served = row_of(reduction);
  Recipe recipe = plain_recipe(row, reduction, input, count, options);
  if (options.exact && is_float(recipe.result)) {
    const DType wide = size_of(input) == 8 ? input : DType::kFloat32;
    return {.reducer = served.name,
            .reads = is_float(input) ? wide : whole_form(input),
            .result = recipe.result,
            .stand_in = served.masking.stand_in,
            .is_exact = true};
  }
  if (options.where || unwrapped.hidden != nullptr) add_mask(recipe, served);
  recipe.needs_selection =
      served.needs_elements && !options.initial && (recipe.gives_index || !served.without_nan);
  return recipe;
}

Recipe wide_recipe_for(Reduction reduction, DType input, std::optional<int64_t> count,
                       const ReduceOptions& options, const Unwrapped& unwrapped) {
  // A slice of any length has no recipe that needs exact totals of narrow integers.
  if (input != DType::kFloat32) count.reset();
  Recipe recipe = recipe_for(reduction, input, count, options, unwrapped);
  if (size_of(recipe.reads) == 8 || (recipe.reads == DType::kFloat32 && !recipe.is_exact))
    return recipe;
  const Typing typing = row_of(reduction).typing;
  const bool tallies = typing == Typing::kCount || typing == Typing::kTruth ||
                       (recipe.result == DType::kBool && row_of(reduction).as_bool);
  const bool compares = typing == Typing::kElement || typing == Typing::kMagnitude;
  if (is_float(recipe.reads) || is_float(input)) {
    recipe.reads = DType::kFloat64;
  } else if (tallies || (compares && !is_signed_integer(input))) {
    recipe.reads = DType::kUint64;
  } else {
    recipe.reads = DType::kInt64;
  }
  return recipe;
}

}  // namespace axfold
