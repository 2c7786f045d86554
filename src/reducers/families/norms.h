// Totals of magnitudes and of squares.
#pragma once

#include "reducers/derivative.h"
#include "reducers/integer_totals.h"
#include "reducers/list.h"
#include "reducers/total.h"
#include "reducers/wrapping.h"

namespace axfold::reducers {

template <class V>
struct NormL1 : Adding<V, NormL1<V>> {
  AXFOLD_INLINE static auto term(auto x) { return abs(to<Working<ElementOf<V>>>(x)); }
};

// Squares are taken in float64, where those of narrower floats are exact and always in range.
template <class V>
struct SumSquares : Totalling<V, SumSquares<V>> {
  static constexpr int kDegree = 2;
  static constexpr Scaling kScaling[2] = {{2, true}};

  AXFOLD_INLINE static void fold(Total<V>& state, const auto& x) {
    using T = ElementOf<V>;
    const auto square = [](auto value)
                            AXFOLD_LAMBDA { return to<Working<T>>(value) * to<Working<T>>(value); };
    if constexpr (std::is_same_v<T, Float16>) {  // for which float32 is as good
      add_group<T>(state, x, square);
    } else if constexpr (sizeof(T) == 8) {  // the product's rounding takes the place of a level
      half_trees(x, square, kAdd, [&](V half) AXFOLD_LAMBDA { state.add(half); });
    } else {
      As<V, double> sum = 0;
      for_each_element(x, [&](auto value) AXFOLD_LAMBDA { add_exact_square(sum, value); });
      state.add(sum);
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

template <class V>
struct NarrowNormL2 : NarrowSumSquares<V> {
  AXFOLD_INLINE static auto finish(const As<V, uint64_t>& state, const Counts& /*counts*/) {
    return sqrt(to<double>(bits<int64_t>(state)));
  }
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
    using T = ElementOf<decltype(at.y())>;
    const auto least =
        max(splat_like(at.y(), kLeastNormal<T>), splat_like(at.y(), options.zero_threshold));
    if (all((at.y() > least) & (at.y() < kScaleUp))) return at.x() / at.y() * at.dy();
    const auto [norm, scale] = divisor_of(at);
    const auto zero = (norm == 0) | (at.y() < splat_like(norm, options.zero_threshold));
    return select(zero, options.zero_passes ? at.dy() : splat_like(norm, 0),
                  at.x() * scale / norm * at.dy());
  }
};

struct Norms {
  template <class V>
  using RealSumSquares = InFloat64<NarrowSumSquares<V>>;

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
    } else if constexpr (sizeof(T) < 4) {
      offer.hot_reducers(Named<NarrowSumSquares>{"sum_squares"}, Named<NarrowNormL2>{"norm_l2"},
                         Named<RealSumSquares>{"real_sum_squares"});
    } else if constexpr (std::is_same_v<T, int64_t>) {
      offer.reducers(Named<IntegerNormL1>{"norm_l1"});
      offer.reducers(Named<IntegerSumSquares>{"sum_squares"});
    }
  }
};

}  // namespace axfold::reducers
