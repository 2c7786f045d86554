// Every dtype's values as one wide type, by arithmetic that shares nothing with the library.
#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "tensor/dtypes.h"

namespace axfold::test {

// It holds any element exactly, and any square of one without overflow.
using Real = long double;
static_assert(std::numeric_limits<Real>::digits >= 64);

inline constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
inline constexpr Real kNan = std::numeric_limits<Real>::quiet_NaN();

using enum DType;
inline constexpr std::array kFloats = {kFloat16, kBFloat16, kFloat32, kFloat64};

Real decode(DType dtype, uint64_t bits);
// Floats round to the nearest, ties to even. Integers are truncated, and wrap.
uint64_t encode(DType dtype, Real value);
inline Real rounded(DType dtype, Real value) { return decode(dtype, encode(dtype, value)); }

// The finite range.
Real highest(DType dtype);
Real lowest(DType dtype);

// The gap between neighbouring floats of this magnitude.
Real ulp(DType dtype, Real at);

}  // namespace axfold::test
