// The gradient of one element, for each reduction.
//
// `at` gives lanes of x() and of its slice's y() and dy(). Most derivatives need more of the slice
// than y says. A reducer from for_gradients.h finds that first, and it arrives as first() and
// second(). A y that is a divisor is in the type of the arithmetic, and unless it is a normal
// number, comes with rescaled().
#pragma once

#include "reducers/elementary.h"
#include "reducers/extremes.h"

namespace axfold::reducers {

inline constexpr int kDerivativeOperands = 6;  // x, y, dy, first, second, rescaled

// These bring any norm or deviation into the normal range.
inline constexpr float kScaleUp = 0x1p64F;
inline constexpr float kScaleDown = 0x1p-32F;

// What the rounding of a mean lost is kept this much too large, since it may be below every float.
template <class T>
inline constexpr T kLostLift = uint64_t{1} << Format<T>::kFractionBits;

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

template <class V>
AXFOLD_INLINE V times_sign(V value, V x) {
  return select(x < 0, V(0) - value, value);
}

// y times a power of two, such that it is normal, and far enough from overflow for a difference.
template <class V>
struct Divisor {
  V value;
  V scale;
};

AXFOLD_INLINE auto divisor_of(const auto& at) {
  using V = decltype(at.y());
  using T = ElementOf<V>;
  const V y = at.y();
  const auto tiny = y < kLeastNormal<T>;
  const V scale = select(tiny, V(kScaleUp), select(y > kScaleUp, V(kScaleDown), V(1)));
  return Divisor<V>{select(tiny | (y > kHighest<T>), at.rescaled(), y * scale), scale};
}

// (x - mean) * scale, for a power of two. first() and second() are those of Centre.
template <class V>
AXFOLD_INLINE V deviation_of(const auto& at, V scale) {
  return (at.x() * scale - at.first() * scale) -
         at.second() * (scale * (1 / kLostLift<ElementOf<V>>));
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
    const auto [norm, scale] = divisor_of(at);
    const auto zero = (norm == 0) | (at.y() < splat_like(norm, options.zero_threshold));
    return select(zero, options.zero_passes ? at.dy() : splat_like(norm, 0),
                  at.x() * scale / norm * at.dy());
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

// first() and second() are those of ProductParts. y() is read only where it is absorbed, so exact.
struct ProductDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& /*options*/) {
    using V = decltype(at.x());
    const Scaled<V> x = split(at.x());
    const Scaled<V> dy = split(at.dy());
    const auto divides = is_ordinary(at.x());
    const V product = select(divides & (abs(at.first()) < 1), at.y(), at.first());
    const V others = product / select(divides, x.fraction, times_sign(V(1), at.x()));
    const V exponent = at.second() - select(divides, x.exponent, V(0));
    return value_of<V>({others * dy.fraction, exponent + dy.exponent});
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

struct VarianceDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& options) {
    using V = decltype(at.x());
    const V weight = at.dy() * splat_like(at.dy(), 2 / options.divisor);
    const V deviation = deviation_of(at, V(1));
    if (all(is_finite(deviation))) return deviation * weight;
    return select(is_finite(deviation), deviation * weight, deviation_of(at, V(0.5F)) * weight * 2);
  }
};

struct DeviationDerivative {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& options) {
    const auto [spread, scale] = divisor_of(at);
    const auto weight = at.dy() * splat_like(spread, 1 / options.divisor);
    return zero_where(spread == 0, deviation_of(at, scale) / spread * weight);
  }
};

}  // namespace axfold::reducers
