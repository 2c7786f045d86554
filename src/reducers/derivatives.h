// The gradient of one element, for each reduction.
//
// `at` gives lanes of x() and of its slice's y() and dy(). A few derivatives need more of the
// slice than y says; a reducer finds that first, and it arrives as first() and second().
#pragma once

#include "reducers/elementary.h"
#include "reducers/extremes.h"

namespace axfold::reducers {

struct DerivativeOptions {
  double divisor;  // the count, less any correction
  double zero_threshold;
  bool zero_passes;
};

template <class V>
AXFOLD_INLINE V splat_like(V /*model*/, double value) {
  return V(static_cast<ElementOf<V>>(value));
}

// sign(x) * dy, and 0 within `threshold` of zero.
template <class V>
AXFOLD_INLINE V signed_by(V x, V dy, V threshold) {
  return select(x > threshold, dy, select(V(0) - x > threshold, V(0) - dy, V(0)));
}

struct MeanDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& options) {
    return at.dy() / splat_like(at.dy(), options.divisor);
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
    const auto y = at.y();
    const auto zero = (y == 0) | (y < splat_like(y, options.zero_threshold));
    return select(zero, options.zero_passes ? at.dy() : splat_like(y, 0), at.x() / y * at.dy());
  }
};

// When ties share, first() counts them, and a NaN result is traced to the NaNs.
template <bool kByMagnitude, bool kShares>
struct ExtremeDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    auto x = at.x();
    auto dy = at.dy();
    const auto zero = splat_like(x, 0);
    if constexpr (kByMagnitude) {
      dy = signed_by(x, dy, zero);
      x = abs(x);
    }
    if constexpr (kShares) {
      return select((x == at.y()) | is_nan(x), dy / at.first(), zero);
    } else {
      return select(x == at.y(), dy, zero);
    }
  }
};

// first() is the product beside a zero.
struct ProductDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    return select(at.x() == 0, at.first(), at.y() / at.x()) * at.dy();
  }
};

// A slice of nothing but -infinity passes nothing back; +infinity takes all of it.
struct LogSumExpDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    const auto x = at.x();
    using T = ElementOf<decltype(x)>;
    const auto share = lifted_exp(x, at.y()) * static_cast<T>(1 / kExpLift);
    return zero_where(x == -kInfinity<T>, select(x == at.y(), at.dy(), share * at.dy()));
  }
};

// first() + second() is the mean.
struct VarianceDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& options) {
    const auto deviation = (at.x() - at.first()) - at.second();
    return deviation * (at.dy() * splat_like(deviation, 2 / options.divisor));
  }
};

struct DeviationDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& options) {
    const auto deviation = (at.x() - at.first()) - at.second();
    const auto weight = at.dy() * splat_like(deviation, 1 / options.divisor);
    return zero_where(at.y() == 0, deviation / at.y() * weight);
  }
};

}  // namespace axfold::reducers
