// The sum and the mean. They stand outside the families because the moments are made of them too.
#pragma once

#include "reducers/total.h"
#include "reducers/wrapping.h"

namespace axfold::reducers {

template <class V>
struct Sum : Totalling<V, Sum<V>> {
  static constexpr Scaling kScaling[2] = {{1}};

  template <class Group>
  AXFOLD_INLINE static void fold(Total<V>& state, const Group& x) {
    add_group<Group::kSize, ElementOf<V>>(
        state, [&](int k) AXFOLD_LAMBDA { return to<Working<ElementOf<V>>>(x[k]); });
  }
};

template <class V>
struct Mean : Sum<V> {
  AXFOLD_INLINE static V finish(const Total<V>& state, const Counts& counts) {
    return mean_of<V>(state, counts);
  }
};

template <class V>
struct NanSum : Reducer<NanSum<V>> {
  static constexpr Scaling kScaling[2] = {{1}};
  using W = As<V, Working<ElementOf<V>>>;

  struct State {
    Total<V> total;
    As<V, double> count;
    AXFOLD_INLINE void visit(auto&& f) {
      total.visit(f);
      f(count);
    }
  };

  AXFOLD_INLINE static State start() { return {Total<V>::zero(), 0}; }

  template <class Group>
  AXFOLD_INLINE static void fold(State& state, const Group& x) {
    const auto value = [&](int k) AXFOLD_LAMBDA { return to<ElementOf<W>>(x[k]); };
    const auto one = [&](int k) AXFOLD_LAMBDA { return zero_where(is_nan(value(k)), W(1)); };
    add_group<Group::kSize, ElementOf<V>>(
        state.total, [&](int k) AXFOLD_LAMBDA { return zero_where(is_nan(value(k)), value(k)); });
    state.count = state.count + to<double>(tree<Group::kSize>(one, kAdd));
  }

  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    state.total.add(other.total);
    state.count = state.count + other.count;
  }

  AXFOLD_INLINE static void rescale(State& state, As<V, double> factor) {
    state.total.scale(factor);
  }

  AXFOLD_INLINE static V finish(const State& state, const Counts& /*counts*/) {
    return to<ElementOf<V>>(state.total.value());
  }
};

template <class V>
struct NanMean : NanSum<V> {
  AXFOLD_INLINE static V finish(const typename NanSum<V>::State& state, const Counts& /*counts*/) {
    return to<ElementOf<V>>(state.total.value() / state.count);
  }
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

}  // namespace axfold::reducers
