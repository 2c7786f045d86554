// Variances, standard deviations and moments.
#pragma once

#include "reducers/derivative.h"
#include "reducers/integer_totals.h"
#include "reducers/list.h"
#include "reducers/mean.h"
#include "reducers/variance.h"

namespace axfold::reducers {

// The variance's count serves the mean too.
template <class V>
struct NanMoments : Both<NanAs<V, Sum<V>, 0>, Variance<V, Nan::kSkipped>> {
  AXFOLD_INLINE static auto finish(const typename NanMoments::State& state, const Counts& counts) {
    return Pair<V, V>{to<ElementOf<V>>(state.first.value() / state.second.count),
                      Variance<V, Nan::kSkipped>::finish(state.second, counts)};
  }
};

// ---- 8- and 16-bit integers, in slices of under 2^31, have totals that are exact

template <class V>
struct IntegerVariance : Both<IntegerSum<V>, NarrowSumSquares<V>> {
  using State = Pair<As<V, uint64_t>, As<V, uint64_t>>;

  AXFOLD_INLINE static auto finish(const State& state, const Counts& counts) {
    return integer_variance<As<V, uint64_t>>(
        state.first, state.second, static_cast<uint64_t>(counts.elements), counts.elements, counts);
  }
};

template <class V>
struct IntegerDeviation : IntegerVariance<V> {
  AXFOLD_INLINE static auto finish(const typename IntegerVariance<V>::State& state,
                                   const Counts& counts) {
    return sqrt(IntegerVariance<V>::finish(state, counts));
  }
};

template <class V>
struct IntegerMoments : IntegerVariance<V> {
  AXFOLD_INLINE static auto finish(const typename IntegerVariance<V>::State& state,
                                   const Counts& counts) {
    return Pair<As<V, double>, As<V, double>>{IntegerMean<V>::finish(state.first, counts),
                                              IntegerVariance<V>::finish(state, counts)};
  }
};

// ---- Gradients

// Where NaN is skipped, third() counts the numbers.
template <Nan kNan>
struct VarianceDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& options) {
    using V = decltype(at.x());
    V weight = at.dy() * splat_like(at.dy(), 2 / options.divisor);
    if constexpr (kNan == Nan::kSkipped) {
      weight = at.dy() / (max(at.third() - splat_like(weight, options.correction), V(0)) * 0.5F);
    }
    return deviation_times(at, weight);
  }
};

struct DeviationDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& options) {
    const auto [spread, scale] = divisor_of(at);
    const auto weight = at.dy() * splat_like(spread, 1 / options.divisor);
    return zero_where(spread == 0, deviation_of(at, scale) / spread * weight);
  }
};

struct Variances {
  // clang-format off
  template <class V> using Var = Variance<V, Nan::kWins>;
  template <class V> using Std = Deviation<V, Var<V>>;
  template <class V> using PlainCentre = Centre<V, Var<V>>;
  template <class V> using RescaledStd = RescaledDeviation<V, Var<V>>;
  template <class V> using Moments = Both<Mean<V>, Var<V>>;
  template <class V> using NanVar = Variance<V, Nan::kSkipped>;
  template <class V> using NanStd = Deviation<V, NanVar<V>>;
  template <class V> using NanCentre = Centre<V, NanVar<V>>;
  template <class V> using RescaledNanStd = RescaledDeviation<V, NanVar<V>>;
  // clang-format on

  template <class T>
  static void list(auto& offer) {
    if constexpr (kIsGradientType<T>) {
      offer.hot_reducers(Named<Var>{"var"}, Named<Std>{"std"}, Named<PlainCentre>{"centre"},
                         Named<RescaledStd>{"rescaled_std"});
      offer.reducers(Named<NanVar>{"nanvar"}, Named<NanStd>{"nanstd"},
                     Named<NanCentre>{"nancentre"}, Named<RescaledNanStd>{"rescaled_nanstd"});
      offer.derivatives(Derives<VarianceDerivative<Nan::kWins>>{"var"},
                        Derives<DeviationDerivative>{"std"},
                        Derives<SkippingNan<VarianceDerivative<Nan::kSkipped>>>{"nanvar"},
                        Derives<SkippingNan<DeviationDerivative>>{"nanstd"});
    } else if constexpr (kIsFloat<T>) {
      offer.hot_reducers(Named<Var>{"var"}, Named<Std>{"std"});
      offer.reducers(Named<NanVar>{"nanvar"}, Named<NanStd>{"nanstd"});
    } else if constexpr (sizeof(T) < 4) {
      offer.hot_reducers(Named<IntegerVariance>{"var"}, Named<IntegerDeviation>{"std"},
                         Named<IntegerMoments>{"moments"});
    }
    if constexpr (kIsFloat<T>) {
      offer.reducers(Named<Moments>{"moments"});
      offer.reducers(Named<NanMoments>{"nanmoments"});
    }
  }
};

}  // namespace axfold::reducers
