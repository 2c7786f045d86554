// What each reduction should give for one slice, and how far from it the promises allow.
#pragma once

#include <span>

#include "array.h"

namespace axfold::test {

using enum Reduction;
inline constexpr std::array kDifferentiable = {
    kSum, kMean, kProd, kMin, kMax, kAbsMax, kNormL1, kNormL2, kSumSquares, kLogSumExp, kVar, kStd};
inline constexpr auto kReductions = [] {
  std::array<Reduction, static_cast<size_t>(kNanArgMax) + 1> all{};
  for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<Reduction>(i);
  return all;
}();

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
