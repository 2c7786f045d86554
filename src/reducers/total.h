// Running totals whose own error is far below an ulp of the input's type, at any length.
#pragma once

#include "reducers/reducer.h"

namespace axfold::reducers {

// a + b, and exactly what that rounded away (Knuth's two-sum).
template <class V>
AXFOLD_INLINE Pair<V, V> two_sum(V a, V b) {
  const V sum = a + b;
  const V taken = sum - a;
  return {sum, (a - (sum - taken)) + (b - taken)};
}

// For float32 and narrower: a float64, with 29 bits to spare.
template <class D>
struct WideTotal {
  D sum;

  AXFOLD_INLINE static WideTotal zero() { return {D(0)}; }
  AXFOLD_INLINE void visit(auto&& f) { f(sum); }
  AXFOLD_INLINE void add(D term) { sum = sum + term; }
  AXFOLD_INLINE void add(const WideTotal& other) { add(other.sum); }
  AXFOLD_INLINE void add_roughly(D term) { add(term); }
  AXFOLD_INLINE void scale(D power_of_two) { sum = sum * power_of_two; }
  AXFOLD_INLINE D value() const { return sum; }
  AXFOLD_INLINE D rough_value() const { return sum; }
};

// For float64: a sum, and all that its additions rounded away.
template <class D>
struct CompensatedTotal {
  D sum;
  D error;

  AXFOLD_INLINE static CompensatedTotal zero() { return {D(0), D(0)}; }
  AXFOLD_INLINE void visit(auto&& f) {
    f(sum);
    f(error);
  }
  AXFOLD_INLINE void add(D term) {
    const auto [next, lost] = two_sum(sum, term);
    error = error + lost;
    sum = next;
  }
  AXFOLD_INLINE void add(const CompensatedTotal& other) {
    add(other.sum);
    error = error + other.error;
  }
  // Dekker's shorter form. A term that outweighs the sum may be rounded once, but nothing drifts.
  AXFOLD_INLINE void add_roughly(D term) {
    const D next = sum + term;
    error = error + (term - (next - sum));
    sum = next;
  }
  AXFOLD_INLINE void scale(D power_of_two) {
    sum = sum * power_of_two;
    error = error * power_of_two;
  }
  // An infinite sum leaves NaN in the error.
  AXFOLD_INLINE D value() const { return select(is_finite(sum), sum + error, sum); }
  AXFOLD_INLINE D rough_value() const { return sum + error; }
};

template <class V>
using Total = std::conditional_t<sizeof(ElementOf<V>) == 8, CompensatedTotal<As<V, double>>,
                                 WideTotal<As<V, double>>>;

// Adds the terms of a group, which are of T's working type. They make a tree of depth 3, so it is
// within 3 ulps of its Σ|x|. The total adds nothing to that, and the last rounding half an ulp.
template <class T>
AXFOLD_INLINE void add_group(auto& total, const auto& x, const auto& term) {
  const auto narrow = tree(x, term, kAdd);
  auto wide = to<double>(narrow);
  if constexpr (sizeof(ElementOf<decltype(narrow)>) == 4 && !std::is_same_v<T, Float16> &&
                !kIsLone<decltype(x)>) {
    // A float32 tree can overflow where the total would not.
    if (any(is_nan(narrow - narrow))) [[unlikely]] {
      decltype(wide) again = 0;
#pragma GCC unroll 1
      for (int k = 0; k < x.size - 1; ++k) again = again + to<double>(term(x[k]));
      wide = select(is_finite(wide), wide, again + to<double>(term(last_of(x))));
    }
  }
  if constexpr (kIsLone<decltype(x)>) {
    total.add_roughly(wide);  // it has had no rounding, so it can afford one
  } else {
    total.add(wide);
  }
}

// The square of a float32 is exact in float64, so the bits are the same whether or not it is fused.
template <class D>
AXFOLD_INLINE void add_exact_square(D& sum, auto narrow) {
  const D wide = to<double>(narrow);
  sum = mul_add(wide, wide, sum);
}

// The base of a reducer that adds up a term of each element. It lacks only fold().
template <class V, class Self>
struct Totalling : Reducer<Self> {
  using T = ElementOf<V>;
  using State = Total<V>;
  static constexpr Filler kFiller = Filler::kZero;
  static constexpr int kDegree = 1;  // of a term, in its element

  AXFOLD_INLINE static State start() { return State::zero(); }
  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    state.add(other);
  }
  AXFOLD_INLINE static void rescale(State& state, As<V, double> factor) {
    for (int i = 0; i < Self::kDegree; ++i) state.scale(factor);
  }
  AXFOLD_INLINE static V finish(const State& state, const Counts& /*counts*/) {
    return to<T>(state.value());
  }
};

// The same, whole, for a Self that has term(x), in the working type. A term of 0 must be 0.
template <class V, class Self>
struct Adding : Totalling<V, Self> {
  using Adder = Self;  // so a kernel may add the terms itself, unless fold() has been replaced

  AXFOLD_INLINE static void fold(Total<V>& state, const auto& x) {
    add_group<ElementOf<V>>(state, x, [](auto value) AXFOLD_LAMBDA { return Self::term(value); });
  }
};

template <class V>
AXFOLD_INLINE V mean_of(const Total<V>& total, const Counts& counts) {
  // With bits to spare, a product is as good as a quotient and several times quicker.
  if constexpr (sizeof(ElementOf<V>) == 8) {
    return total.value() / counts.elements;
  } else {
    return to<ElementOf<V>>(total.value() * (1 / counts.elements));
  }
}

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

}  // namespace axfold::reducers
