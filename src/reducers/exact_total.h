// The quick way to an exactly rounded sum or mean, which nearly always works, and knows when it has
// not. long_total.h takes the slices that it leaves.
//
// A total is two floats, of which the second takes exactly what the first rounds away. What the
// second rounds away in turn is only bounded. If that is nothing, the total is exact, and even a
// tie is settled. If not, the result stands when both ends of the bound round alike.
#pragma once

#include "reducers/exact_rounding.h"
#include "reducers/total.h"

namespace axfold::reducers {

template <class D>
struct ExactTotal {
  D high, low;
  D lost;     // the true total is within this of their sum
  D special;  // the sum of the infinities and NaNs
  D count;

  AXFOLD_INLINE void visit(auto&& f) {
    f(high);
    f(low);
    f(lost);
    f(special);
    f(count);
  }
  AXFOLD_INLINE void add(D term) {
    const auto [sum, error] = two_sum(high, term);
    high = sum;
    add_to_low(error);
  }
  AXFOLD_INLINE void add_to_low(D term) {
    const auto [sum, error] = two_sum(low, term);
    low = sum;
    lost = lost + abs(error);
  }
  AXFOLD_INLINE void note_special(D term) { special = special + zero_where(is_finite(term), term); }
};

// Which elements are no part of the total.
enum class Gaps : uint8_t { kNone, kNan, kMasked };

// The plain float64 sums of a *run* of up to 64 floats, with the extremes of their magnitudes. If
// those are close enough, the sums cannot have been rounded.
inline constexpr int64_t kRunSteps = 64;

template <class V>
struct ExactRun {
  using D = As<V, double>;
  using U = As<V, uint32_t>;

  D sum = -0.0;
  U least = ~uint32_t{0};  // less 1, so that a zero is not the least
  U greatest = 0;

  AXFOLD_INLINE void add(const auto& x) {
    const auto magnitude = [](V value) AXFOLD_LAMBDA { return bits<uint32_t>(abs(value)); };
    for_each_element(x, [&](V value) AXFOLD_LAMBDA {
      greatest = max(greatest, magnitude(value));
      least = min(least, magnitude(value) - 1);
    });
    sum = sum + tree(
                    x, [](auto value) AXFOLD_LAMBDA { return to<double>(value); }, kAdd);
  }

  // Returns false, and does nothing, unless the sums are exact: 24 bits, 6 of carries and 23 more.
  AXFOLD_INLINE bool join(ExactTotal<D>& total) const {
    const auto is_number = bits<int32_t>(greatest) < 0x7f800000;
    const auto is_narrow = bits<int32_t>(greatest - least) < (23 << 23);
    if (!all(is_number & is_narrow)) [[unlikely]] {
      if (!all(is_narrow | ~is_number)) return false;
      total.note_special(sum);
    }
    total.add(sum);
    return true;
  }
};

// A float64 is cut into its upper 26 bits and the other 27, which are summed apart.
template <class V>
requires(sizeof(ElementOf<V>) == 8) struct ExactRun<V> {
  V upper = -0.0;
  V excess = 0;                 // of the upper parts over the elements, which leaves -0 as it is
  V least = kInfinity<double>;  // a little less, but for a zero, which becomes huge
  V greatest = 0;

  AXFOLD_INLINE void add(const auto& x) {
    const auto parts = [&](V value) AXFOLD_LAMBDA {
      const auto raw = bits<uint64_t>(value);
      greatest = max(greatest, abs(value));
      least = min(least, bits<double>((raw - 1) & uint64_t{0x7fe} << 52));
      const V part = bits<double>(raw & ~uint64_t{0} << 27);
      return Pair<V, V>{part, part - value};
    };
    const auto [uppers, excesses] = tree(x, parts, kAddPairs);
    upper = upper + uppers;
    excess = excess + excesses;
  }

  // 27 bits, 6 of carries and 20 more.
  AXFOLD_INLINE bool join(ExactTotal<V>& total) const {
    if (!all((greatest < least * 0x1p20) & is_finite(upper + excess))) return false;
    total.add(upper);
    total.add(excess * -1);
    return true;
  }
};

// Of float32, float64, int64 or uint64.
template <class V, Gaps kGaps>
struct ExactSum : Reducer<ExactSum<V, kGaps>> {
  using T = ElementOf<V>;
  using D = As<V, double>;
  using State = ExactTotal<D>;
  static constexpr bool kOrderFree = true;
  static constexpr bool kWeighed = kGaps == Gaps::kMasked;

  // Only -0 leaves every total as it is.
  AXFOLD_INLINE static State start() { return {-0.0, 0, 0, 0, 0}; }

  AXFOLD_INLINE static void fold(State& state, const auto& group) {
    const auto x = filled(group, state.count);
    if constexpr (std::is_same_v<T, double>) {
      for_each_element(x, [&](V value) AXFOLD_LAMBDA { state.add(value); });
      if (all(is_finite(state.high))) return;
      for_each_element(x, [&](V value) AXFOLD_LAMBDA { state.note_special(value); });
    } else if constexpr (std::is_same_v<T, float>) {
      ExactRun<V> run;
      run.add(x);
      if (run.join(state)) return;
      state.note_special(run.sum);
#pragma GCC unroll 1
      for (int k = 0; k < x.size - 1; ++k) state.add(to<double>(x[k]));
      state.add(to<double>(last_of(x)));
    } else {  // the halves of a group add up exactly, and then fit a float64
      const auto high = [](V value) AXFOLD_LAMBDA { return shift_right<32>(value); };
      const auto low = [](V value) AXFOLD_LAMBDA { return value & 0xffffffff; };
      state.add(real(tree(x, high, kAdd)) * 0x1p32);
      state.add(real(tree(x, low, kAdd)));
    }
  }

  static constexpr int64_t kAttemptSteps = kIsFloat<T> && !kWeighed ? kRunSteps : 0;
  AXFOLD_INLINE static bool attempt(State& state, const auto& for_each_group) {
    ExactRun<V> run;
    D count = state.count;
    for_each_group([&](const auto& group) AXFOLD_LAMBDA { run.add(filled(group, count)); });
    if (!run.join(state)) return false;
    state.count = count;
    return true;
  }

  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    state.add(other.high);
    state.add_to_low(other.low);
    state.lost = state.lost + other.lost;
    state.special = state.special + other.special;
    state.count = state.count + other.count;
  }

 private:
  AXFOLD_INLINE static auto is_gap(const V& x) { return is_nan(x); }
  AXFOLD_INLINE static V value_of(const V& x) { return x; }
  template <class L>
  AXFOLD_INLINE static auto is_gap(const Weighed<L>& x) {
    return V(x.weight) == 0;
  }
  template <class L>
  AXFOLD_INLINE static V value_of(const Weighed<L>& x) {
    return x.value;
  }
  AXFOLD_INLINE static D real(V x) {
    if constexpr (kIsFloat<T>) {
      return to<double>(x);
    } else {
      return to<double>(bits<int64_t>(x));
    }
  }

  // A group with -0 in its gaps. The other elements are counted.
  AXFOLD_INLINE static auto filled(const auto& x, D& count) {
    if constexpr (kGaps == Gaps::kNone) {
      count = count + x.size;
      return x;
    } else {
      const auto one = [](const auto& element)
                           AXFOLD_LAMBDA { return zero_where(is_gap(element), V(1)); };
      count = count + real(tree(x, one, kAdd));
      return mapped(x, [](const auto& element) AXFOLD_LAMBDA {
        return select(is_gap(element), V(static_cast<T>(-0.0)), value_of(element));
      });
    }
  }
};

// ---- Rounding

// dividend - quotient * divisor, which is exact unless it leaves the range.
template <bool kHasFma, class D>
AXFOLD_INLINE D remainder_of(D dividend, D quotient, D divisor) {
  if constexpr (kHasFma) return mul_add(D(0) - quotient, divisor, dividend);
  const auto upper_half = [](D x) AXFOLD_LAMBDA {  // Veltkamp's split, for Dekker's product
    const D spread = x * (0x1p27 + 1);
    return spread - (spread - x);
  };
  const D a = upper_half(quotient);
  const D b = upper_half(divisor);
  const D product = quotient * divisor;
  const D error = (((a * b - product) + a * (divisor - b)) + (quotient - a) * b) +
                  (quotient - a) * (divisor - b);
  return (dividend - product) - error;
}

// `high` becomes the nearest float to the sum of the two.
template <class D>
AXFOLD_INLINE void normalize(ExactTotal<D>& total) {
  const auto [sum, rest] = two_sum(total.high, total.low);
  total.high = select(total.low == 0, total.high, sum);
  total.low = rest;
}

template <bool kHasFma, class D>
AXFOLD_INLINE void divide_by_count(ExactTotal<D>& total) {
  const D first = total.high / total.count;
  const auto [left, error] =
      two_sum(remainder_of<kHasFma>(total.high, first, total.count), total.low);
  const D second = left / total.count;
  const D lost = total.lost + abs(error) + abs(remainder_of<kHasFma>(left, second, total.count));
  const auto is_tiny = [](D x) AXFOLD_LAMBDA { return (abs(x) < 0x1p-900) & (abs(x) > 0); };
  const auto underflows = is_tiny(total.high) | is_tiny(left) | is_tiny(lost);
  total.lost = select(underflows, D(kInfinity<double>), lost / total.count);
  total.high = first;
  total.low = second;
  normalize(total);
}

// Of a total that is normalized. Where it is in doubt, gives kUnsettledBits.
template <class D>
AXFOLD_INLINE D rounded(const ExactTotal<D>& total, bool to_odd) {
  const D value = total.high;
  const D rest = total.low;
  D result = value;
  auto agrees = total.lost == 0;
  if (to_odd) {
    const D inward = bits<double>((bits<uint64_t>(value) - 1) | 1);
    const D outward = bits<double>(bits<uint64_t>(value) | 1);
    const auto falls_short = ((rest > 0) & (value > 0)) | ((rest < 0) & (value < 0));
    result = select(rest == 0, value, select(falls_short, outward, inward));
    // Every float32, and every point halfway between two, has at most 25 bits.
    const auto cut = [](D x) AXFOLD_LAMBDA { return bits<double>(bits<int64_t>(x) & -(1 << 28)); };
    const D margin = total.lost * 2 + abs(value) * 0x1p-50;
    agrees = agrees | ((cut(value - margin) == cut(value + margin)) & (margin < abs(value)));
  } else {
    const D margin = total.lost * 2 + abs(rest) * 0x1p-50;
    agrees = agrees | ((value + (rest - margin) == value) & (value + (rest + margin) == value));
  }
  const D unsettled = bits<double>(As<D, uint64_t>(kUnsettledBits));
  result = select(agrees & is_finite(value) & is_finite(rest), result, unsettled);
  return select(total.special == 0, result, total.special);
}

}  // namespace axfold::reducers
