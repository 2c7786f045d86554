// The arithmetic of a cumulative sum.
//
// A slice is cut into *legs* of 128 elements, counted from its first. An output is the *carry*,
// which is the total of all earlier legs, plus the leg's own total so far. Legs can thus be done
// side by side, and the order is the same for every layout and length.
//
// A total that goes on is always the very number that the last output was made of, and rounding
// never reverses an order. So input that is never negative gives output that never falls.
#pragma once

#include "reducers/total.h"

namespace axfold::reducers {

// For float32, added in float64, and for uint64, which serves all integers. A group of 8 is summed
// as Sklansky's network: the second half of every power of two adds the last total of the first.
template <class V>
struct RunningTotal {
  using T = ElementOf<V>;
  using S = As<V, std::conditional_t<kIsFloat<T>, double, uint64_t>>;
  using State = S;  // a leg's total, or a carry

  AXFOLD_INLINE static S zero() { return static_cast<ElementOf<S>>(-0.0); }
  AXFOLD_INLINE static State start() { return zero(); }
  AXFOLD_INLINE static S term(const auto& x) { return to<ElementOf<S>>(x); }
  AXFOLD_INLINE static V output(const State& carry, S within_leg) {
    return to<T>(carry + within_leg);
  }

  // Takes in x(0) to x(size - 1), and calls put(k, the leg's total so far) for each.
  AXFOLD_INLINE static void take(State& leg, int size, const auto& x, const auto& put) {
    const S before = leg;
    const auto give = [&](int k, S prefix) AXFOLD_LAMBDA {
      leg = before + prefix;
      put(k, leg);
      return k + 1 == size;
    };
    S half = zero();
    const auto take_four = [&](int k, const auto& from_half) AXFOLD_LAMBDA {
      const S first = term(x(k));
      if (give(k, from_half(first))) return true;
      const S pair = first + term(x(k + 1));
      if (give(k + 1, from_half(pair))) return true;
      const S third = term(x(k + 2));
      if (give(k + 2, from_half(pair + third))) return true;
      half = from_half(pair + (third + term(x(k + 3))));
      return give(k + 3, half);
    };
    if (take_four(0, [](S prefix) AXFOLD_LAMBDA { return prefix; })) return;
    take_four(4, [&](S prefix) AXFOLD_LAMBDA { return half + prefix; });
  }

  AXFOLD_INLINE static void add(State& carry, const State& leg) { carry = carry + leg; }
};

// float64 has no wider type, so each total keeps what its roundings added. That is kept as an
// excess, to be subtracted, which leaves -0 as it is.
template <class V>
requires std::is_same_v < ElementOf<V>,
double > struct RunningTotal<V> {
  using State = Pair<V, V>;  // a sum, and its excess

  AXFOLD_INLINE static State start() { return {-0.0, 0}; }
  AXFOLD_INLINE static V output(const State& carry, V within_leg) {
    return carry.first + (within_leg - carry.second);
  }

  AXFOLD_INLINE static void take(State& leg, int size, const auto& x, const auto& put) {
#pragma GCC unroll 2
    for (int k = 0; k < size; ++k) {
      const auto [sum, lost] = two_sum(leg.first, V(x(k)));
      leg = {sum, leg.second - lost};
      put(k, value_of(leg));
    }
  }

  AXFOLD_INLINE static void add(State& carry, const State& leg) {
    const auto [sum, lost] = two_sum(carry.first, value_of(leg) - carry.second);
    carry = {sum, select(is_finite(lost), V(0) - lost, V(0))};
  }

 private:
  AXFOLD_INLINE static V value_of(const State& leg) {
    return select(is_finite(leg.first), leg.first - leg.second, leg.first);
  }
};

}  // namespace axfold::reducers
