// The equalization scale of a channel whose activations peak at `a` and whose weights peak at `b`.
#pragma once

#include <cmath>

#include "reducers/reducer.h"

namespace axfold::reducers {

// NaN wins.
AXFOLD_INLINE double higher_peak(double a, double b) { return b > a || b != b ? b : a; }

AXFOLD_INLINE double scale_of(double a, double b, double alpha) {
  if (a == 0 || b == 0) return 1;
  if (alpha != 0.5) return std::pow(b, 1 - alpha) / std::pow(a, alpha);
  const double ratio = b / a;
  const bool is_normal = ratio >= 0x1p-1022 && ratio <= kHighest<double>;
  return is_normal ? std::sqrt(ratio) : std::sqrt(b) / std::sqrt(a);
}

}  // namespace axfold::reducers
