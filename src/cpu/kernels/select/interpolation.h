// The result that lies between two neighbours.
#pragma once

#include "cpu/kernels/conversions.h"
#include "cpu/kernels/select/vectors.h"

namespace axfold::cpu::AXFOLD_TARGET {

// From the nearer end, so that the result lies between the two. A midpoint is rounded once. Where
// the difference overflows, or an end is infinite, the weighted sum gives the limit. A fraction
// that is NaN marks a slice with no result.
inline void interpolate(double* lower, const double* upper, const double* fractions,
                        int64_t count) {
  using V = Keys<double>;
  for (int64_t at = 0; at < count; at += V::kLanes) {
    const V a = load(lower + at);
    const V b = load(upper + at);
    const V fraction = load(fractions + at);
    const V rest = V(1) - fraction;
    V result = select(fraction < 0.5, a + (b - a) * fraction, b - (b - a) * rest);
    result = select(fraction == 0.5, (a + b) * 0.5, result);
    if (!all(is_finite(result)))
      result = select(is_finite(result), result, a * rest + b * fraction);
    store(select((fraction == 0) | ((a == b) & (fraction < 0.5)), a, result), lower + at);
  }
}

// A float32 has the bits for a 16-bit sum to be rounded twice with no harm.
template <class Float>
void average_as(std::byte* lower, const std::byte* upper, int64_t count) {
  using Real = FloatOf<Float>;
  using Elements = Lanes<Float, kWidth<Real>>;
  for (int64_t at = 0; at < count * int64_t{sizeof(Float)}; at += Elements::kPartBytes) {
    const Keys<Real> a = to<Real>(Elements::load(lower + at));
    const Keys<Real> b = to<Real>(Elements::load(upper + at));
    to<Float>(select(is_finite(a + b), (a + b) * 0.5, a * 0.5 + b * 0.5)).store(lower + at);
  }
}

inline void average(std::byte* lower, const std::byte* upper, int64_t count, DType dtype) {
  if (dtype == DType::kFloat16) return average_as<Float16>(lower, upper, count);
  if (dtype == DType::kBFloat16) return average_as<BFloat16>(lower, upper, count);
  (dtype == DType::kFloat32 ? average_as<float> : average_as<double>)(lower, upper, count);
}

}  // namespace axfold::cpu::AXFOLD_TARGET
