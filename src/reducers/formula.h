// The names by which a back end is asked for a reducer or a derivative.
#pragma once

#include <cstdint>

#include "axfold/reduce.h"

namespace axfold {

// Reducers that users do not ask for by name. They continue the numbering of Reduction.
enum class Helper : uint8_t {
  kMinMax = static_cast<int>(Reduction::kNanArgMax) + 1,
  kMoments,
  kMeanMagnitude,
  kMeanSquare,
  kMinTies,
  kMaxTies,
  kAbsMaxTies,
  kProductParts,
  kSoftmaxPeak,
  kRescaledNorm,
  kRescaledDeviation,
  kCentre,
};

struct Formula {
  uint8_t number;

  // NOLINTBEGIN(google-explicit-constructor): it is either one
  constexpr Formula(Reduction reduction) : number(static_cast<uint8_t>(reduction)) {}
  constexpr Formula(Helper helper) : number(static_cast<uint8_t>(helper)) {}
  // NOLINTEND(google-explicit-constructor)
  friend bool operator==(Formula, Formula) = default;
};

inline constexpr int kFormulaCount = static_cast<int>(Helper::kCentre) + 1;

enum class Derivative : uint8_t {
  kMean,
  kNormL1,
  kNormL2,
  kSumSquares,
  kEachExtreme,
  kSharedExtreme,
  kEachMagnitude,
  kSharedMagnitude,
  kProduct,
  kLogSumExp,
  kVariance,
  kDeviation,
};

}  // namespace axfold
