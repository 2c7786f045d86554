#include "api/recipe.h"

#include <array>

#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold {
namespace {

using enum Reduction;

enum class Family : uint8_t { kTotal, kAverage, kReal, kExtreme, kPlace };

struct Description {
  std::string_view name;
  Family family;
  Reduction without_nan;  // what serves for a dtype that has none
  bool takes_dtype = false;
};

constexpr std::array<Description, static_cast<size_t>(kNanArgMax) + 1> kDescriptions = {{
    {"sum", Family::kTotal, kSum, true},
    {"mean", Family::kAverage, kMean, true},
    {"prod", Family::kTotal, kProd, true},
    {"min", Family::kExtreme, kMin},
    {"max", Family::kExtreme, kMax},
    {"abs_max", Family::kExtreme, kAbsMax},
    {"norm_l1", Family::kTotal, kNormL1},
    {"norm_l2", Family::kReal, kNormL2},
    {"sum_squares", Family::kTotal, kSumSquares, true},
    {"logsumexp", Family::kReal, kLogSumExp},
    {"var", Family::kReal, kVar},
    {"std", Family::kReal, kStd},
    {"argmin", Family::kPlace, kArgMin},
    {"argmax", Family::kPlace, kArgMax},
    {"nansum", Family::kTotal, kSum, true},
    {"nanmean", Family::kAverage, kMean, true},
    {"nanvar", Family::kReal, kVar},
    {"nanstd", Family::kReal, kStd},
    {"nanmin", Family::kExtreme, kMin},
    {"nanmax", Family::kExtreme, kMax},
    {"nanargmin", Family::kPlace, kArgMin},
    {"nanargmax", Family::kPlace, kArgMax},
}};

const Description& description_of(Reduction reduction) {
  const auto index = static_cast<size_t>(reduction);
  if (index >= kDescriptions.size()) {
    fail("reduce: the reduction is number ", index, "; expected a member of Reduction");
  }
  return kDescriptions[index];
}

DType unsigned_form(DType dtype) {
  constexpr int kDistance = static_cast<int>(DType::kUint8) - static_cast<int>(DType::kInt8);
  return is_signed_integer(dtype) ? static_cast<DType>(static_cast<int>(dtype) + kDistance) : dtype;
}

// Totals wrap at 64 bits, so their low bits are right for every integer type, of either sign.
Recipe integer_total(Reduction reduction, DType input, DType result) {
  if (result == DType::kBool) {
    if (reduction == kNanSum) {
      fail<DTypeError>("nansum: dtype is bool; expected a number type for ", input, " input");
    }
    return {reduction == kProd ? kMin : kMax, DType::kBool, result};
  }
  if (reduction == kNanSum || (reduction == kNormL1 && !is_signed_integer(input))) reduction = kSum;
  const bool widens_itself = reduction == kSum && !is_float(input) && size_of(input) < 8;
  return {reduction, widens_itself ? input : DType::kInt64, result};
}

}  // namespace

std::string_view name_of(Reduction reduction) { return description_of(reduction).name; }

Recipe recipe_for(Reduction reduction, DType input, int64_t count, const ReduceOptions& options) {
  const Description& about = description_of(reduction);
  if (options.dtype && !about.takes_dtype) {
    fail<DTypeError>(about.name, ": dtype is ", *options.dtype,
                     "; expected none, since only sums, means, products and sum_squares take one");
  }
  if (static_cast<int>(options.dtype.value_or(input)) >= kDTypeCount) {
    fail<DTypeError>(about.name, ": the dtype is unknown; expected a member of DType");
  }
  // With too few elements, the two forms of a variance differ even where there is no NaN.
  const bool is_too_short =
      about.family == Family::kReal && static_cast<double>(count) <= options.correction;
  if (!is_float(input) && !is_too_short) reduction = about.without_nan;
  const DType real = is_float(input) ? input : DType::kFloat64;
  const DType whole = is_unsigned_integer(input) ? DType::kUint64 : DType::kInt64;
  const bool is_long = count >= INT32_MAX;  // for a 32-bit index, or a 64-bit sum of 32-bit terms

  switch (about.family) {
    case Family::kTotal: {
      // A few squares of 32-bit integers would wrap 64 bits.
      const bool is_real = is_float(input) || (reduction == kSumSquares && size_of(input) >= 4);
      const DType result = options.dtype.value_or(is_real ? real : whole);
      return is_float(result) ? Recipe{reduction, result, result}
                              : integer_total(reduction, input, result);
    }
    case Family::kAverage: {
      const DType result = options.dtype.value_or(real);
      if (!is_float(result)) {
        fail<DTypeError>(about.name, ": dtype is ", result, "; expected a float type");
      }
      const bool sums_exactly =
          !is_float(input) && size_of(input) < 8 && !is_long && result == DType::kFloat64;
      return {reduction, sums_exactly ? input : result, result};
    }
    case Family::kReal: {
      const bool sums_exactly =
          (reduction == kVar || reduction == kStd) && size_of(input) < 4 && !is_long;
      return {reduction, sums_exactly ? input : real, real};
    }
    case Family::kExtreme:
      return {reduction, input, reduction == kAbsMax ? unsigned_form(input) : input};
    default:
      return {reduction, is_long ? (is_float(input) ? DType::kFloat64 : whole) : input,
              DType::kInt64};
  }
}

bool gives_index(Formula formula) {
  return formula.number < kDescriptions.size() &&
         kDescriptions[formula.number].family == Family::kPlace;
}

bool needs_elements(Formula formula) {
  if (formula.number >= kDescriptions.size()) return formula == Helper::kMinMax;
  const Family family = kDescriptions[formula.number].family;
  return family == Family::kExtreme || family == Family::kPlace;
}

}  // namespace axfold
