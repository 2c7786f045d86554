// Sums, means and norms.
//
// A group of 8 is added as a tree of depth 3, so it is within 3 ulps of its Σ|x|. The total adds
// nothing to that, and the last rounding half an ulp.
#pragma once

#include "reducers/total.h"

namespace axfold::reducers {

// Adds term(0) .. term(kCount - 1), which are of T's working type.
template <int kCount, class T>
AXFOLD_INLINE void add_group(auto& total, const auto& term) {
  const auto narrow = tree<kCount>(term, kAdd);
  auto wide = to<double>(narrow);
  if constexpr (kCount > 1 && sizeof(ElementOf<decltype(narrow)>) == 4 &&
                !std::is_same_v<T, Float16>) {
    // A float32 tree can overflow where the total would not.
    if (any(is_nan(narrow - narrow))) [[unlikely]] {
      auto again = to<double>(term(0));
#pragma GCC unroll 1
      for (int k = 1; k < kCount; ++k) again = again + to<double>(term(k));
      wide = select(is_finite(wide), wide, again);
    }
  }
  total.add(wide);
}

template <class V, class Self>
struct Totalling : Reducer<Self> {
  using T = ElementOf<V>;
  using State = Total<V>;

  AXFOLD_INLINE static State start() { return State::zero(); }
  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    state.add(other);
  }
  AXFOLD_INLINE static V finish(const State& state, const Counts& /*counts*/) {
    return to<T>(state.value());
  }
};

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
    // With bits to spare, a product is as good as a quotient and several times quicker.
    if constexpr (sizeof(ElementOf<V>) == 8) {
      return state.value() / counts.elements;
    } else {
      return to<ElementOf<V>>(state.value() * (1 / counts.elements));
    }
  }
};

template <class V>
struct NormL1 : Totalling<V, NormL1<V>> {
  template <class Group>
  AXFOLD_INLINE static void fold(Total<V>& state, const Group& x) {
    add_group<Group::kSize, ElementOf<V>>(
        state, [&](int k) AXFOLD_LAMBDA { return abs(to<Working<ElementOf<V>>>(x[k])); });
  }
};

// Squares are taken in float64, where those of narrower floats are exact and always in range.
template <class V>
struct SumSquares : Totalling<V, SumSquares<V>> {
  static constexpr Scaling kScaling[2] = {{2, true}};

  template <class Group>
  AXFOLD_INLINE static void fold(Total<V>& state, const Group& x) {
    const auto square = [&](int k) AXFOLD_LAMBDA { return to<double>(x[k]) * to<double>(x[k]); };
    if constexpr (std::is_same_v<ElementOf<V>, Float16>) {  // for which float32 is as good
      add_group<Group::kSize, Float16>(
          state, [&](int k) AXFOLD_LAMBDA { return to<float>(x[k]) * to<float>(x[k]); });
    } else if constexpr (Group::kSize < 8) {
      state.add(tree<Group::kSize>(square, kAdd));
    } else {  // the product's rounding takes the place of a level of the tree
      constexpr int kHalf = Group::kSize / 2;
      state.add(tree<kHalf>(square, kAdd));
      state.add(tree<kHalf, kHalf>(square, kAdd));
    }
  }
};

// The next two divide before they round, so their totals need not fit the result's type.
template <class V>
struct MeanMagnitude : NormL1<V> {
  static constexpr Scaling kScaling[2] = {{1}};

  AXFOLD_INLINE static V finish(const Total<V>& state, const Counts& counts) {
    return Mean<V>::finish(state, counts);
  }
};

template <class V>
struct MeanSquare : SumSquares<V> {
  AXFOLD_INLINE static V finish(const Total<V>& state, const Counts& counts) {
    return Mean<V>::finish(state, counts);
  }
};

// A float32 root costs a third of a float64 one, and serves when the radicand is a normal float32.
template <class T, class D>
AXFOLD_INLINE auto root_as(D radicand) {
  if constexpr (sizeof(T) == 8) {
    return sqrt(radicand);
  } else {
    const auto narrow = to<float>(radicand);
    auto root = sqrt(narrow);
    const auto doubtful = (narrow < 0x1p-126F) | (narrow > kHighest<float>);
    if (any(doubtful)) [[unlikely]] {
      root = select(doubtful, to<float>(sqrt(radicand)), root);
    }
    return to<T>(root);
  }
}

template <class V>
struct NormL2 : SumSquares<V> {
  static constexpr Scaling kScaling[2] = {{1, true}};

  AXFOLD_INLINE static V finish(const Total<V>& state, const Counts& /*counts*/) {
    return root_as<ElementOf<V>>(state.value());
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
