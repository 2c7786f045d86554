// The plain values that pass between an exact total and the code that drives it.
#pragma once

#include <cstdint>

namespace axfold::reducers {

// How a total becomes a result, which is always a float64.
struct ExactRounding {
  bool is_mean;
  // For a narrower result. The last bit is set if any was dropped, so that rounding again to
  // nearest is as good as rounding once.
  bool to_odd;
  bool has_initial;
  double initial[2];  // their sum, since one may not hold an integer
};

// A NaN that stands for a result which the quick way could not settle.
inline constexpr uint64_t kUnsettledBits = ~uint64_t{0};

}  // namespace axfold::reducers
