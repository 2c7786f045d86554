// The sum and the mean. They stand outside the families because the moments are made of them too.
#pragma once

#include "reducers/total.h"

namespace axfold::reducers {

template <class V>
struct Sum : Adding<V, Sum<V>> {
  static constexpr Scaling kScaling[2] = {{1}};

  AXFOLD_INLINE static auto term(auto x) { return to<Working<ElementOf<V>>>(x); }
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
  static constexpr Filler kFiller = Filler::kNan;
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

  AXFOLD_INLINE static void fold(State& state, const auto& group) {
    const auto x = mapped(group, [](V value) AXFOLD_LAMBDA { return to<ElementOf<W>>(value); });
    const auto number = [](W value) AXFOLD_LAMBDA { return zero_where(is_nan(value), value); };
    const auto one = [](W value) AXFOLD_LAMBDA { return zero_where(is_nan(value), W(1)); };
    state.count = state.count + to<double>(tree(x, one, kAdd));
    add_group<ElementOf<V>>(state.total, x, number);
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

}  // namespace axfold::reducers
