// Whether, and how many, elements are not zero or not NaN. All of it is done on their bits, so it
// does not depend on the floating-point mode, and signed integers are read as unsigned ones.
#pragma once

#include "reducers/keys.h"
#include "reducers/list.h"
#include "reducers/wrapping.h"

namespace axfold::reducers {

// Zero only for a zero, of either sign.
template <class V>
AXFOLD_INLINE auto magnitude_bits(V x) {
  using U = Unsigned<sizeof(ElementOf<V>)>;
  if constexpr (kIsFloat<ElementOf<V>>) {
    return bits<U>(x) & static_cast<U>(kHighest<U> >> 1);
  } else {
    return bits<U>(x);
  }
}

// The union of the magnitudes says whether any element is true, and the least whether all are.
template <class V, bool kAll>
struct Truth : Combining<As<V, Unsigned<sizeof(ElementOf<V>)>>, Truth<V, kAll>> {
  static constexpr bool kKeepsWidth = true;
  static constexpr Filler kFiller = Filler::kRepeat;
  using State = As<V, Unsigned<sizeof(ElementOf<V>)>>;

  AXFOLD_INLINE static State start() { return kAll ? 1 : 0; }
  AXFOLD_INLINE static State term(V x) { return magnitude_bits(x); }
  AXFOLD_INLINE static State combine(State a, State b) { return kAll ? min(a, b) : a | b; }
  AXFOLD_INLINE static auto is_settled(State state) { return kAll ? state == 0 : ~(state == 0); }
  AXFOLD_INLINE static State finish(const State& state, const Counts& /*counts*/) {
    return min(state, State(1));
  }
};

// Self::one(x) is 1 or 0, in unsigned lanes as wide as x. Those are added, and widened late.
template <class V, class Self>
struct Counting : Wrapping<V, Self> {
  using Count = Unsigned<sizeof(ElementOf<V>)>;
  static constexpr bool kHasStint = sizeof(Count) < 4;

  template <class F>
  struct Stint {
    using State = As<F, Count>;

    AXFOLD_INLINE static State start() { return 0; }
    AXFOLD_INLINE static void fold(State& state, const auto& x) {
      const auto one = [](F value) AXFOLD_LAMBDA { return Self::one(value); };
      state = state + tree(x, one, kAdd);
    }
    AXFOLD_INLINE static auto widened(State state, int64_t /*index_stride*/) {
      return bits<uint64_t>(to<int64_t>(to<Signed<sizeof(Count) == 8 ? 8 : 4>>(state)));
    }
  };

  AXFOLD_INLINE static void fold(As<V, uint64_t>& state, const auto& x) {
    auto count = Stint<V>::start();
    Stint<V>::fold(count, x);
    state = state + Stint<V>::widened(count, 0);
  }
};

template <class V>
struct CountNonzero : Counting<V, CountNonzero<V>> {
  static constexpr Filler kFiller = Filler::kZero;

  AXFOLD_INLINE static auto one(auto x) {
    const auto magnitude = magnitude_bits(x);
    return min(magnitude, decltype(magnitude)(1));
  }
};

template <class V>
struct CountNumbers : Counting<V, CountNumbers<V>> {
  using T = ElementOf<V>;
  using I = Signed<sizeof(T)>;

  template <class F>
  AXFOLD_INLINE static As<F, Unsigned<sizeof(T)>> one([[maybe_unused]] F x) {
    if constexpr (kIsFloat<T>) {
      return bits<Unsigned<sizeof(T)>>(
          zero_where(bits<I>(magnitude_bits(x)) > kInfinityBits<T>, As<F, I>(1)));
    } else {
      return 1;
    }
  }
};

struct Tallies {
  // clang-format off
  template <class V> using Any = Truth<V, false>;
  template <class V> using All = Truth<V, true>;
  // clang-format on

  template <class T>
  static void list(auto& offer) {
    if constexpr (std::is_same_v<T, bool>) {
      offer.hot_reducers(Named<Any>{"any"});
      offer.hot_reducers(Named<All>{"all"});
      offer.hot_reducers(Named<CountNonzero>{"count_nonzero"});
      offer.reducers(Named<CountNumbers>{"count"});
    } else if constexpr (kIsFloat<T> || std::is_unsigned_v<T>) {
      offer.reducers(Named<Any>{"any"});
      offer.reducers(Named<All>{"all"});
      offer.reducers(Named<CountNonzero>{"count_nonzero"});
      offer.reducers(Named<CountNumbers>{"count"});
    }
  }
};

}  // namespace axfold::reducers
