#include "reducers/table.h"

#include "tensor/text.h"

namespace axfold {
namespace {

// A switch, so that the compiler finds a member of Reduction that has no row.
constexpr Row describe(Reduction reduction) {
  using enum Reduction;
  // clang-format off
  switch (reduction) {
    // Sums.
    case kSum:
      return {.name = "sum", .typing = Typing::kSum, .takes_dtype = true, .as_bool = kAny,
              .real_of_narrow = "real_sum",
              .gradient = {.derivative = kCopyOfDy, .reads_x = false}};
    case kMean:
      return {.name = "mean", .typing = Typing::kMean, .takes_dtype = true,
              .real_of_narrow = "mean",
              .gradient = {.derivative = "mean", .reads_x = false}};
    case kNanSum:
      return {.name = "nansum", .typing = Typing::kSum, .takes_dtype = true, .without_nan = kSum,
              .gradient = {.derivative = "nansum"}};
    case kNanMean:
      return {.name = "nanmean", .typing = Typing::kMean, .takes_dtype = true, .without_nan = kMean,
              .gradient = {.derivative = "nanmean", .facts = "count"}};

    // Norms.
    case kNormL1:
      return {.name = "norm_l1", .typing = Typing::kWrapping, .gradient = {.derivative = "norm_l1"}};
    case kNormL2:
      return {.name = "norm_l2", .typing = Typing::kReal, .real_of_narrow = "norm_l2",
              .gradient = {.derivative = "norm_l2", .reads_y = true, .divisor = "rescaled_norm"}};
    case kSumSquares:
      return {.name = "sum_squares", .typing = Typing::kSquares, .takes_dtype = true,
              .as_bool = kAny, .real_of_narrow = "real_sum_squares",
              .gradient = {.derivative = "sum_squares"}};

    // Products.
    case kProd:
      return {.name = "prod", .typing = Typing::kWrapping, .takes_dtype = true, .as_bool = kAll,
              .gradient = {.derivative = "prod", .reads_y = true, .facts = "product_parts"}};
    case kNanProd:
      return {.name = "nanprod", .typing = Typing::kWrapping, .takes_dtype = true, .as_bool = kAll,
              .without_nan = kProd,
              .gradient = {.derivative = "nanprod", .reads_y = true, .facts = "nanproduct_parts"}};

    // Exponentials.
    case kLogSumExp:
      return {.name = "logsumexp", .typing = Typing::kReal,
              .gradient = {.derivative = "logsumexp", .facts = "softmax_peak"}};

    // Variances.
    case kVar:
      return {.name = "var", .typing = Typing::kVariance,
              .gradient = {.derivative = "var", .facts = "centre"}};
    case kStd:
      return {.name = "std", .typing = Typing::kVariance,
              .gradient = {.derivative = "std", .reads_y = true, .facts = "centre",
                           .divisor = "rescaled_std"}};
    case kMoments:
      return {.name = "moments", .typing = Typing::kVariance, .parts = {{kMean, kVar}}};
    case kNanVar:
      return {.name = "nanvar", .typing = Typing::kVariance, .without_nan = kVar,
              .gradient = {.derivative = "nanvar", .facts = "nancentre", .more_facts = "count"}};
    case kNanStd:
      return {.name = "nanstd", .typing = Typing::kVariance, .without_nan = kStd,
              .gradient = {.derivative = "nanstd", .facts = "nancentre",
                           .divisor = "rescaled_nanstd"}};
    case kNanMoments:
      return {.name = "nanmoments", .typing = Typing::kVariance, .without_nan = kMoments,
              .parts = {{kNanMean, kNanVar}}};

    // Extremes.
    case kMin:
      return {.name = "min", .typing = Typing::kElement, .needs_elements = true,
              .gradient = {.derivative = "shared_extreme", .reads_y = true, .facts = "min_ties",
                           .for_each_tie = "each_extreme", .lone_place = "min_place",
                           .untied = "untied_extreme"}};
    case kMax:
      return {.name = "max", .typing = Typing::kElement, .needs_elements = true,
              .gradient = {.derivative = "shared_extreme", .reads_y = true, .facts = "max_ties",
                           .for_each_tie = "each_extreme", .lone_place = "max_place",
                           .untied = "untied_extreme"}};
    case kAbsMax:
      return {.name = "abs_max", .typing = Typing::kMagnitude, .needs_elements = true,
              .gradient = {.derivative = "shared_magnitude", .reads_y = true,
                           .facts = "abs_max_ties", .for_each_tie = "each_magnitude",
                           .untied = "untied_magnitude"}};
    case kMinMax:
      return {.name = "minmax", .typing = Typing::kElement, .needs_elements = true,
              .parts = {{kMin, kMax}}};
    case kPtp:
      return {.name = "ptp", .typing = Typing::kMagnitude, .needs_elements = true,
              .gradient = {.derivative = "ptp", .facts = "minmax", .more_facts = "minmax_ties"}};
    case kNanMin:
      return {.name = "nanmin", .typing = Typing::kElement, .needs_elements = true,
              .without_nan = kMin,
              .gradient = {.derivative = "shared_nanextreme", .reads_y = true,
                           .facts = "nanmin_ties", .for_each_tie = "each_extreme"}};
    case kNanMax:
      return {.name = "nanmax", .typing = Typing::kElement, .needs_elements = true,
              .without_nan = kMax,
              .gradient = {.derivative = "shared_nanextreme", .reads_y = true,
                           .facts = "nanmax_ties", .for_each_tie = "each_extreme"}};
    case kNanMinMax:
      return {.name = "nanminmax", .typing = Typing::kElement, .needs_elements = true,
              .without_nan = kMinMax, .parts = {{kNanMin, kNanMax}}};

    // Places.
    case kArgMin:
      return {.name = "argmin", .typing = Typing::kIndex, .needs_elements = true};
    case kArgMax:
      return {.name = "argmax", .typing = Typing::kIndex, .needs_elements = true};
    case kNanArgMin:
      return {.name = "nanargmin", .typing = Typing::kIndex, .needs_elements = true,
              .without_nan = kArgMin};
    case kNanArgMax:
      return {.name = "nanargmax", .typing = Typing::kIndex, .needs_elements = true,
              .without_nan = kArgMax};

    // Tallies.
    case kAny:
      return {.name = "any", .typing = Typing::kTruth};
    case kAll:
      return {.name = "all", .typing = Typing::kTruth};
    case kCountNonzero:
      return {.name = "count_nonzero", .typing = Typing::kCount};
    case kCount:
      return {.name = "count", .typing = Typing::kCount};
  }
  // clang-format on
  return {};
}

constexpr size_t kRowCount = [] {
  size_t count = 0;
  while (!describe(static_cast<Reduction>(count)).name.empty()) ++count;
  return count;
}();

constexpr auto kRows = [] {
  std::array<Row, kRowCount> rows;
  for (size_t i = 0; i < kRowCount; ++i) rows[i] = describe(static_cast<Reduction>(i));
  return rows;
}();

}  // namespace

std::span<const Row> all_rows() { return kRows; }

const Row& row_of(Reduction reduction) {
  const auto index = static_cast<size_t>(reduction);
  if (index >= kRowCount) {
    fail("reduce: the reduction is number ", index, "; expected a member of Reduction");
  }
  return kRows[index];
}

Reduction reduction_named(std::string_view name) {
  for (size_t i = 0; i < kRowCount; ++i) {
    if (kRows[i].name == name) return static_cast<Reduction>(i);
  }
  fail("reduce: the reduction is '", name, "'; expected the name of one of axfold's");
}

std::string_view name_of(Reduction reduction) { return row_of(reduction).name; }

}  // namespace axfold
