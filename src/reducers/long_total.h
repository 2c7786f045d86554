// A total that never rounds: a fixed-point number that spans all of float64 (Kulisch's
// accumulator). It is scalar code for either device. Each digit holds 32 bits in 64, so a term
// touches three, and carries can wait.
#pragma once

#include <cmath>
#include <cstring>

#include "reducers/exact_rounding.h"
#include "reducers/inline.h"
#include "reducers/strict_math.h"

namespace axfold::reducers {

struct LongTotal {
  // Bit p weighs 2^(p - kUnitBit). Bit 0 is half of the least float, which rounding needs.
  static constexpr int kUnitBit = 1075;
  static constexpr int kDigits = 69;  // for 2^63 of the greatest float, and a sign

  int64_t digits[kDigits];
  int64_t count;  // of elements
  // What IEEE addition makes of the elements, if all that are finite but -0 count as +0.
  double special;
  int64_t uncarried;  // terms since the last carry

  AXFOLD_INLINE void clear() {
    for (int64_t& digit : digits) digit = 0;
    count = uncarried = 0;
    special = -0.0;
  }

  // These three do not count an element.
  AXFOLD_INLINE void add(double x) {
    uint64_t raw;
    memcpy(&raw, &x, sizeof raw);
    const int exponent = static_cast<int>(raw >> 52 & 0x7ff);
    if (exponent == 0x7ff || x == 0) {
      special += x;
      return;
    }
    const uint64_t fraction = raw & ((uint64_t{1} << 52) - 1);
    add_at(exponent == 0 ? 1 : exponent, fraction | uint64_t{exponent != 0} << 52, raw >> 63 != 0);
  }
  AXFOLD_INLINE void add(uint64_t x) { add_at(kUnitBit, x, false); }
  AXFOLD_INLINE void add(int64_t x) {
    add_at(kUnitBit, x < 0 ? -static_cast<uint64_t>(x) : x, x < 0);
  }

  AXFOLD_INLINE void merge(const LongTotal& other) {
    for (int i = 0; i < kDigits; ++i) digits[i] += other.digits[i];
    count += other.count;
    special += other.special;
    carry();
  }

  // Leaves every digit with the sign of the whole, and under 2^32 in magnitude.
  AXFOLD_INLINE void carry_magnitude() {
    carry();
    if (digits[kDigits - 1] >= 0) return;
    negate();
    carry();
    negate();
  }

  // The total is used up.
  AXFOLD_INLINE double rounded(const ExactRounding& rounding) {
    if (rounding.has_initial) {
      add(rounding.initial[0]);
      add(rounding.initial[1]);
    }
    if (count == 0 && !rounding.has_initial) return rounding.is_mean ? NAN : 0.0;
    if (special != 0) return special;
    carry();
    const bool is_negative = digits[kDigits - 1] < 0;
    if (is_negative) {
      negate();
      carry();
    }
    int top = kDigits - 1;
    while (top >= 0 && digits[top] == 0) --top;
    if (top < 0) return special;
    const double magnitude = quotient(top, rounding.is_mean ? count : 1, rounding.to_odd);
    return is_negative ? -magnitude : magnitude;
  }

 private:
  AXFOLD_INLINE void add_at(int bit, uint64_t magnitude, bool is_negative) {
    const uint64_t upper = magnitude >> (32 - bit % 32);
    const int64_t flip = is_negative ? -1 : 0;
    const auto put = [&](int digit, uint64_t part) AXFOLD_LAMBDA {
      digits[bit / 32 + digit] += (static_cast<int64_t>(part & 0xffffffff) ^ flip) - flip;
    };
    put(0, magnitude << bit % 32);
    put(1, upper);
    put(2, upper >> 32);
    special += 0.0;
    if (++uncarried == 1 << 29) carry();
  }

  AXFOLD_INLINE void carry() {
    int64_t carried = 0;
    for (int i = 0; i < kDigits - 1; ++i) {
      carried += digits[i];
      digits[i] = carried & 0xffffffff;
      carried >>= 32;
    }
    digits[kDigits - 1] += carried;
    uncarried = 0;
  }

  AXFOLD_INLINE void negate() {
    for (int64_t& digit : digits) digit = -digit;
  }

  // Long division, from digit `top` until there are 53 bits and one to round by.
  AXFOLD_INLINE double quotient(int top, uint64_t divisor, bool to_odd) const {
    uint64_t result = 0;
    uint64_t remainder = 0;
    int bit = 32 * (top + 1);
    while (result >> 53 == 0 && bit > 0) {
      --bit;
      remainder = 2 * remainder + (digits[bit / 32] >> bit % 32 & 1);
      const bool goes = remainder >= divisor;
      result = 2 * result + goes;
      remainder -= goes ? divisor : 0;
    }
    bool has_more = remainder != 0 || (digits[bit / 32] & ((int64_t{1} << bit % 32) - 1)) != 0;
    for (int i = 0; i < bit / 32; ++i) has_more |= digits[i] != 0;
    const bool has_half = (result & 1) != 0;
    result >>= 1;
    if (to_odd) {
      result |= has_half || has_more;
    } else {
      result += has_half && (has_more || (result & 1) != 0);
    }
    return std::ldexp(static_cast<double>(result), bit + 1 - kUnitBit);
  }
};

}  // namespace axfold::reducers
