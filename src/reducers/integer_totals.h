// Exact totals of integers and of their squares, which sums, norms and variances are made of.
#pragma once

#include "reducers/wrapping.h"

namespace axfold::reducers {

// Twice as wide as an element of 8 or 16 bits.
template <class V>
using Doubled = Signed<2 * sizeof(ElementOf<V>)>;

template <class V>
struct IntegerSum : Wrapping<V, IntegerSum<V>> {
  static constexpr Filler kFiller = Filler::kZero;
  static constexpr bool kHasStint = sizeof(ElementOf<V>) < 4;

  AXFOLD_INLINE static void fold(As<V, uint64_t>& state, const auto& x) {
    // A group of narrow integers fits 32 bits, and is widened once.
    using Narrow = std::conditional_t<sizeof(ElementOf<V>) < 4, int32_t, int64_t>;
    const auto term = [](auto value) AXFOLD_LAMBDA { return to<Narrow>(value); };
    state = state + bits<uint64_t>(to<int64_t>(tree(x, term, kAdd)));
  }

  template <class F>
  struct Stint {
    using State = As<F, Doubled<F>>;

    AXFOLD_INLINE static State start() { return 0; }
    AXFOLD_INLINE static void fold(State& state, const auto& x) {
      const auto term = [](auto value) AXFOLD_LAMBDA { return to<Doubled<F>>(value); };
      state = state + tree(x, term, kAdd);
    }
    AXFOLD_INLINE static auto widened(State state, int64_t /*index_stride*/) {
      return bits<uint64_t>(to<int64_t>(to<int32_t>(state)));
    }
  };
};

// For elements of up to 16 bits, whose squares fit 32.
template <class V>
struct NarrowSumSquares : Wrapping<V, NarrowSumSquares<V>> {
  static constexpr Filler kFiller = Filler::kZero;
  static constexpr bool kHasStint = true;

  template <class Wide>
  AXFOLD_INLINE static auto square(auto value) {
    const auto root = bits<std::make_unsigned_t<Wide>>(to<Wide>(value));
    return root * root;
  }

  AXFOLD_INLINE static void fold(As<V, uint64_t>& state, const auto& x) {
    // A group of the squares of bytes fits 32 bits too.
    using Term = std::conditional_t<sizeof(ElementOf<V>) == 1, uint32_t, uint64_t>;
    const auto term = [](auto value) AXFOLD_LAMBDA { return to<Term>(square<int32_t>(value)); };
    state = state + to<uint64_t>(tree(x, term, kAdd));
  }

  // A square fills its lane, so their total wraps. That of their upper halves says by how much.
  template <class F>
  struct Stint {
    using U = As<F, std::make_unsigned_t<Doubled<F>>>;
    using State = Pair<U, U>;
    static constexpr int kHalf = 8 * sizeof(ElementOf<F>);

    AXFOLD_INLINE static State start() { return {0, 0}; }
    AXFOLD_INLINE static void fold(State& state, const auto& x) {
      for_each_element(x, [&](auto value) AXFOLD_LAMBDA {
        const U term = square<Doubled<F>>(value);
        state = {state.first + term, state.second + shift_right<kHalf>(term)};
      });
    }
    AXFOLD_INLINE static auto widened(const State& state, int64_t /*index_stride*/) {
      const auto wide = [](U part) AXFOLD_LAMBDA { return to<uint64_t>(to<uint32_t>(part)); };
      return shift_left<kHalf>(wide(state.second)) +
             wide(state.first - shift_left<kHalf>(state.second));
    }
  };
};

// The rest are for slices whose totals cannot wrap.

template <class R>
struct InFloat64 : R {
  AXFOLD_INLINE static auto finish(const typename R::State& state, const Counts& /*counts*/) {
    return to<double>(bits<int64_t>(state));
  }
};

template <class V>
struct IntegerMean : IntegerSum<V> {
  AXFOLD_INLINE static auto finish(const As<V, uint64_t>& state, const Counts& counts) {
    return whole_quotient(to<double>(bits<int64_t>(state)), counts.elements);
  }
};

}  // namespace axfold::reducers
