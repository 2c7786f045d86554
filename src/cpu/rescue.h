// Replaces the float64 results that are doubtful; see reducers/parameters.h.
#pragma once

#include <cmath>
#include <cstring>
#include <optional>

#include "cpu/fold.h"

namespace axfold::cpu {

inline double load_double(const std::byte* values, int64_t index) {
  double value;
  std::memcpy(&value, values + index * 8, sizeof value);
  return value;
}

// redo(exponent) gives all of the results anew, from input times 2^exponent. It is called only if
// some result overflowed, and again only if some underflowed. taken(cell, exponent) is told of
// each one that is replaced.
void rescue(const ReducerKernels& reducer, const Results& values, int64_t cells, const auto& redo,
            const auto& taken) {
  for (const int exponent : {-reducers::kRescueExponent, reducers::kRescueExponent}) {
    std::optional<Results> again;
    for (int i = 0; i < reducer.results; ++i) {
      const reducers::Scaling scaling = reducer.scaling[i];
      for (int64_t cell = 0; cell < cells; ++cell) {
        const double value = load_double(values[i], cell);
        const bool doubtful =
            exponent < 0 ? !__builtin_isfinite(value) : std::abs(value) < scaling.least_trusted();
        if (!doubtful) continue;
        if (!again) again = redo(exponent);
        const double scaled = load_double((*again)[i], cell);
        if (exponent > 0 ? !__builtin_isfinite(scaled) : __builtin_isnan(scaled)) continue;
        const double result = std::ldexp(scaled, -exponent * scaling.power);
        std::memcpy(values[i] + cell * 8, &result, sizeof result);
        taken(cell, exponent);
      }
    }
  }
}

}  // namespace axfold::cpu
