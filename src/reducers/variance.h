// Variance in one pass. It stands outside the families because several are made of it.
//
// A state sums, in float64, the deviations from a pivot and their squares. The pivot starts amid
// the first group, so a constant gives exactly 0 and an offset cancels before anything is squared.
// What cancels at the end is the part of the squares that the pivot's distance from the mean put
// there. Once that part passes three quarters, the pivot has *strayed*, and is moved to the mean.
// So rounding errors are magnified only a few times, whatever the length and whatever comes first.
// For the pivot to stray again, the count must grow fourfold, so this is rare on any data.
#pragma once

#include "reducers/derivative.h"
#include "reducers/elementary.h"

namespace axfold::reducers {

// The variance times the square of the count, from the sums of some deviations and of their
// squares.
template <class D>
AXFOLD_INLINE D spread_of(D count, D sum, D squares) {
  const D spread = count * squares - sum * sum;
  return zero_where((spread < 0) & is_finite(spread), abs(spread));
}

template <Nan kNan, class D>
AXFOLD_INLINE D variance_from(D count, D sum, D squares, const Counts& counts) {
  const D freedom = count - counts.correction;
  // As in NumPy, too few elements give x / 0 in the plain form and NaN in the other.
  const D result = spread_of(count, sum, squares) / (count * zero_where(freedom < 0, freedom));
  if constexpr (kNan == Nan::kWins) return result;
  return select(freedom > 0, result, D(std::numeric_limits<double>::quiet_NaN()));
}

template <class V, Nan kNan>
struct Variance : Reducer<Variance<V, kNan>> {
  static constexpr Scaling kScaling[2] = {{2, true}};
  using D = As<V, double>;
  using Powers = Pair<D, D>;  // of deviations: their sum, and that of their squares

  static constexpr bool kIsNarrow = sizeof(ElementOf<V>) < 8;
  static constexpr bool kCountVaries = kNan == Nan::kSkipped;  // from slice to slice
  static constexpr bool kExpands = kIsNarrow && kNan == Nan::kWins;
  static constexpr Filler kFiller = kExpands ? Filler::kZero : Filler::kNone;
  // n elements magnify errors at most n times. A narrower result can afford that for this many.
  static constexpr double kUnwatchedCount = kIsNarrow ? 0x1p15 : 0;

  struct State {
    D count, pivot;
    Total<V> sum, squares;
    AXFOLD_INLINE void visit(auto&& f) {
      f(count);
      f(pivot);
      sum.visit(f);
      squares.visit(f);
    }
  };

  AXFOLD_INLINE static State start() { return {0, 0, Total<V>::zero(), Total<V>::zero()}; }

  AXFOLD_INLINE static auto strays(const State& state) {
    return state.sum.sum * state.sum.sum > state.count * state.squares.sum * 0.75;
  }
  AXFOLD_INLINE static bool any_strays(const State& state) {
    return (kUnwatchedCount == 0 || any(state.count > kUnwatchedCount)) && any(strays(state));
  }
  AXFOLD_INLINE static D better_pivot(const State& state) {
    const D mean = state.pivot + state.sum.value() / state.count;
    return select(strays(state) & (state.count > kUnwatchedCount),
                  to<double>(to<Working<ElementOf<V>>>(mean)), state.pivot);
  }

  // Lanes whose pivot stays keep their values.
  AXFOLD_INLINE static void move(State& state, D pivot) {
    const Powers change = change_of(state, pivot);
    state.sum.add_roughly(change.first);
    state.squares.add_roughly(change.second);
    state.pivot = pivot;
  }

  // What another pivot would add to the two totals.
  AXFOLD_INLINE static Powers change_of(const State& state, D pivot) {
    const D gap = zero_where(state.count == 0, state.pivot - pivot);
    const D sum = state.sum.rough_value();
    const D shift = state.count * gap;
    return {shift, gap * (sum + (sum + shift))};
  }

  AXFOLD_INLINE static State joined(State state, const State& other) {
    const Powers change = change_of(other, state.pivot);
    state.count = state.count + other.count;
    state.sum.add_roughly(other.sum.rough_value() + change.first);
    state.squares.add_roughly(other.squares.rough_value() + change.second);
    return state;
  }

  // Amid a group's numbers.
  AXFOLD_INLINE static D middle(const auto& x) {
    const auto wide = [](auto value) AXFOLD_LAMBDA { return to<double>(value); };
    return tree(x, wide, [](D a, D b) AXFOLD_LAMBDA {
      if constexpr (kNan == Nan::kWins) return (a + b) * 0.5;
      return (select(is_nan(a), b, a) + select(is_nan(b), a, b)) * 0.5;
    });
  }

  // Counts the group too.
  AXFOLD_INLINE static Powers powers_of_deviations(State& state, const auto& x) {
    if (any(state.count == 0)) state.pivot = select(state.count == 0, middle(x), state.pivot);
    if constexpr (kNan == Nan::kWins) state.count = state.count + x.size;
    const auto powers = [&](auto element) AXFOLD_LAMBDA {
      const D value = to<double>(element);
      D deviation = value - state.pivot;
      if constexpr (kNan == Nan::kSkipped) {
        deviation = zero_where(is_nan(value), deviation);
        state.count = select(is_nan(value), state.count, state.count + 1);
      }
      return Powers{deviation, deviation * deviation};
    };
    return tree(x, powers, kAddPairs);
  }

  // The same in half the operations, for a pivot p that is a float32 as the elements are:
  //
  //   Σ(x - p) = Σx - np        Σ(x - p)² = Σx² - np² - 2pΣ(x - p)
  //
  // If they all lie in two neighbouring binades, each is a whole number of units below 2^25, so
  // float64 holds every step exactly. If not, some deviation is a quarter of the largest of them,
  // and only a few of the 29 spare bits cancel.
  AXFOLD_INLINE static Powers powers_by_expansion(State& state, const auto& x) {
    const D first = x.size > 1 ? to<double>(x[0]) : to<double>(last_of(x));
    return powers_by_expansion(state, x, first, count_of<D>(x));
  }

  // Of a group that has `count` elements, and else zeros.
  AXFOLD_INLINE static Powers powers_by_expansion(State& state, const auto& x, D first, D count) {
    state.pivot = select(state.count == 0, first, state.pivot);
    state.count = state.count + count;
    D sum = state.pivot * (D(0) - count);
    D squares = state.pivot * sum;
    for_each_element(x, [&](auto value) AXFOLD_LAMBDA {
      sum = sum + to<double>(value);
      add_exact_square(squares, value);
    });
    return {sum, squares - (state.pivot + state.pivot) * sum};
  }

  AXFOLD_INLINE static Powers powers_of(State& state, const auto& x) {
    if constexpr (kExpands) {
      return powers_by_expansion(state, x);
    } else {
      return powers_of_deviations(state, x);
    }
  }

  AXFOLD_INLINE static void fold(State& state, const auto& x) { add(state, powers_of(state, x)); }

  AXFOLD_INLINE static void add(State& state, const Powers& powers) {
    state.sum.add_roughly(powers.first);
    state.squares.add_roughly(powers.second);
    if (any_strays(state)) [[unlikely]] {
      move(state, better_pivot(state));
    }
  }

  // The other state may be far the larger, so a pivot that strays is moved before they join.
  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    state.pivot = select(state.count == 0, other.pivot, state.pivot);
    State both = joined(state, other);
    if (any_strays(both)) [[unlikely]] {
      move(state, better_pivot(both));
      both = joined(state, other);
    }
    state = both;
  }

  AXFOLD_INLINE static void rescale(State& state, D factor) {
    state.pivot = state.pivot * factor;
    state.sum.scale(factor);
    state.squares.scale(factor);
    state.squares.scale(factor);
  }

  AXFOLD_INLINE static D variance(const State& state, const Counts& counts) {
    const D sum = state.sum.rough_value();
    const D squares = state.squares.rough_value();
    if constexpr (kIsNarrow && kNan == Nan::kWins) {
      // With bits to spare, a product is as good as a quotient and several times quicker.
      const double freedom = counts.elements - counts.correction;
      return spread_of(state.count, sum, squares) *
             (1 / (counts.elements * (freedom < 0 ? 0 : freedom)));
    } else {
      return variance_from<kNan>(state.count, sum, squares, counts);
    }
  }

  AXFOLD_INLINE static V finish(const State& state, const Counts& counts) {
    return to<ElementOf<V>>(variance(state, counts));
  }
};

template <class V, class Base>
struct Deviation : Base {
  static constexpr Scaling kScaling[2] = {{1, true}};

  AXFOLD_INLINE static V finish(const typename Base::State& state, const Counts& counts) {
    return root_as<ElementOf<V>>(Base::variance(state, counts));
  }
};

// From exact totals. Measured from the integer nearest the mean, at most half of the squares
// cancel.
template <class U>
AXFOLD_INLINE auto integer_variance(U total, U total_squares, U count, auto real_count,
                                    const Counts& counts) {
  using D = As<U, double>;
  const auto real = [](U whole) AXFOLD_LAMBDA { return to<double>(bits<int64_t>(whole)); };
  const D rounder = Format<double>::kRounder;
  const D mean = real(total) * (1 / real_count);
  const U pivot = bits<uint64_t>(mean + rounder) - bits<uint64_t>(rounder);
  const U sum = total - pivot * count;
  const U squares = total_squares - pivot * (total + sum);
  return variance_from<Nan::kWins>(D(real_count), real(sum), real(squares), counts);
}

// ---- Gradients

// What the rounding of a mean lost is kept this much too large, since it may be below every float.
template <class T>
inline constexpr T kLostLift = uint64_t{1} << Format<T>::kFractionBits;

// The mean, and what its rounding lost, times kLostLift. `sum` is of the deviations from a pivot.
template <class V, class D>
AXFOLD_INLINE Pair<V, V> centre_of(D pivot, D sum, D count) {
  using T = ElementOf<V>;
  const D offset = sum / count;
  const V mean = to<T>(pivot + offset);
  const D lost = ((pivot - to<double>(mean)) + offset) * kLostLift<T>;
  const D remainder = (sum - offset * count) * kLostLift<T>;  // of a subnormal offset
  return {mean, to<T>(lost + remainder / count)};
}

template <class V, class Base>
struct Centre : Base {
  static constexpr Scaling kScaling[2] = {{1}, {1}};

  AXFOLD_INLINE static auto finish(const typename Base::State& state, const Counts& /*counts*/) {
    return centre_of<V>(state.pivot, state.sum.rough_value(), state.count);
  }
};

// What divides a deviation in the gradient of a standard deviation. Where the count varies, each
// slice has its own degrees of freedom, and this takes in their share of the slice's length.
template <class V, class Base>
struct RescaledDeviation : Base {
  static constexpr Scaling kScaling[2] = {{1, true}, {1, true}};

  AXFOLD_INLINE static auto finish(const typename Base::State& state, const Counts& counts) {
    auto radicand = Base::variance(state, counts);
    if constexpr (Base::kCountVaries) {
      const auto share = (state.count - counts.correction) / (counts.elements - counts.correction);
      radicand = radicand * (share * share);
    }
    return root_and_rescaled<ElementOf<V>>(radicand);
  }
};

// (x - mean) * scale, for a power of two. first() and second() are those of Centre.
template <class V>
AXFOLD_INLINE V deviation_of(const auto& at, V scale) {
  return (at.x() * scale - at.first() * scale) -
         at.second() * (scale * (1 / kLostLift<ElementOf<V>>));
}

// (x - mean) * weight, though the difference may overflow.
template <class V>
AXFOLD_INLINE V deviation_times(const auto& at, V weight) {
  const V deviation = deviation_of(at, V(1));
  if (all(is_finite(deviation))) return deviation * weight;
  return select(is_finite(deviation), deviation * weight, deviation_of(at, V(0.5F)) * weight * 2);
}

}  // namespace axfold::reducers
