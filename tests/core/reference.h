// What each reduction should give for one slice, and how far from it the promises allow.
#pragma once

#include <span>

#include "array.h"
#include "reducers/table.h"

namespace axfold::test {

using enum Reduction;

inline std::vector<Reduction> reductions_whose(bool (*fits)(const Row&)) {
  std::vector<Reduction> found;
  for (const Row& row : all_rows()) {
    if (fits(row)) found.push_back(reduction_named(row.name));
  }
  return found;
}

// From the table, so that a new row is tested with no more said.
inline const auto kReductions = reductions_whose([](const Row& row) { return !row.parts; });
inline const auto kPairs = reductions_whose([](const Row& row) { return row.parts.has_value(); });
inline const auto kDifferentiable =
    reductions_whose([](const Row& row) { return !row.gradient.derivative.empty(); });

inline std::array<Reduction, 2> parts_of(Reduction pair) {
  return row_of(pair).parts.value_or(std::array{pair, pair});
}

using Slice = std::span<const Real>;

struct Expected {
  Real value;
  Real tolerance = 0;
  bool sign_of_zero_counts = false;

  bool admits(DType dtype, Real actual) const;
};

// Nothing, if the reduction must refuse the slice. `result` is the dtype of its result.
std::optional<Expected> exact(Reduction reduction, DType result, Slice x, double correction = 0);

std::vector<Expected> exact_gradient(Reduction reduction, DType dtype, Slice x, Real dy,
                                     const BackwardOptions& options);

}  // namespace axfold::test
