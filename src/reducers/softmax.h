// The arithmetic of softmax, log_softmax and their gradients.
//
// Each form takes a slice in three passes. The first finds its greatest element, the origin. The
// second makes terms() of each element, adds up two of them and holds the third. facts() are made
// of the two totals, and the last pass gives the output() of what was held.
#pragma once

#include "reducers/elementary.h"
#include "reducers/total.h"

namespace axfold::reducers {

// A slice of only -infinity gets an origin that leaves it with no terms.
template <class V>
AXFOLD_INLINE V origin_of(V top) {
  return zero_where(top == -kInfinity<ElementOf<V>>, top);
}

// An origin, in parts that are taken from x with no rounding. Far from 0, every difference that
// matters is exact. Nearer, it has a coarse part, which joins a multiple of ln 2 exactly.
template <class V>
struct Origin {
  using F = Format<ElementOf<V>>;
  V whole, far, minus_coarse, minus_fine;

  AXFOLD_INLINE explicit Origin(V origin)
      : whole(origin),
        far(zero_where(abs(origin) < -2 * F::kExpFloor, origin)),
        minus_coarse(V(F::kRounder / 256) - ((origin - far) + F::kRounder / 256)),
        minus_fine((far - origin) - minus_coarse) {}
};

// exp(x - origin) * kExpLift
template <class V>
AXFOLD_INLINE V lifted_share(V x, const Origin<V>& origin) {
  using T = ElementOf<V>;
  using F = Format<T>;
  const V difference = x - origin.whole;
  const auto [k, power] = octave_of(difference);
  const V r = ((x - origin.far) + mul_add(k, V(-F::kLn2High), origin.minus_coarse)) +
              mul_add(k, V(-F::kLn2Low), origin.minus_fine);
  const V excess = mul_add(exp_series_in_pairs_from<T, 2>(r, r * r), r * r, r);
  return zero_where(difference < F::kExpFloor, mul_add(power, excess, power));
}

template <class D>
AXFOLD_INLINE D inverse_of_total(D lifted) {
  return zero_where(lifted == 0, D(1) / lifted);
}

// The elements that tie for greatest are kept apart, so that a tiny rest is not lost beside them.
template <class D>
AXFOLD_INLINE D log_of_total(D lifted_rest, D ties) {
  return log_one_plus(zero_where(ties == 0, ties - 1) + lifted_rest * (1 / kExpLift));
}

template <class V>
struct SoftmaxTerms {
  V first, second, held;
};

template <class V>
struct Softmax {
  static constexpr bool kReadsDy = false;
  static constexpr int kTotals = 1;

  AXFOLD_INLINE static SoftmaxTerms<V> terms(V x, const Origin<V>& origin, V /*dy*/) {
    const V share = lifted_share(x, origin);
    return {share, 0, share};
  }
  template <class D>
  AXFOLD_INLINE static Pair<D, D> facts(D shares, D /*second*/) {
    return {inverse_of_total(shares), 0};
  }
  AXFOLD_INLINE static V output(V share, V /*dy*/, V inverse, V /*second*/) {
    return share * inverse;
  }
};

template <class V>
struct LogSoftmax {
  static constexpr bool kReadsDy = false;
  static constexpr int kTotals = 2;

  AXFOLD_INLINE static SoftmaxTerms<V> terms(V x, const Origin<V>& origin, V /*dy*/) {
    const V difference = x - origin.whole;
    const auto ties = difference == 0;
    return {zero_where(ties, lifted_share(x, origin)), select(ties, V(1), V(0)), difference};
  }
  template <class D>
  AXFOLD_INLINE static Pair<D, D> facts(D rest, D ties) {
    return {log_of_total(rest, ties), 0};
  }
  AXFOLD_INLINE static V output(V difference, V /*dy*/, V log_total, V /*second*/) {
    return difference - log_total;
  }
};

// p (dy - Σ p dy), where the softmax p is found anew, since the caller's was rounded.
template <class V>
struct SoftmaxGradient {
  static constexpr bool kReadsDy = true;
  static constexpr int kTotals = 2;

  AXFOLD_INLINE static SoftmaxTerms<V> terms(V x, const Origin<V>& origin, V dy) {
    const V share = lifted_share(x, origin);
    return {share, share * static_cast<ElementOf<V>>(1 / kExpLift) * dy, share};
  }
  template <class D>
  AXFOLD_INLINE static Pair<D, D> facts(D shares, D weighed) {
    const D inverse = inverse_of_total(shares);
    return {inverse, weighed * (inverse * kExpLift)};
  }
  AXFOLD_INLINE static V output(V share, V dy, V inverse, V mean_dy) {
    return share * inverse * (dy - mean_dy);
  }
};

// dy - p Σ dy
template <class V>
struct LogSoftmaxGradient {
  static constexpr bool kReadsDy = true;
  static constexpr int kTotals = 2;

  AXFOLD_INLINE static SoftmaxTerms<V> terms(V x, const Origin<V>& origin, V dy) {
    const V share = lifted_share(x, origin);
    return {share, dy, share};
  }
  template <class D>
  AXFOLD_INLINE static Pair<D, D> facts(D shares, D total_dy) {
    return {inverse_of_total(shares), total_dy};
  }
  AXFOLD_INLINE static V output(V share, V dy, V inverse, V total_dy) {
    return dy - share * inverse * total_dy;
  }
};

}  // namespace axfold::reducers
