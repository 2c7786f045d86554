// Replaces the float64 results that are doubtful; see reducers/parameters.h.
#pragma once

#include <cfenv>
#include <cmath>
#include <cstring>

#include "cpu/fold_kernels.h"

namespace axfold::cpu {

// The ways in which arithmetic has left the range: FE_OVERFLOW and FE_UNDERFLOW.
using Escapes = int;
inline constexpr Escapes kAnyEscape = FE_OVERFLOW | FE_UNDERFLOW;

// Tells a true NaN, infinity or 0 from a lost one, at no cost to the kernels. Scaling by a power of
// two changes nothing in arithmetic that stayed in range, so a rescue would give the same again.
class RangeWatch {
 public:
  // Only float64 input can leave the range. The thread's own flags come back at the end.
  RangeWatch(const ReducerKernels& reducer, DType input)
      : RangeWatch(reducer.rescale != nullptr && input == DType::kFloat64) {}
  explicit RangeWatch(bool is_on) : is_on_(is_on), earlier_(escapes()) {
    if (earlier_ == 0) return;
    std::fegetexceptflag(&flags_, earlier_);
    std::feclearexcept(earlier_);
  }
  RangeWatch(const RangeWatch&) = delete;
  RangeWatch& operator=(const RangeWatch&) = delete;
  ~RangeWatch() {
    if (earlier_ != 0) std::fesetexceptflag(&flags_, earlier_);
  }

  // On this thread, since the watch began.
  Escapes escapes() const { return is_on_ ? std::fetestexcept(kAnyEscape) : 0; }

 private:
  bool is_on_;
  Escapes earlier_;
  std::fexcept_t flags_{};
};

inline double load_double(const std::byte* values, int64_t index) {
  double value;
  std::memcpy(&value, values + index * 8, sizeof value);
  return value;
}

// Results computed anew, from scaled input, for the cells from `first` to before `end`.
struct Redone {
  Results values = {};
  int64_t first = 0;
  int64_t end = 0;
};

// redo(exponent, cell) covers at least that cell, from input times 2^exponent. taken(cell,
// exponent) is told of each result that is replaced.
void rescue(const ReducerKernels& reducer, const Results& values, int64_t cells, Escapes escapes,
            const auto& redo, const auto& taken) {
  for (const int exponent : {-reducers::kRescueExponent, reducers::kRescueExponent}) {
    if ((escapes & (exponent < 0 ? FE_OVERFLOW : FE_UNDERFLOW)) == 0) continue;
    Redone again;
    for (int64_t cell = 0; cell < cells; ++cell) {
      for (int i = 0; i < reducer.results; ++i) {
        const reducers::Scaling scaling = reducer.scaling[i];
        const double value = load_double(values[i], cell);
        const bool doubtful =
            exponent < 0 ? !__builtin_isfinite(value) : std::abs(value) < scaling.least_trusted();
        if (!doubtful) continue;
        if (cell >= again.end) again = redo(exponent, cell);
        const double scaled = load_double(again.values[i], cell - again.first);
        if (exponent > 0 ? !__builtin_isfinite(scaled) : __builtin_isnan(scaled)) continue;
        const double result = std::ldexp(scaled, -exponent * scaling.power);
        std::memcpy(values[i] + cell * 8, &result, sizeof result);
        taken(cell, exponent);
      }
    }
  }
}

}  // namespace axfold::cpu
