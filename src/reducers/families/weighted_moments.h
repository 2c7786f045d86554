// Sums, means and variances with a weight for each element.
//
// All arithmetic is in float64, where a product of float32s is exact. Results are float64 too, and
// are rounded once on their way out, so the 16-bit floats need no reducers of their own.
#pragma once

#include "reducers/list.h"
#include "reducers/variance.h"
#include "reducers/wrapping.h"

namespace axfold::reducers {

// A NaN that is skipped takes its weight with it.
template <class V, Nan kNan>
AXFOLD_INLINE auto widened_elements(const auto& x) {
  return mapped(x, [](const auto& element) AXFOLD_LAMBDA {
    using D = As<V, double>;
    if constexpr (kNan == Nan::kSkipped) {
      const auto is_gap = is_nan(V(element.value));
      return Weighed<D>{to<double>(zero_where(is_gap, V(element.value))),
                        to<double>(zero_where(is_gap, V(element.weight)))};
    } else {
      return Weighed<D>{to<double>(element.value), to<double>(element.weight)};
    }
  });
}

template <class D>
AXFOLD_INLINE D nan_where(auto where, D value) {
  return select(where, D(std::numeric_limits<double>::quiet_NaN()), value);
}

template <class V, Nan kNan>
struct WeightedSum : Reducer<WeightedSum<V, kNan>> {
  using D = As<V, double>;
  using State = Pair<Total<V>, Total<V>>;  // of the products, and of the weights
  static constexpr bool kWeighed = true;
  static constexpr Scaling kScaling[2] = {{1}};

  AXFOLD_INLINE static State start() { return {Total<V>::zero(), Total<V>::zero()}; }

  AXFOLD_INLINE static void fold(State& state, const auto& x) {
    const auto terms = [](const Weighed<D>& element) AXFOLD_LAMBDA {
      return Pair<D, D>{element.value * element.weight, element.weight};
    };
    const auto [products, weights] = tree(widened_elements<V, kNan>(x), terms, kAddPairs);
    state.first.add(products);
    state.second.add(weights);
  }

  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    state.first.add(other.first);
    state.second.add(other.second);
  }
  AXFOLD_INLINE static void rescale(State& state, D factor) { state.first.scale(factor); }
  AXFOLD_INLINE static D finish(const State& state, const Counts& /*counts*/) {
    return state.first.value();
  }
};

template <class V, Nan kNan>
struct WeightedMean : WeightedSum<V, kNan> {
  static constexpr Scaling kScaling[2] = {{1, true}};  // small weights make small products

  AXFOLD_INLINE static auto finish(const typename WeightedMean::State& state,
                                   const Counts& /*counts*/) {
    const auto weight = state.second.value();
    return nan_where(weight == 0, state.first.value() / weight);
  }
};

template <class V>
struct WeightedIntegerSum : Wrapping<V, WeightedIntegerSum<V>> {
  static constexpr bool kWeighed = true;

  AXFOLD_INLINE static auto term(const auto& element) {
    return bits<uint64_t>(V(element.value)) * bits<uint64_t>(V(element.weight));
  }
};

// One heavy element can move the mean anywhere, so the pivot of variance.h cannot wait until it has
// strayed. It goes to the mean of both sides before they join, and then nothing cancels.
template <class V, Nan kNan>
struct WeightedVariance : Reducer<WeightedVariance<V, kNan>> {
  using D = As<V, double>;
  static constexpr bool kWeighed = true;
  static constexpr Scaling kScaling[2] = {{2, true}};

  struct State {
    D mass;  // Σ|w|, which steers the pivot where negative weights cancel
    D pivot;
    Total<V> weight, sum, squares;
    AXFOLD_INLINE void visit(auto&& f) {
      f(mass);
      f(pivot);
      weight.visit(f);
      sum.visit(f);
      squares.visit(f);
    }
  };

  AXFOLD_INLINE static State start() {
    return {0, 0, Total<V>::zero(), Total<V>::zero(), Total<V>::zero()};
  }

  // Σw(x - origin)
  AXFOLD_INLINE static D sum_from(const State& state, D origin) {
    const D gap = zero_where(state.mass == 0, state.pivot - origin);
    return state.sum.rough_value() + state.weight.rough_value() * gap;
  }

  // The mean, if no weight is negative. It is measured from the heaviest part, so that a constant
  // stays exact, and a light outlier costs no digits.
  AXFOLD_INLINE static D pivot_for(D heaviest, D sum, D weight, D mass) {
    return heaviest + zero_where(mass == 0, sum / mass * (weight / mass));
  }

  AXFOLD_INLINE static void move(State& state, D pivot) {
    const D gap = zero_where(state.mass == 0, state.pivot - pivot);
    const D sum = state.sum.rough_value();
    const D shift = state.weight.rough_value() * gap;
    state.sum.add_roughly(shift);
    state.squares.add_roughly(gap * (sum + (sum + shift)));
    state.pivot = pivot;
  }

  AXFOLD_INLINE static void fold(State& state, const auto& group) {
    const auto x = widened_elements<V, kNan>(group);
    Weighed<D> heaviest{state.pivot, state.mass};
    D mass = state.mass;
    for_each_element(x, [&](const Weighed<D>& element) AXFOLD_LAMBDA {
      const auto wins = abs(element.weight) > heaviest.weight;
      heaviest = {select(wins, element.value, heaviest.value),
                  select(wins, abs(element.weight), heaviest.weight)};
      mass = mass + abs(element.weight);
    });
    const auto moment = [&](const Weighed<D>& element) AXFOLD_LAMBDA {
      return Pair<D, D>{element.weight, element.weight * (element.value - heaviest.value)};
    };
    const auto [weight, sum] = tree(x, moment, kAddPairs);
    move(state, pivot_for(heaviest.value, sum_from(state, heaviest.value) + sum,
                          state.weight.rough_value() + weight, mass));

    const auto powers = [&](const Weighed<D>& element) AXFOLD_LAMBDA {
      const D deviation = element.value - state.pivot;
      return Pair<D, D>{element.weight * deviation, element.weight * deviation * deviation};
    };
    const auto [deviations, squares] = tree(x, powers, kAddPairs);
    state.mass = mass;
    state.weight.add(weight);
    state.sum.add_roughly(deviations);
    state.squares.add_roughly(squares);
  }

  AXFOLD_INLINE static void merge(State& state, State other, int64_t /*shift*/) {
    const D heaviest = select(other.mass > state.mass, other.pivot, state.pivot);
    const D mass = state.mass + other.mass;
    const D pivot = pivot_for(heaviest, sum_from(state, heaviest) + sum_from(other, heaviest),
                              state.weight.rough_value() + other.weight.rough_value(), mass);
    move(state, pivot);
    move(other, pivot);
    state.mass = mass;
    state.weight.add(other.weight);
    state.sum.add_roughly(other.sum.rough_value());
    state.squares.add_roughly(other.squares.rough_value());
  }

  AXFOLD_INLINE static void rescale(State& state, D factor) {
    state.pivot = state.pivot * factor;
    state.sum.scale(factor);
    state.squares.scale(factor);
    state.squares.scale(factor);
  }

  // As for a count, a correction can take a positive weight down to 0, but no further.
  AXFOLD_INLINE static D freedom(const State& state, const Counts& counts) {
    const D weight = state.weight.value();
    const D left = weight - counts.correction;
    return zero_where((weight > 0) & (left < 0), left);
  }

  AXFOLD_INLINE static D finish(const State& state, const Counts& counts) {
    const D weight = state.weight.value();
    const D sum = state.sum.rough_value();
    const D divisor = freedom(state, counts);
    const D variance = (state.squares.rough_value() - sum * (sum / weight)) / divisor;
    return nan_where(kNan == Nan::kSkipped ? (weight == 0) | (divisor == 0) : weight == 0,
                     variance);
  }
};

template <class V, Nan kNan>
struct WeightedDeviation : WeightedVariance<V, kNan> {
  using Base = WeightedVariance<V, kNan>;
  static constexpr Scaling kScaling[2] = {{1, true}};

  AXFOLD_INLINE static auto finish(const typename Base::State& state, const Counts& counts) {
    return sqrt(Base::finish(state, counts));
  }
};

// ---- Gradients

template <class V, Nan kNan>
struct TotalWeight : WeightedSum<V, kNan> {
  static constexpr Scaling kScaling[2] = {};

  AXFOLD_INLINE static auto finish(const typename TotalWeight::State& state,
                                   const Counts& /*counts*/) {
    return state.second.value();
  }
};

// As Centre.
template <class V, Nan kNan>
struct WeightedCentre : WeightedVariance<V, kNan> {
  static constexpr Scaling kScaling[2] = {{1}, {1}};

  AXFOLD_INLINE static auto finish(const typename WeightedCentre::State& state,
                                   const Counts& /*counts*/) {
    return centre_of<V>(state.pivot, state.sum.rough_value(), state.weight.value());
  }
};

// The standard deviation, and what its variance was divided by.
template <class V, Nan kNan>
struct WeightedSpread : WeightedVariance<V, kNan> {
  using Base = WeightedVariance<V, kNan>;
  using D = As<V, double>;
  static constexpr Scaling kScaling[2] = {{1, true}};

  // Negative weights can make a variance negative, and then the root keeps its sign.
  AXFOLD_INLINE static auto finish(const typename Base::State& state, const Counts& counts) {
    const D variance = Base::finish(state, counts);
    const D root = sqrt(abs(variance));
    return Pair<D, D>{select(variance < 0, D(0) - root, root), Base::freedom(state, counts)};
  }
};

enum class Moment : uint8_t { kSum, kMean, kVariance, kDeviation };

// y() is the element's weight. For a mean, first() is the TotalWeight. Else first() and second()
// are those of WeightedCentre, and third() and fourth() those of WeightedSpread.
template <Moment kMoment>
struct WeightedDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    using V = decltype(at.x());
    if constexpr (kMoment == Moment::kSum) return at.y() * at.dy();
    if constexpr (kMoment == Moment::kMean) return at.y() / at.first() * at.dy();
    const V share = at.y() / at.fourth() * at.dy();
    if constexpr (kMoment == Moment::kVariance) return deviation_times(at, share * 2);
    return zero_where(at.third() == 0, deviation_of(at, V(1)) / at.third() * share);
  }
};

// With respect to the element's weight. A mean has the facts of a variance.
template <Moment kMoment>
struct DerivativeOfWeight {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    using V = decltype(at.x());
    if constexpr (kMoment == Moment::kSum) return at.x() * at.dy();
    const V share = at.dy() / at.fourth();
    if constexpr (kMoment == Moment::kMean) return deviation_times(at, share);
    const V deviation = deviation_of(at, V(1));
    const V spread = at.third();
    if constexpr (kMoment == Moment::kVariance) {
      return (deviation * share) * deviation - (spread * share) * abs(spread);
    }
    return zero_where(spread == 0, (deviation / spread * deviation - spread) * (share * 0.5F));
  }
};

template <Nan kNan>
struct WeightedForms {
  // clang-format off
  template <class V> using Sum = WeightedSum<V, kNan>;
  template <class V> using Mean = WeightedMean<V, kNan>;
  template <class V> using Weight = TotalWeight<V, kNan>;
  template <class V> using Var = WeightedVariance<V, kNan>;
  template <class V> using Std = WeightedDeviation<V, kNan>;
  template <class V> using Centre = WeightedCentre<V, kNan>;
  template <class V> using Spread = WeightedSpread<V, kNan>;
  // clang-format on
};

struct WeightedMoments {
  template <class T>
  static void list(auto& offer) {
    using Plain = WeightedForms<Nan::kWins>;
    using Skipping = WeightedForms<Nan::kSkipped>;
    if constexpr (kIsGradientType<T>) {
      offer.reducers(Named<Plain::Sum>{"weighted_sum"}, Named<Plain::Mean>{"weighted_mean"});
      offer.reducers(Named<Plain::Weight>{"total_weight"});
      offer.reducers(Named<Plain::Var>{"weighted_var"}, Named<Plain::Std>{"weighted_std"},
                     Named<Plain::Centre>{"weighted_centre"},
                     Named<Plain::Spread>{"weighted_spread"});
      offer.reducers(Named<Skipping::Sum>{"weighted_nansum"},
                     Named<Skipping::Mean>{"weighted_nanmean"});
      offer.reducers(Named<Skipping::Weight>{"total_nanweight"});
      offer.reducers(Named<Skipping::Var>{"weighted_nanvar"},
                     Named<Skipping::Std>{"weighted_nanstd"},
                     Named<Skipping::Centre>{"weighted_nancentre"},
                     Named<Skipping::Spread>{"weighted_nanspread"});
      offer.derivatives(Derives<WeightedDerivative<Moment::kSum>>{"weighted_sum"},
                        Derives<WeightedDerivative<Moment::kMean>>{"weighted_mean"},
                        Derives<WeightedDerivative<Moment::kVariance>>{"weighted_var"},
                        Derives<WeightedDerivative<Moment::kDeviation>>{"weighted_std"});
      offer.derivatives(Derives<DerivativeOfWeight<Moment::kSum>>{"weight_in_sum"},
                        Derives<DerivativeOfWeight<Moment::kMean>>{"weight_in_mean"},
                        Derives<DerivativeOfWeight<Moment::kVariance>>{"weight_in_var"},
                        Derives<DerivativeOfWeight<Moment::kDeviation>>{"weight_in_std"});
    } else if constexpr (std::is_same_v<T, int64_t>) {
      offer.reducers(Named<WeightedIntegerSum>{"weighted_sum"});
    }
  }
};

}  // namespace axfold::reducers
