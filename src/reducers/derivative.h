// What a derivative is: of(at, options) gives the gradient of one element.
//
// `at` has lanes of x(), and of its slice's y() and dy(). Most derivatives need *facts* of the
// slice that y does not hold, because it was rounded or left the range. The row of the table names
// the reducers that find them: their results arrive as first() and second(), and third() and
// fourth(). `options` has the count of elements; see parameters.h.
//
// One with kMarks has marks(at), the lanes that a CPU's kernel counts as it goes.
//
// One that divides by y, as a root's does, takes divisor_of(at). Its row names as `divisor` a
// reducer that finishes with root_and_rescaled().
#pragma once

#include "reducers/elementary.h"
#include "reducers/total.h"

namespace axfold::reducers {

// These bring any norm or deviation into the normal range.
inline constexpr float kScaleUp = 0x1p64F;
inline constexpr float kScaleDown = 0x1p-32F;

template <class V>
AXFOLD_INLINE V splat_like(V /*model*/, double value) {
  return V(static_cast<ElementOf<V>>(value));
}

// sign(x) * dy, and 0 within `threshold` of zero.
template <class V>
AXFOLD_INLINE V signed_by(V x, V dy, V threshold) {
  return select(x > threshold, dy, select(V(0) - x > threshold, V(0) - dy, V(0)));
}

// A root as its reduction gives it, and for when that is subnormal or infinite, scaled into range.
template <class T, class D>
AXFOLD_INLINE auto root_and_rescaled(D radicand) {
  const D rescaled = sqrt(radicand) * select(radicand > 1, D(kScaleDown), D(kScaleUp));
  return Pair<As<D, T>, As<D, T>>{root_as<T>(radicand), to<T>(rescaled)};
}

// y times a power of two, such that it is normal, and far enough from overflow for a difference.
template <class V>
struct Divisor {
  V value;
  V scale;
};

// Unless y() is a normal number, fourth() is the second result of root_and_rescaled().
AXFOLD_INLINE auto divisor_of(const auto& at) {
  using V = decltype(at.y());
  using T = ElementOf<V>;
  const V y = at.y();
  const auto tiny = y < kLeastNormal<T>;
  const V scale = select(tiny, V(kScaleUp), select(y > kScaleUp, V(kScaleDown), V(1)));
  return Divisor<V>{select(tiny | (y > kHighest<T>), at.fourth(), y * scale), scale};
}

// A NaN that was skipped gets 0.
template <class Derivative>
struct SkippingNan {
  AXFOLD_INLINE static auto of(const auto& at, const DerivativeOptions& options) {
    return zero_where(is_nan(at.x()), Derivative::of(at, options));
  }
};

}  // namespace axfold::reducers
