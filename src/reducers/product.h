// Products of floats. The exponent is kept apart, since lanes would otherwise turn a harmless
// 1e300 * 1e-300 * 1e300 * ... into infinity in one and zero in the next.
#pragma once

#include "reducers/elementary.h"

namespace axfold::reducers {

template <class V>
struct Product : Reducer<Product<V>> {
  using D = As<V, double>;

  struct State : Scaled<D> {
    AXFOLD_INLINE void visit(auto&& f) {
      f(this->fraction);
      f(this->exponent);
    }
  };

  AXFOLD_INLINE static State start() { return {{1, 0}}; }

  AXFOLD_INLINE static void multiply(State& state, const Scaled<D>& factor) {
    const Scaled<D> product = split_normal(state.fraction * factor.fraction);
    state = {{product.fraction, state.exponent + factor.exponent + product.exponent}};
  }

  template <class Group>
  AXFOLD_INLINE static void fold(State& state, const Group& x) {
    if constexpr (sizeof(ElementOf<V>) == 8) {
      const auto factor = [&](int k) AXFOLD_LAMBDA { return split(x[k]); };
      const auto times = [](const Scaled<D>& a, const Scaled<D>& b) AXFOLD_LAMBDA {
        return Scaled<D>{a.fraction * b.fraction, a.exponent + b.exponent};
      };
      multiply(state, tree<Group::kSize>(factor, times));
    } else {  // four float32s cannot leave float64's range
      constexpr int kRun = Group::kSize < 4 ? Group::kSize : 4;
      for (int first = 0; first < Group::kSize; first += kRun) {
        const auto value = [&](int k) AXFOLD_LAMBDA { return to<double>(x[first + k]); };
        multiply(state, {tree<kRun>(value, kMultiply), 0});
      }
    }
  }

  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    multiply(state, other);
  }

  AXFOLD_INLINE static V finish(const State& state, const Counts& /*counts*/) {
    return to<ElementOf<V>>(value_of<D>(state));
  }
};

}  // namespace axfold::reducers
