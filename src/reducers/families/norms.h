// Totals of magnitudes and of squares.
#pragma once

#include "reducers/derivative.h"
#include "reducers/list.h"
#include "reducers/total.h"
#include "reducers/wrapping.h"

namespace axfold::reducers {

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
  static constexpr int kDegree = 2;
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
    return mean_of<V>(state, counts);
  }
};

template <class V>
struct MeanSquare : SumSquares<V> {
  AXFOLD_INLINE static V finish(const Total<V>& state, const Counts& counts) {
    return mean_of<V>(state, counts);
  }
};

template <class V>
struct NormL2 : SumSquares<V> {
  static constexpr Scaling kScaling[2] = {{1, true}};

  AXFOLD_INLINE static V finish(const Total<V>& state, const Counts& /*counts*/) {
    return root_as<ElementOf<V>>(state.value());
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

// ---- Gradients

template <class V>
struct RescaledNorm : SumSquares<V> {
  static constexpr Scaling kScaling[2] = {{1, true}, {1, true}};

  AXFOLD_INLINE static auto finish(const Total<V>& state, const Counts& /*counts*/) {
    return root_and_rescaled<ElementOf<V>>(state.value());
  }
};

struct NormL1Derivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& options) {
    return signed_by(at.x(), at.dy(), splat_like(at.x(), options.zero_threshold));
  }
};

struct SumSquaresDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    return at.x() * at.dy() * 2;
  }
};

struct NormL2Derivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& options) {
    const auto [norm, scale] = divisor_of(at);
    const auto zero = (norm == 0) | (at.y() < splat_like(norm, options.zero_threshold));
    return select(zero, options.zero_passes ? at.dy() : splat_like(norm, 0),
                  at.x() * scale / norm * at.dy());
  }
};

struct Norms {
  template <class T>
  static void list(auto& offer) {
    if constexpr (kIsFloat<T>) offer.hot_reducers(Named<NormL1>{"norm_l1"});
    if constexpr (kIsGradientType<T>) {
      offer.hot_reducers(Named<SumSquares>{"sum_squares"}, Named<NormL2>{"norm_l2"},
                         Named<MeanSquare>{"mean_square"}, Named<RescaledNorm>{"rescaled_norm"});
      offer.reducers(Named<MeanMagnitude>{"mean_magnitude"});
      offer.derivatives(Derives<NormL1Derivative>{"norm_l1"}, Derives<NormL2Derivative>{"norm_l2"},
                        Derives<SumSquaresDerivative>{"sum_squares"});
    } else if constexpr (kIsFloat<T>) {
      offer.hot_reducers(Named<SumSquares>{"sum_squares"}, Named<NormL2>{"norm_l2"});
    } else if constexpr (std::is_same_v<T, int64_t>) {
      offer.reducers(Named<IntegerNormL1>{"norm_l1"});
      offer.reducers(Named<IntegerSumSquares>{"sum_squares"});
    }
  }
};

}  // namespace axfold::reducers
