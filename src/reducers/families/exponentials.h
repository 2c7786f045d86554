// log Σ exp(x) in one pass.
//
// A state holds the greatest element so far, how many equal it, and Σ exp(x - top) of the rest.
// Keeping the ties apart lets the result be top + log1p(...), which is accurate when the rest is
// tiny, and makes infinities need no special case: an infinite top only ever ties or dwarfs.
#pragma once

#include "reducers/derivative.h"
#include "reducers/elementary.h"
#include "reducers/list.h"
#include "reducers/softmax.h"
#include "reducers/total.h"

namespace axfold::reducers {

template <class V>
struct LogSumExp : Reducer<LogSumExp<V>> {
  using W = As<V, Working<ElementOf<V>>>;
  using D = As<V, double>;
  static constexpr bool kMergesSlowly = true;

  struct State {
    W top;
    D ties;
    Total<V> rest;  // times kExpLift
    AXFOLD_INLINE void visit(auto&& f) {
      f(top);
      f(ties);
      rest.visit(f);
    }
  };

  AXFOLD_INLINE static State start() { return {-kInfinity<ElementOf<W>>, 0, Total<V>::zero()}; }

  // A NaN never becomes the top; it reaches the result through its own term.
  AXFOLD_INLINE static W higher(W top, W x) { return select(x > top, x, top); }

  // Lanes whose top stays are left bit for bit. Scaling by 1 + excess as an addition keeps the
  // error in proportion to the rise, so a long ramp does not pile it up.
  AXFOLD_OUTLINE static State raised(State state, W top) {
    const D from = to<double>(state.top);
    const D onto = to<double>(top);
    const auto stays = from == onto;
    const auto vanishes = from - onto < Format<double>::kExpFloor;
    const auto [power, excess] = exp_of_difference(from, onto);
    state.rest.add(zero_where(stays, state.ties * kExpLift));
    state.rest.add(state.rest.value() * zero_where(stays | vanishes, excess));
    state.rest.scale(select(stays, D(1), D(1 / kExpLift)));
    state.rest.scale(select(stays, D(1), zero_where(vanishes, power)));
    return {top, select(stays, state.ties, D(0)), state.rest};
  }

  AXFOLD_INLINE static void fold(State& state, const auto& group) {
    const auto x = mapped(group, [](V value) AXFOLD_LAMBDA { return to<ElementOf<W>>(value); });
    W top = state.top;
    for_each_element(x, [&](W value) AXFOLD_LAMBDA { top = higher(top, value); });
    if (any(top > state.top)) state = raised(state, top);

    W ties = 0;
    const auto term = [&](W value) AXFOLD_LAMBDA {
      const auto tie = value == top;
      ties = select(tie, ties + 1, ties);
      return zero_where(tie, lifted_exp(value, top));
    };
    // Shallow trees, since exp has used part of the error that is allowed.
    half_trees(x, term, kAdd, [&](W half) AXFOLD_LAMBDA { state.rest.add(to<double>(half)); });
    state.ties = state.ties + to<double>(ties);
  }

  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    const W top = higher(state.top, other.top);
    const State level = raised(other, top);
    state = raised(state, top);
    state.ties = state.ties + level.ties;
    state.rest.add(level.rest);
  }

  AXFOLD_INLINE static V finish(const State& state, const Counts& /*counts*/) {
    return to<ElementOf<V>>(to<double>(state.top) + log_of_total(state.rest.value(), state.ties));
  }
};

// ---- Gradients

// The greatest element, and the softmax there.
template <class V>
struct SoftmaxPeak : LogSumExp<V> {
  AXFOLD_INLINE static auto finish(const typename LogSumExp<V>::State& state,
                                   const Counts& /*counts*/) {
    const auto total = state.ties + state.rest.value() * (1 / kExpLift);
    return Pair<V, V>{state.top, to<ElementOf<V>>(As<V, double>(1) / total)};
  }
};

// first() and second() are those of SoftmaxPeak. A slice of only -infinity passes nothing back.
struct LogSumExpDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    using T = ElementOf<decltype(at.x())>;
    constexpr auto kDrop = static_cast<T>(1 / kExpLift);
    const auto x = at.x();
    const auto top = at.first();
    const auto peak = at.second() * at.dy();
    // A difference's rounding is put back exactly only if the larger operand comes first.
    const auto swaps = abs(x) < abs(top);
    const auto lifted = lifted_exp(select(swaps, top * -1, x), select(swaps, x * -1, top));
    // The lift comes off last, unless a large dy leaves no room for it.
    const auto large = abs(peak) > 1;
    const auto share = lifted * select(large, peak * kDrop, peak);
    const auto dx = select(x == top, peak, select(large, share, share * kDrop));
    return zero_where(x == -kInfinity<T>, dx);
  }
};

// ---- The softmax of slices that are too long for the cache, or on a GPU

// The origin of the slice's differences, and what reducers/softmax.h makes of its total.
template <class V, bool kLog>
struct SoftmaxFacts : LogSumExp<V> {
  using W = typename LogSumExp<V>::W;

  AXFOLD_INLINE static auto finish(const typename LogSumExp<V>::State& state,
                                   const Counts& /*counts*/) {
    const auto rest = state.rest.value();
    const W fact = to<ElementOf<W>>(kLog ? log_of_total(rest, state.ties)
                                         : inverse_of_total(rest + state.ties * kExpLift));
    const W origin = origin_of(state.top);
    return Pair<W, W>{origin, fact + (origin - origin)};  // +infinity spoils its slice
  }
};

// first() and second() are those of SoftmaxFacts, and third() is the second total of the form.
template <template <class> class Form>
struct SoftmaxMap {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    using F = Form<decltype(at.x())>;
    return F::output(F::terms(at.x(), Origin(at.first()), at.dy()).held, at.dy(), at.second(),
                     at.third());
  }
};

// The terms of that total, for the gradient of a softmax.
struct SoftmaxTimesDy {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    return lifted_share(at.x(), Origin(at.first())) * at.second() * at.dy();
  }
};

struct Exponentials {
  // clang-format off
  template <class V> using ForSoftmax = SoftmaxFacts<V, false>;
  template <class V> using ForLogSoftmax = SoftmaxFacts<V, true>;
  // clang-format on

  template <class T>
  static void list(auto& offer) {
    if constexpr (kIsGradientType<T>) {
      offer.reducers(Named<LogSumExp>{"logsumexp"}, Named<SoftmaxPeak>{"softmax_peak"},
                     Named<ForSoftmax>{"softmax_facts"}, Named<ForLogSoftmax>{"log_softmax_facts"});
      offer.derivatives(Derives<LogSumExpDerivative>{"logsumexp"});
      offer.derivatives(Derives<SoftmaxMap<Softmax>>{"softmax"},
                        Derives<SoftmaxMap<LogSoftmax>>{"log_softmax"},
                        Derives<SoftmaxMap<SoftmaxGradient>>{"softmax_gradient"},
                        Derives<SoftmaxMap<LogSoftmaxGradient>>{"log_softmax_gradient"},
                        Derives<SoftmaxTimesDy>{"softmax_times_dy"});
    } else if constexpr (kIsFloat<T>) {
      offer.reducers(Named<LogSumExp>{"logsumexp"}, Named<ForSoftmax>{"softmax_facts"},
                     Named<ForLogSoftmax>{"log_softmax_facts"});
    }
  }
};

}  // namespace axfold::reducers
