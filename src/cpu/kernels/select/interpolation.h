// The result that lies between two neighbours.
#pragma once

#include "cpu/kernels/conversions.h"
#include "cpu/kernels/select/vectors.h"

namespace axfold::cpu::AXFOLD_TARGET {

// From the nearer end, so that the result lies between the two. A midpoint is rounded once. Where
// the difference overflows, or an end is infinite, the weighted sum gives the limit. A fraction
// that is NaN marks a slice with no result.
template <class V>
AXFOLD_INLINE V between(V a, V b, V fraction) {
  const V rest = V(1) - fraction;
  V result = select(fraction < 0.5, a + (b - a) * fraction, b - (b - a) * rest);
  result = select(fraction == 0.5, (a + b) * 0.5, result);
  if (!all(is_finite(result))) result = select(is_finite(result), result, a * rest + b * fraction);
  return select((fraction == 0) | ((a == b) & (fraction < 0.5)), a, result);
}

template <class Float>
void interpolate_as(std::byte* lower, const std::byte* upper, const double* fractions,
                    int64_t count) {
  constexpr int kLanes = kWidth<FloatOf<Float>>;
  using Elements = Lanes<Float, kLanes>;
  for (int64_t at = 0; at < count; at += kLanes) {
    const auto fraction =
        Lanes<double, kLanes>::load(reinterpret_cast<const std::byte*>(fractions + at));
    if (sizeof(Float) < 8 && !any(fraction > 0)) continue;
    const int64_t offset = at * int64_t{sizeof(Float)};
    const auto a = to<double>(Elements::load(lower + offset));
    const auto b = to<double>(Elements::load(upper + offset));
    to<Float>(between(a, b, fraction)).store(lower + offset);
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

AXFOLD_INLINE void with_float(DType dtype, const auto& visit) {
  if (dtype == DType::kFloat16) return visit(Float16());
  if (dtype == DType::kBFloat16) return visit(BFloat16());
  if (dtype == DType::kFloat32) return visit(0.0F);
  visit(0.0);
}

inline void interpolate(std::byte* lower, const std::byte* upper, const double* fractions,
                        int64_t count, DType dtype) {
  with_float(dtype,
             [&]<class Float>(Float) { interpolate_as<Float>(lower, upper, fractions, count); });
}

inline void average(std::byte* lower, const std::byte* upper, int64_t count, DType dtype) {
  with_float(dtype, [&]<class Float>(Float) { average_as<Float>(lower, upper, count); });
}

}  // namespace axfold::cpu::AXFOLD_TARGET
