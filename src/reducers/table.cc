#include "reducers/table.h"

#include "tensor/text.h"

namespace axfold {
namespace {

// The reducers of a weighted slice's centre and of its spread.
struct WeightedFacts {
  std::string_view centre, spread;

  constexpr Gradient with(std::string_view derivative) const {
    return {.derivative = derivative, .facts = centre, .more_facts = spread};
  }
};
constexpr WeightedFacts kWeightedFacts{"weighted_centre", "weighted_spread"};
constexpr WeightedFacts kWeightedNanFacts{"weighted_nancentre", "weighted_nanspread"};

constexpr Weighting weighted_sum(std::string_view reducer) {
  return {reducer, {.derivative = "weighted_sum"}, {.derivative = "weight_in_sum"}};
}
constexpr Weighting weighted_mean(std::string_view reducer, std::string_view total_weight,
                                  const WeightedFacts& facts) {
  return {reducer,
          {.derivative = "weighted_mean", .facts = total_weight},
          facts.with("weight_in_mean")};
}
constexpr Weighting weighted_var(std::string_view reducer, const WeightedFacts& facts) {
  return {reducer, facts.with("weighted_var"), facts.with("weight_in_var")};
}
constexpr Weighting weighted_std(std::string_view reducer, const WeightedFacts& facts) {
  return {reducer, facts.with("weighted_std"), facts.with("weight_in_std")};
}

// A switch, so that the compiler finds a member of Reduction that has no row.
constexpr Row describe(Reduction reduction) {
  using enum Reduction;
  // clang-format off
  switch (reduction) {
    // Sums.
    case kSum:
      return {.name = "sum", .typing = Typing::kSum, .takes_dtype = true,
              .takes_initial = true, .takes_exact = true, .as_bool = kAny,
              .real_of_narrow = "real_sum",
              .gradient = {.derivative = kCopyOfDy, .reads_x = false},
              .weighting = weighted_sum("weighted_sum")};
    case kMean:
      return {.name = "mean", .typing = Typing::kMean, .takes_dtype = true, .takes_exact = true,
              .real_of_narrow = "mean",
              .gradient = {.derivative = "mean", .reads_x = false},
              .masking = {.reducer = "selected_mean",
                          .gradient = {.derivative = "selected_mean", .reads_x = false,
                                       .facts = kCountOfMask}},
              .weighting = weighted_mean("weighted_mean", "total_weight", kWeightedFacts)};
    case kNanSum:
      return {.name = "nansum", .typing = Typing::kSum, .takes_dtype = true,
              .takes_initial = true, .takes_exact = true, .without_nan = kSum,
              .gradient = {.derivative = "nansum"},
              .masking = {StandIn::kNan},
              .weighting = weighted_sum("weighted_nansum")};
    case kNanMean:
      return {.name = "nanmean", .typing = Typing::kMean, .takes_dtype = true, .takes_exact = true,
              .without_nan = kMean,
              .gradient = {.derivative = "nanmean", .facts = "count"},
              .masking = {StandIn::kNan},
              .weighting = weighted_mean("weighted_nanmean", "total_nanweight", kWeightedNanFacts)};

    // Norms.
    case kNormL1:
      return {.name = "norm_l1", .typing = Typing::kWrapping, .takes_dtype = true,
              .gradient = {.derivative = "norm_l1"}};
    case kNormL2:
      return {.name = "norm_l2", .typing = Typing::kReal, .takes_dtype = true,
              .real_of_narrow = "norm_l2",
              .gradient = {.derivative = "norm_l2", .reads_y = true, .divisor = "rescaled_norm"}};
    case kSumSquares:
      return {.name = "sum_squares", .typing = Typing::kSquares, .takes_dtype = true,
              .as_bool = kAny, .real_of_narrow = "real_sum_squares",
              .gradient = {.derivative = "sum_squares"}};

    // Products.
    case kProd:
      return {.name = "prod", .typing = Typing::kWrapping, .takes_dtype = true,
              .takes_initial = true, .as_bool = kAll,
              .gradient = {.derivative = "prod", .reads_y = true, .facts = "product_parts"},
              .masking = {StandIn::kOne}};
    case kNanProd:
      return {.name = "nanprod", .typing = Typing::kWrapping, .takes_dtype = true,
              .takes_initial = true, .as_bool = kAll,
              .without_nan = kProd,
              .gradient = {.derivative = "nanprod", .reads_y = true, .facts = "nanproduct_parts"},
              .masking = {StandIn::kOne}};

    // Exponentials.
    case kLogSumExp:
      return {.name = "logsumexp", .typing = Typing::kReal, .takes_dtype = true,
              .gradient = {.derivative = "logsumexp", .facts = "softmax_peak"},
              .masking = {StandIn::kLowest}};

    // Variances.
    case kVar:
      return {.name = "var", .typing = Typing::kVariance, .takes_dtype = true,
              .gradient = {.derivative = "var", .facts = "centre"},
              .masking = {.reducer = "selected_var",
                          .gradient = {.derivative = "selected_var", .facts = "selected_centre",
                                       .more_facts = kCountOfMask}},
              .weighting = weighted_var("weighted_var", kWeightedFacts)};
    case kStd:
      return {.name = "std", .typing = Typing::kVariance, .takes_dtype = true,
              .gradient = {.derivative = "std", .reads_y = true, .facts = "centre",
                           .divisor = "rescaled_std"},
              .masking = {.reducer = "selected_std",
                          .gradient = {.derivative = "std", .facts = "selected_centre",
                                       .divisor = "selected_rescaled_std"}},
              .weighting = weighted_std("weighted_std", kWeightedFacts)};
    case kMoments:
      return {.name = "moments", .typing = Typing::kVariance, .takes_dtype = true,
              .parts = {{kMean, kVar}},
              .masking = {.reducer = "selected_moments"}};
    case kNanVar:
      return {.name = "nanvar", .typing = Typing::kVariance, .takes_dtype = true,
              .without_nan = kVar,
              .gradient = {.derivative = "nanvar", .facts = "nancentre", .more_facts = "count"},
              .masking = {StandIn::kNan},
              .weighting = weighted_var("weighted_nanvar", kWeightedNanFacts)};
    case kNanStd:
      return {.name = "nanstd", .typing = Typing::kVariance, .takes_dtype = true,
              .without_nan = kStd,
              .gradient = {.derivative = "nanstd", .facts = "nancentre",
                           .divisor = "rescaled_nanstd"},
              .masking = {StandIn::kNan},
              .weighting = weighted_std("weighted_nanstd", kWeightedNanFacts)};
    case kNanMoments:
      return {.name = "nanmoments", .typing = Typing::kVariance, .takes_dtype = true,
              .without_nan = kMoments,
              .parts = {{kNanMean, kNanVar}},
              .masking = {StandIn::kNan}};

    // Extremes.
    case kMin:
      return {.name = "min", .typing = Typing::kElement, .takes_initial = true,
              .needs_elements = true,
              .gradient = {.derivative = "shared_extreme", .reads_y = true, .facts = "min_ties",
                           .for_each_tie = "each_extreme", .lone_place = "min_place",
                           .untied = "untied_extreme"},
              .masking = {.stand_in = StandIn::kHighest,
                          .gradient = {.derivative = "shared_extreme", .reads_y = true,
                                       .facts = "selected_min_ties", .for_each_tie = "each_extreme"}},
              .of_times = "time_min"};
    case kMax:
      return {.name = "max", .typing = Typing::kElement, .takes_initial = true,
              .needs_elements = true,
              .gradient = {.derivative = "shared_extreme", .reads_y = true, .facts = "max_ties",
                           .for_each_tie = "each_extreme", .lone_place = "max_place",
                           .untied = "untied_extreme"},
              .masking = {.stand_in = StandIn::kLowest,
                          .gradient = {.derivative = "shared_extreme", .reads_y = true,
                                       .facts = "selected_max_ties", .for_each_tie = "each_extreme"}},
              .of_times = "time_max"};
    case kAbsMax:
      return {.name = "abs_max", .typing = Typing::kMagnitude, .needs_elements = true,
              .gradient = {.derivative = "shared_magnitude", .reads_y = true,
                           .facts = "abs_max_ties", .for_each_tie = "each_magnitude",
                           .untied = "untied_magnitude"}};
    case kMinMax:
      return {.name = "minmax", .typing = Typing::kElement, .needs_elements = true,
              .parts = {{kMin, kMax}},
              .masking = {.reducer = "selected_minmax"}, .of_times = "time_minmax"};
    case kPtp:
      return {.name = "ptp", .typing = Typing::kMagnitude, .needs_elements = true,
              .gradient = {.derivative = "ptp", .facts = "minmax", .more_facts = "minmax_ties"},
              .masking = {.reducer = "selected_ptp",
                          .gradient = {.derivative = "ptp", .facts = "selected_minmax",
                                       .more_facts = "selected_minmax_ties"}},
              .of_times = "time_ptp"};
    case kNanMin:
      return {.name = "nanmin", .typing = Typing::kElement, .takes_initial = true,
              .needs_elements = true,
              .without_nan = kMin,
              .gradient = {.derivative = "shared_nanextreme", .reads_y = true,
                           .facts = "nanmin_ties", .for_each_tie = "each_extreme"},
              .masking = {StandIn::kNan}, .of_times = "time_nanmin"};
    case kNanMax:
      return {.name = "nanmax", .typing = Typing::kElement, .takes_initial = true,
              .needs_elements = true,
              .without_nan = kMax,
              .gradient = {.derivative = "shared_nanextreme", .reads_y = true,
                           .facts = "nanmax_ties", .for_each_tie = "each_extreme"},
              .masking = {StandIn::kNan}, .of_times = "time_nanmax"};
    case kNanMinMax:
      return {.name = "nanminmax", .typing = Typing::kElement, .needs_elements = true,
              .without_nan = kMinMax, .parts = {{kNanMin, kNanMax}},
              .masking = {StandIn::kNan}, .of_times = "time_nanminmax"};

    // Places.
    case kArgMin:
      return {.name = "argmin", .typing = Typing::kIndex, .needs_elements = true,
              .masking = {.reducer = "selected_argmin"}, .of_times = "selected_argmin"};
    case kArgMax:
      return {.name = "argmax", .typing = Typing::kIndex, .needs_elements = true,
              .masking = {.reducer = "selected_argmax"}, .of_times = "time_argmax"};
    case kNanArgMin:
      return {.name = "nanargmin", .typing = Typing::kIndex, .needs_elements = true,
              .without_nan = kArgMin,
              .masking = {StandIn::kNan}, .of_times = "time_nanargmin"};
    case kNanArgMax:
      return {.name = "nanargmax", .typing = Typing::kIndex, .needs_elements = true,
              .without_nan = kArgMax,
              .masking = {StandIn::kNan}, .of_times = "time_nanargmax"};

    // Tallies.
    case kAny:
      return {.name = "any", .typing = Typing::kTruth};
    case kAll:
      return {.name = "all", .typing = Typing::kTruth, .masking = {StandIn::kOne}};
    case kCountNonzero:
      return {.name = "count_nonzero", .typing = Typing::kCount};
    case kCount:
      return {.name = "count", .typing = Typing::kCount, .masking = {StandIn::kNan}};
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
