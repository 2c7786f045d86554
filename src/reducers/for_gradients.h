// What a derivative must know of a slice, where the result says too little: it was rounded, or it
// left the range. Each shares the fold of its reduction, and gives two float32s or float64s.
#pragma once

#include "reducers/derivatives.h"
#include "reducers/logsumexp.h"
#include "reducers/product.h"
#include "reducers/variance.h"

namespace axfold::reducers {

// The mean, and what its rounding lost, times kLostLift.
template <class V>
struct Centre : Variance<V, Nan::kWins> {
  static constexpr Scaling kScaling[2] = {{1}, {1}};
  using T = ElementOf<V>;

  AXFOLD_INLINE static auto finish(const typename Variance<V, Nan::kWins>::State& state,
                                   const Counts& /*counts*/) {
    const auto sum = state.sum.rough_value();
    const auto offset = sum / state.count;
    const V mean = to<T>(state.pivot + offset);
    const auto lost = ((state.pivot - to<double>(mean)) + offset) * kLostLift<T>;
    const auto remainder = (sum - offset * state.count) * kLostLift<T>;  // of a subnormal offset
    return Pair<V, V>{mean, to<T>(lost + remainder / state.count)};
  }
};

// A root as its reduction gives it, and for when that is subnormal or infinite, scaled into range.
template <class T, class D>
AXFOLD_INLINE auto root_and_rescaled(D radicand) {
  const D rescaled = sqrt(radicand) * select(radicand > 1, D(kScaleDown), D(kScaleUp));
  return Pair<As<D, T>, As<D, T>>{root_as<T>(radicand), to<T>(rescaled)};
}

template <class V>
struct RescaledNorm : SumSquares<V> {
  static constexpr Scaling kScaling[2] = {{1, true}, {1, true}};

  AXFOLD_INLINE static auto finish(const Total<V>& state, const Counts& /*counts*/) {
    return root_and_rescaled<ElementOf<V>>(state.value());
  }
};

template <class V>
struct RescaledDeviation : Variance<V, Nan::kWins> {
  static constexpr Scaling kScaling[2] = {{1, true}, {1, true}};
  using Base = Variance<V, Nan::kWins>;

  AXFOLD_INLINE static auto finish(const typename Base::State& state, const Counts& counts) {
    return root_and_rescaled<ElementOf<V>>(Base::variance(state, counts));
  }
};

// The greatest element, and the softmax there.
template <class V>
struct SoftmaxPeak : LogSumExp<V> {
  AXFOLD_INLINE static auto finish(const typename LogSumExp<V>::State& state,
                                   const Counts& /*counts*/) {
    const auto total = state.ties + state.rest.value() * (1 / kExpLift);
    return Pair<V, V>{state.top, to<ElementOf<V>>(As<V, double>(1) / total)};
  }
};

// The product as a fraction and an exponent. Zero, infinity and NaN *absorb* the other factors, and
// cannot be divided out again. So a lone one counts only by its sign, and is marked by a fraction
// below 1; several leave nothing to save.
template <class V>
struct ProductParts : Reducer<ProductParts<V>> {
  struct State {
    typename Product<V>::State ordinary;
    V absorbing, absorbers;  // their product, and their number
    AXFOLD_INLINE void visit(auto&& f) {
      ordinary.visit(f);
      f(absorbing);
      f(absorbers);
    }
  };

  template <class Group>
  struct Ordinary {
    static constexpr int kSize = Group::kSize;
    const Group& x;
    AXFOLD_INLINE V operator[](int k) const { return select(is_ordinary(x[k]), x[k], V(1)); }
  };

  AXFOLD_INLINE static State start() { return {Product<V>::start(), 1, 0}; }

  template <class Group>
  AXFOLD_INLINE static void fold(State& state, const Group& x) {
    Product<V>::fold(state.ordinary, Ordinary<Group>{x});
    const auto factor = [&](int k) AXFOLD_LAMBDA { return select(is_ordinary(x[k]), V(1), x[k]); };
    const auto one = [&](int k) AXFOLD_LAMBDA { return zero_where(is_ordinary(x[k]), V(1)); };
    state.absorbing = state.absorbing * tree<Group::kSize>(factor, kMultiply);
    state.absorbers = state.absorbers + tree<Group::kSize>(one, kAdd);
  }

  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t shift) {
    Product<V>::merge(state.ordinary, other.ordinary, shift);
    state.absorbing = state.absorbing * other.absorbing;
    state.absorbers = state.absorbers + other.absorbers;
  }

  AXFOLD_INLINE static auto finish(const State& state, const Counts& /*counts*/) {
    using T = ElementOf<V>;
    const V fraction = to<T>(state.ordinary.fraction);
    const V exponent = to<T>(state.ordinary.exponent);
    const auto is_lone = state.absorbers == 1;
    const V marked = times_sign(fraction * 0.25F, state.absorbing);
    return Pair<V, V>{select(is_lone, marked, fraction * state.absorbing),
                      select(is_lone, exponent + 2, exponent)};
  }
};

}  // namespace axfold::reducers
