// Means and variances of the elements that a mask selects.
//
// Each does its plain form's arithmetic, so a mask that is all true changes no bit. Its state is
// that form's too, with a count at the end if there was none, so chunks with and without a mask can
// merge.
#pragma once

#include "reducers/list.h"
#include "reducers/mean.h"
#include "reducers/variance.h"
#include "reducers/wrapping.h"

namespace axfold::reducers {

template <class V>
AXFOLD_INLINE As<V, double> selected_count(const auto& x) {
  const auto one = [](auto weight) AXFOLD_LAMBDA { return to<Working<ElementOf<V>>>(weight); };
  return to<double>(tree(weights_of(x), one, kAdd));
}

// As mean_of().
template <class V>
AXFOLD_INLINE V selected_mean(const Total<V>& total, As<V, double> count) {
  if constexpr (sizeof(ElementOf<V>) == 8) {
    return total.value() / count;
  } else {
    return to<ElementOf<V>>(total.value() * (1 / count));
  }
}

template <class V>
struct SelectedSum : Sum<V> {
  static constexpr bool kWeighed = true;
  static constexpr Filler kFiller = Filler::kNone;

  AXFOLD_INLINE static void fold(Total<V>& state, const auto& x) {
    Sum<V>::fold(state, values_of(x));
  }
};

template <class V>
struct SelectedMean : NanSum<V> {
  using Accumulator = SelectedMean;
  using State = typename NanSum<V>::State;
  static constexpr bool kWeighed = true;
  // Its total starts from +0, so -0 is free to mark what is left out, in place of a weight.
  static constexpr bool kSparesMinusZero = std::is_floating_point_v<ElementOf<V>>;
  static constexpr Filler kFiller = Filler::kNone;

  AXFOLD_INLINE static void fold(State& state, const auto& x) {
    state.count = state.count + selected_count<V>(x);
    SelectedSum<V>::fold(state.total, x);
  }
  AXFOLD_INLINE static V finish(const State& state, const Counts& /*counts*/) {
    return selected_mean<V>(state.total, state.count);
  }
};

template <class V>
struct SelectedVariance : Variance<V, Nan::kWins> {
  using Accumulator = SelectedVariance;
  using Plain = Variance<V, Nan::kWins>;
  using State = typename Plain::State;
  using Powers = typename Plain::Powers;
  using D = As<V, double>;
  using W = As<V, Working<ElementOf<V>>>;
  static constexpr bool kWeighed = true;
  static constexpr bool kCountVaries = true;
  static constexpr Filler kFiller = Filler::kNone;

  AXFOLD_INLINE static W or_else(const auto& element, W other) {
    using T = ElementOf<W>;
    return select(to<T>(element.weight) == 0, other, to<T>(element.value));
  }

  AXFOLD_INLINE static D first_selected(const auto& x) {
    W first = or_else(last_of(x), 0);
    for_each_but_last_backward(
        x, [&](const auto& element, int /*k*/) AXFOLD_LAMBDA { first = or_else(element, first); });
    return to<double>(first);
  }

  AXFOLD_INLINE static Powers powers_of_deviations(State& state, const auto& x) {
    if (any(state.count == 0)) {
      const auto numbers = mapped(x, [](const auto& element) AXFOLD_LAMBDA {
        return or_else(element, std::numeric_limits<double>::quiet_NaN());
      });
      const D middle = Variance<V, Nan::kSkipped>::middle(numbers);
      state.pivot = select(state.count == 0, middle, state.pivot);
    }
    state.count = state.count + selected_count<V>(x);
    const auto powers = [&](const auto& element) AXFOLD_LAMBDA {
      const D deviation = zero_where(D(element.weight) == 0, D(element.value) - state.pivot);
      return Powers{deviation, deviation * deviation};
    };
    return tree(x, powers, kAddPairs);
  }

  AXFOLD_INLINE static void fold(State& state, const auto& x) {
    if constexpr (Plain::kExpands) {
      const D first = any(state.count == 0) ? first_selected(x) : D(0);
      Plain::add(state,
                 Plain::powers_by_expansion(state, values_of(x), first, selected_count<V>(x)));
    } else {
      Plain::add(state, powers_of_deviations(state, x));
    }
  }

  AXFOLD_INLINE static D variance(const State& state, const Counts& counts) {
    if constexpr (Plain::kIsNarrow) {
      const D freedom = state.count - counts.correction;
      return spread_of(state.count, state.sum.rough_value(), state.squares.rough_value()) *
             (1 / (state.count * zero_where(freedom < 0, freedom)));
    } else {
      return Plain::variance(state, counts);
    }
  }

  AXFOLD_INLINE static V finish(const State& state, const Counts& counts) {
    return to<ElementOf<V>>(variance(state, counts));
  }
};

template <class V>
struct SelectedMeanAndVariance : Both<SelectedSum<V>, SelectedVariance<V>> {
  AXFOLD_INLINE static auto finish(const typename SelectedMeanAndVariance::State& state,
                                   const Counts& counts) {
    return Pair<V, V>{selected_mean<V>(state.first, state.second.count),
                      SelectedVariance<V>::finish(state.second, counts)};
  }
};

// ---- Integers whose plain totals are exact. They are read as int64.

// The total of the elements to the power kDegree. That of degree 0 counts them.
template <class V, int kDegree>
struct SelectedPowers : Wrapping<V, SelectedPowers<V, kDegree>> {
  static constexpr bool kWeighed = true;

  AXFOLD_INLINE static auto term(const auto& element) {
    const auto factor = bits<uint64_t>(kDegree == 0 ? V(element.weight) : V(element.value));
    return kDegree == 2 ? factor * factor : factor;
  }
};

template <class U>
AXFOLD_INLINE auto real_of(U total) {
  return to<double>(bits<int64_t>(total));
}

template <class V>
struct SelectedIntegerMean : Both<SelectedPowers<V, 1>, SelectedPowers<V, 0>> {
  AXFOLD_INLINE static auto finish(const typename SelectedIntegerMean::State& state,
                                   const Counts& /*counts*/) {
    return real_of(state.first) / real_of(state.second);
  }
};

template <class V>
struct SelectedIntegerVariance
    : Both<Both<SelectedPowers<V, 1>, SelectedPowers<V, 2>>, SelectedPowers<V, 0>> {
  AXFOLD_INLINE static auto finish(const typename SelectedIntegerVariance::State& state,
                                   const Counts& counts) {
    const auto& [totals, count] = state;
    return integer_variance(totals.first, totals.second, count, real_of(count), counts);
  }
};

template <class V>
struct SelectedIntegerDeviation : SelectedIntegerVariance<V> {
  AXFOLD_INLINE static auto finish(const typename SelectedIntegerVariance<V>::State& state,
                                   const Counts& counts) {
    return sqrt(SelectedIntegerVariance<V>::finish(state, counts));
  }
};

template <class V>
struct SelectedIntegerMoments : SelectedIntegerVariance<V> {
  AXFOLD_INLINE static auto finish(const typename SelectedIntegerVariance<V>::State& state,
                                   const Counts& counts) {
    return Pair<As<V, double>, As<V, double>>{real_of(state.first.first) / real_of(state.second),
                                              SelectedIntegerVariance<V>::finish(state, counts)};
  }
};

// ---- Gradients

// first() counts the selected elements.
struct SelectedMeanDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    return at.dy() / at.first();
  }
};

// third() counts them. A slice that has all of its elements gets the plain form's bits.
struct SelectedVarianceDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& options) {
    using V = decltype(at.x());
    const V freedom = max(at.third() - splat_like(at.x(), options.correction), V(0));
    const auto is_whole = freedom == splat_like(freedom, options.divisor);
    const V slope = select(is_whole, splat_like(freedom, 2 / options.divisor), V(2) / freedom);
    return deviation_times(at, at.dy() * slope);
  }
};

// The last step of any gradient with a mask: x() is the gradient so far, and dy() the mask.
template <bool kIsLog>
struct LeavingOut {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    return select(at.dy() == 0, splat_like(at.x(), kIsLog ? -kInfinity<double> : 0), at.x());
  }
};

struct SelectedMoments {
  // clang-format off
  template <class V> using Var = SelectedVariance<V>;
  template <class V> using Std = Deviation<V, Var<V>>;
  template <class V> using SelectedCentre = Centre<V, Var<V>>;
  template <class V> using RescaledStd = RescaledDeviation<V, Var<V>>;
  // clang-format on

  template <class T>
  static void list(auto& offer) {
    if constexpr (kIsGradientType<T>) {
      offer.reducers(Named<Var>{"selected_var"}, Named<Std>{"selected_std"},
                     Named<SelectedCentre>{"selected_centre"},
                     Named<RescaledStd>{"selected_rescaled_std"});
      offer.derivatives(Derives<SelectedMeanDerivative>{"selected_mean"},
                        Derives<SelectedVarianceDerivative>{"selected_var"},
                        Derives<LeavingOut<false>>{"leave_out"},
                        Derives<LeavingOut<true>>{"leave_out_of_log"});
    } else if constexpr (kIsFloat<T>) {
      offer.reducers(Named<Var>{"selected_var"}, Named<Std>{"selected_std"});
    }
    if constexpr (kIsFloat<T>) {
      offer.reducers(Named<SelectedMean>{"selected_mean"});
      offer.reducers(Named<SelectedMeanAndVariance>{"selected_moments"});
    } else if constexpr (std::is_same_v<T, int64_t>) {
      offer.reducers(Named<SelectedIntegerMean>{"selected_mean"});
      offer.reducers(Named<SelectedIntegerVariance>{"selected_var"},
                     Named<SelectedIntegerDeviation>{"selected_std"},
                     Named<SelectedIntegerMoments>{"selected_moments"});
    }
  }
};

}  // namespace axfold::reducers
