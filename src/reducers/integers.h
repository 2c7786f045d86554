// Integer sums and products. They wrap at 64 bits, so their order is free.
#pragma once

#include "reducers/reducer.h"

namespace axfold::reducers {

template <class V, class Self, bool kMultiplies = false>
struct Wrapping : Reducer<Self> {
  static constexpr bool kOrderFree = true;
  using State = As<V, uint64_t>;

  AXFOLD_INLINE static State combine(State a, State b) {
    if constexpr (kMultiplies) {
      return a * b;
    } else {
      return a + b;
    }
  }

  AXFOLD_INLINE static State start() { return kMultiplies ? 1 : 0; }
  template <class Group>
  AXFOLD_INLINE static void fold(State& state, const Group& x) {
    const auto term = [&](int k) AXFOLD_LAMBDA { return bits<uint64_t>(Self::term(x[k])); };
    state = combine(state, tree<Group::kSize>(term, combine));
  }
  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    state = combine(state, other);
  }
  AXFOLD_INLINE static State finish(const State& state, const Counts& /*counts*/) { return state; }
};

template <class V>
struct IntegerSum : Wrapping<V, IntegerSum<V>> {
  template <class Group>
  AXFOLD_INLINE static void fold(As<V, uint64_t>& state, const Group& x) {
    // A group of narrow integers fits 32 bits, and is widened once.
    using Narrow = std::conditional_t<sizeof(ElementOf<V>) < 4, int32_t, int64_t>;
    const auto term = [&](int k) AXFOLD_LAMBDA { return to<Narrow>(x[k]); };
    state = state + bits<uint64_t>(to<int64_t>(tree<Group::kSize>(term, kAdd)));
  }
};

// For slices whose sum cannot wrap.
template <class V>
struct IntegerMean : IntegerSum<V> {
  AXFOLD_INLINE static auto finish(const As<V, uint64_t>& state, const Counts& counts) {
    return to<double>(bits<int64_t>(state)) / counts.elements;
  }
};

template <class V>
struct IntegerNormL1 : Wrapping<V, IntegerNormL1<V>> {
  AXFOLD_INLINE static V term(V x) { return abs(x); }
};

template <class V>
struct IntegerSumSquares : Wrapping<V, IntegerSumSquares<V>> {
  AXFOLD_INLINE static auto term(V x) { return bits<uint64_t>(x) * bits<uint64_t>(x); }
};

template <class V>
struct IntegerProduct : Wrapping<V, IntegerProduct<V>, true> {
  AXFOLD_INLINE static V term(V x) { return x; }
};

}  // namespace axfold::reducers
