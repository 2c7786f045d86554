// Where a quantile lies among the sorted elements of a slice.
#pragma once

#include <cstdint>
#include <span>

#include "axfold/quantile.h"

namespace axfold::cpu {

// A fraction of the way from one rank to the next. It is 0 at the last.
struct Position {
  int64_t rank;
  double fraction;
};

struct Levels {
  std::span<const double> q;
  QuantileMethod method;
  bool is_single;  // `q` came as float32, in which NumPy then computes, or as a narrower float

  int64_t size() const { return std::ssize(q); }
  // Among no elements, the rank is 0 and the fraction NaN.
  Position position(int64_t level, int64_t count) const;
};

// Whether its results are always elements.
bool only_picks(QuantileMethod method);

}  // namespace axfold::cpu
