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
    const Scaled<D> product = split(state.fraction * factor.fraction);
    state = {{product.fraction, state.exponent + factor.exponent + product.exponent}};
  }

  template <class Group>
  AXFOLD_INLINE static void fold(State& state, const Group& x) {
    if constexpr (sizeof(ElementOf<V>) == 8) {
      // An exact shift makes subnormals normal.
      const auto factor = [&](int k) AXFOLD_LAMBDA {
        const auto small = abs(x[k]) < 1;
        const Scaled<D> parts = split(x[k] * select(small, D(0x1p64), D(1)));
        return Scaled<D>{parts.fraction, select(small, parts.exponent - 64, parts.exponent)};
      };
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

  // In two steps, of which only the second can round.
  AXFOLD_INLINE static V finish(const State& state, const Counts& /*counts*/) {
    const D first = max(min(state.exponent, D(1000)), D(-1000));
    const D second = max(min(state.exponent - first, D(1000)), D(-1000));
    return to<ElementOf<V>>(state.fraction * power_of_two(first) * power_of_two(second));
  }
};

// What a zero element's gradient needs: the product of the other elements.
template <class V>
struct ProductBesideZero : Reducer<ProductBesideZero<V>> {
  using State = Pair<typename Product<V>::State, V>;  // without the zeros; how many there were

  template <class Group>
  struct WithoutZeros {
    static constexpr int kSize = Group::kSize;
    const Group& x;
    AXFOLD_INLINE V operator[](int k) const { return select(x[k] == 0, V(1), x[k]); }
  };

  AXFOLD_INLINE static State start() { return {Product<V>::start(), 0}; }
  template <class Group>
  AXFOLD_INLINE static void fold(State& state, const Group& x) {
    Product<V>::fold(state.first, WithoutZeros<Group>{x});
    const auto zero = [&](int k) AXFOLD_LAMBDA { return select(x[k] == 0, V(1), V(0)); };
    state.second = state.second + tree<Group::kSize>(zero, kAdd);
  }
  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t shift) {
    Product<V>::merge(state.first, other.first, shift);
    state.second = state.second + other.second;
  }
  AXFOLD_INLINE static V finish(const State& state, const Counts& counts) {
    return zero_where(state.second > 1, Product<V>::finish(state.first, counts));
  }
};

}  // namespace axfold::reducers
