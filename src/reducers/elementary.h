// Powers of two, exp and log on lanes. They are our own so that every target gives the same bits.
#pragma once

#include "reducers/reducer.h"

namespace axfold::reducers {

template <class T>
struct Format;

template <>
struct Format<float> {
  static constexpr int kFractionBits = 23;
  static constexpr float kBias = 127;
  static constexpr float kRounder = 0x1.8p23F;     // adding it leaves an integer in the low bits
  static constexpr float kLn2High = 0x1.62e4p-1F;  // short, so that its multiples are exact
  static constexpr float kLn2Low = 0x1.7f7d1cp-20F;
  static constexpr float kExpFloor = -130;  // below this, no sum of exps is even subnormal
  static constexpr int kExpDegree = 7;
};

template <>
struct Format<double> {
  static constexpr int kFractionBits = 52;
  static constexpr double kBias = 1023;
  static constexpr double kRounder = 0x1.8p52;
  static constexpr double kLn2High = 0x1.62e42feep-1;
  static constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
  static constexpr double kExpFloor = -752;
  static constexpr int kExpDegree = 13;
};

// 2^k, from k + bias + rounder. k is an integer in the normal range.
template <class V>
AXFOLD_INLINE V power_from_biased(V biased) {
  using T = ElementOf<V>;
  constexpr int kShift = Format<T>::kFractionBits;
  return bits<T>(shift_left<kShift>(bits<Signed<sizeof(T)>>(biased)));
}

template <class V>
AXFOLD_INLINE V power_of_two(V k) {
  using F = Format<ElementOf<V>>;
  return power_from_biased(k + (F::kRounder + F::kBias));
}

// fraction * 2^exponent, with a range that products of floats cannot leave.
template <class V>
struct Scaled {
  V fraction;
  V exponent;
};

// Neither zero, infinity nor NaN.
template <class V>
AXFOLD_INLINE auto is_ordinary(V x) {
  return is_finite(x) & (abs(x) > 0);
}

// Brings a normal number's magnitude into [1, 2). Zero, infinity and NaN stay as they are.
template <class V>
AXFOLD_INLINE Scaled<V> split_normal(V x) {
  using T = ElementOf<V>;
  using U = std::make_unsigned_t<Signed<sizeof(T)>>;
  constexpr int kBits = Format<T>::kFractionBits;
  constexpr U kExponentField = (~U{0} >> (kBits + 1)) << kBits;
  constexpr T kWhole = U{1} << kBits;  // its low bits count in ones
  const auto raw = bits<U>(x);
  const V fraction = bits<T>((raw & ~kExponentField) | bits<U>(V(1)));
  const V biased = bits<T>(shift_right<kBits>(raw & kExponentField) | bits<U>(V(kWhole)));
  return {select(is_ordinary(x), fraction, x), biased - (kWhole + Format<T>::kBias)};
}

// The same for any number: an exact shift makes subnormals normal.
template <class V>
AXFOLD_INLINE Scaled<V> split(V x) {
  const auto small = abs(x) < 1;
  const Scaled<V> parts = split_normal(x * select(small, V(0x1p64F), V(1)));
  return {parts.fraction, select(small, parts.exponent - 64, parts.exponent)};
}

// For a fraction near 1, in two steps, of which only the second can round.
template <class V>
AXFOLD_INLINE V value_of(const Scaled<V>& number) {
  constexpr auto kStep = Format<ElementOf<V>>::kBias - 23;
  const V first = max(min(number.exponent, V(kStep)), V(-kStep));
  const V second = max(min(number.exponent - first, V(kStep)), V(-kStep));
  return number.fraction * power_of_two(first) * power_of_two(second);
}

// Terms of a sum of exps are this much too large, so that none is subnormal.
inline constexpr int kExpLiftBits = 64;
inline constexpr double kExpLift = 0x1p64;

// exp(x) * kExpLift = power * (1 + excess)
template <class V>
struct Exponential {
  V power;
  V excess;
};

template <class T, int kTerm>
inline constexpr T kExpCoefficient = [] {
  double factorial = 1;
  for (int i = 2; i <= kTerm; ++i) factorial *= i;
  return static_cast<T>(1 / factorial);
}();

template <class T, int kTerm, class V>
AXFOLD_INLINE V exp_series_from(V r) {
  if constexpr (kTerm == Format<T>::kExpDegree) {
    return V(kExpCoefficient<T, kTerm>);
  } else {
    return mul_add(exp_series_from<T, kTerm + 1>(r), r, V(kExpCoefficient<T, kTerm>));
  }
}

// The same two terms at a time, which makes a shorter chain.
template <class T, int kTerm, class V>
AXFOLD_INLINE V exp_series_in_pairs_from(V r, V square) {
  const V pair = mul_add(V(kExpCoefficient<T, kTerm + 1>), r, V(kExpCoefficient<T, kTerm>));
  if constexpr (kTerm + 1 == Format<T>::kExpDegree) {
    return pair;
  } else {
    return mul_add(exp_series_in_pairs_from<T, kTerm + 2>(r, square), square, pair);
  }
}

// The k whose k ln 2 is nearest to a difference in [kExpFloor, 0], and 2^k * kExpLift.
template <class V>
AXFOLD_INLINE Pair<V, V> octave_of(V difference) {
  using T = ElementOf<V>;
  constexpr T kOffset = Format<T>::kRounder + Format<T>::kBias + kExpLiftBits;
  const V biased = mul_add(difference, V(static_cast<T>(1.4426950408889634)), V(kOffset));
  return {biased - kOffset, power_from_biased(biased)};
}

// exp(difference + lost) to an ulp, for a difference in [kExpFloor, 0] and what its rounding lost.
template <class V>
AXFOLD_INLINE Exponential<V> exp_of_parts(V difference, V lost) {
  using F = Format<ElementOf<V>>;
  const auto [k, power] = octave_of(difference);
  const V r = mul_add(k, V(-F::kLn2High), difference) + mul_add(k, V(-F::kLn2Low), lost);
  return {power, mul_add(exp_series_from<ElementOf<V>, 2>(r), r * r, r)};
}

template <class V>
AXFOLD_INLINE Exponential<V> exp_of_difference(V x, V top) {
  const V difference = x - top;
  return exp_of_parts(difference, (x - difference) - top);
}

// exp(x - top) * kExpLift for any x <= top, unless both are the same infinity.
template <class V>
AXFOLD_INLINE V lifted_exp(V x, V top) {
  const auto [power, excess] = exp_of_difference(x, top);
  return zero_where(x - top < Format<ElementOf<V>>::kExpFloor, mul_add(power, excess, power));
}

// log(1 + x) in float64 for finite x >= 0, to an ulp, from log f = 2 atanh((f - 1) / (f + 1)).
template <class D>
AXFOLD_INLINE D log_one_plus(D x) {
  using F = Format<double>;
  const D whole = x + 1;
  const D lost = (x - (whole - 1)) / whole;
  const D k = split_normal(whole * 0x1.6a09e667f3bcdp0).exponent;  // so that f lies in [√½, √2)
  const D excess = whole * power_of_two(D(0) - k) - 1;
  const D s = excess / (excess + 2);
  D series = 0;
  for (int odd = 21; odd >= 3; odd -= 2) series = (series + 2.0 / odd) * (s * s);
  return k * F::kLn2High + (excess - (s * (excess - series) - (lost + k * F::kLn2Low)));
}

}  // namespace axfold::reducers
