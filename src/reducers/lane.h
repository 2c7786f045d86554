// One lane of T, with what the reducers ask of lanes. It serves a GPU, where the threads are the
// vector, and the tests' model of the order of arithmetic.
#pragma once

#include <cmath>
#include <cstring>

#include "reducers/reducer.h"

namespace axfold::reducers {

template <class To, class From>
AXFOLD_INLINE To reinterpreted(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

struct Mask {
  bool set;

  AXFOLD_INLINE friend Mask operator&(Mask a, Mask b) { return {a.set && b.set}; }
  AXFOLD_INLINE friend Mask operator|(Mask a, Mask b) { return {a.set || b.set}; }
  AXFOLD_INLINE friend Mask operator~(Mask a) { return {!a.set}; }
  AXFOLD_INLINE friend bool any(Mask a) { return a.set; }
  AXFOLD_INLINE friend bool all(Mask a) { return a.set; }
};

// From float64 to float32.
enum class Rounding : uint8_t { kToNearest, kToOdd };

template <class T, Rounding kRounding = Rounding::kToNearest>
struct Lane {
  using Element = T;
  template <class Other>
  using With = Lane<Other, kRounding>;
  static constexpr bool kIsFloat = std::is_floating_point_v<T>;
  using Wrapping = std::conditional_t<kIsFloat, T, Unsigned<sizeof(T)>>;

  T value;

  Lane() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): a number stands for a lane of it
  AXFOLD_INLINE Lane(T value) : value(value) {}
  AXFOLD_INLINE void visit(auto&& f) { f(*this); }

#define AXFOLD_ARITHMETIC(op)                                                                \
  AXFOLD_INLINE friend Lane operator op(Lane a, Lane b) {                                    \
    return static_cast<T>(static_cast<Wrapping>(a.value) op static_cast<Wrapping>(b.value)); \
  }
  AXFOLD_ARITHMETIC(+)
  AXFOLD_ARITHMETIC(-)
  AXFOLD_ARITHMETIC(*)
  AXFOLD_ARITHMETIC(&)
  AXFOLD_ARITHMETIC(|)
  AXFOLD_ARITHMETIC(^)
#undef AXFOLD_ARITHMETIC

  AXFOLD_INLINE friend Lane operator/(Lane a, Lane b) { return a.value / b.value; }
  AXFOLD_INLINE friend Mask operator==(Lane a, Lane b) { return {a.value == b.value}; }
  AXFOLD_INLINE friend Mask operator<(Lane a, Lane b) { return {a.value < b.value}; }
  AXFOLD_INLINE friend Mask operator>(Lane a, Lane b) { return {a.value > b.value}; }

  AXFOLD_INLINE friend Lane select(Mask where, Lane yes, Lane no) {
    return where.set ? yes.value : no.value;
  }
  AXFOLD_INLINE friend Lane zero_where(Mask where, Lane a) { return select(where, T{0}, a); }
  AXFOLD_INLINE friend Lane min(Lane a, Lane b) { return select(b < a, b, a); }
  AXFOLD_INLINE friend Lane max(Lane a, Lane b) { return select(b > a, b, a); }
  AXFOLD_INLINE friend Lane abs(Lane a) {
    if constexpr (kIsFloat) {
      return std::fabs(a.value);
    } else {
      return select(a < 0, Lane(0) - a, a);
    }
  }
  AXFOLD_INLINE friend Lane sqrt(Lane a) { return std::sqrt(a.value); }
  AXFOLD_INLINE friend Lane mul_add(Lane a, Lane b, Lane c) {
    return std::fma(a.value, b.value, c.value);
  }
  AXFOLD_INLINE friend Lane whole_quotient(Lane a, double count) { return a.value / count; }
  AXFOLD_INLINE friend Mask is_nan(Lane a) { return ~(a == a); }
  AXFOLD_INLINE friend Mask is_finite(Lane a) { return abs(a) < kInfinity<T>; }
};

// Drops the low bits, and sets the last if any was set. Such a value reaches a 16-bit float as if
// it were rounded once.
AXFOLD_INLINE float rounded_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || !std::isfinite(nearest)) return nearest;
  const bool went_out = std::fabs(static_cast<double>(nearest)) > std::fabs(value);
  return reinterpreted<float>((reinterpreted<uint32_t>(nearest) - went_out) | 1U);
}

template <class To, class T, Rounding kRounding>
AXFOLD_INLINE Lane<To, kRounding> to(Lane<T, kRounding> a) {
  if constexpr (kRounding == Rounding::kToOdd && sizeof(To) < sizeof(T)) {
    return rounded_to_odd(a.value);
  } else {
    return static_cast<To>(a.value);
  }
}

template <class To, class T, Rounding kRounding>
AXFOLD_INLINE Lane<To, kRounding> bits(Lane<T, kRounding> a) {
  return reinterpreted<To>(a.value);
}

template <int kBits, class T, Rounding kRounding>
AXFOLD_INLINE Lane<T, kRounding> shift_left(Lane<T, kRounding> a) {
  return a.value << kBits;
}

template <int kBits, class T, Rounding kRounding>
AXFOLD_INLINE Lane<T, kRounding> shift_right(Lane<T, kRounding> a) {
  return a.value >> kBits;
}

}  // namespace axfold::reducers
