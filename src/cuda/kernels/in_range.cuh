// Keeps a float64 total in range, in one pass.
//
// A CPU learns from its flags that a total left the range, and folds the slice again. A GPU has no
// flags, but it has instructions to spare beside 8-byte elements. So each state carries a power of
// two that its elements are multiplied by, which falls as larger ones come. That is exact, but for
// elements too small beside the largest to count.
#pragma once

#include "cuda/kernels/elements.cuh"

namespace axfold::cuda {

template <class Inner>
struct ScaledState {
  Inner inner;
  Lane<double> scale;  // kRescueScale, 1 or its inverse

  AXFOLD_INLINE void visit(auto&& f) {
    inner.visit(f);
    f(scale);
  }
};

template <class R>
struct InRange : reducers::Reducer<InRange<R>> {
  using State = ScaledState<typename R::State>;
  using V = Lane<double>;
  static constexpr bool kWeighed = R::kWeighed;

  static constexpr double kUp = reducers::kRescueScale;
  static constexpr double kDown = 1 / kUp;
  static constexpr bool kLifts = R::kScaling[0].underflows || R::kScaling[1].underflows;
  static constexpr bool kSquares =
      R::Accumulator::kScaling[0].power > 1 || R::Accumulator::kScaling[1].power > 1;
  // From these powers of two, elements are left as they are, and then scaled down. The margins are
  // for counts and weights.
  static constexpr int kPlainFrom = -300;
  static constexpr int kDownFrom = kSquares ? 300 : 900;

  // Orders the finite numbers by magnitude. Infinity and NaN wrap to the bottom.
  AXFOLD_INLINE static uint32_t size_key(V x) {
    return (static_cast<uint32_t>(raw_of(x.value) >> 32) + (1U << 20)) & INT32_MAX;
  }
  AXFOLD_INLINE static constexpr uint32_t key_of_power(int exponent) {
    return (exponent + 1024U) << 20;
  }

  // What has no weight must neither set the scale nor overflow by it.
  AXFOLD_INLINE static V counted(V x) { return x; }
  AXFOLD_INLINE static V counted(const reducers::Weighed<V>& x) {
    return zero_where((x.weight == 0) & is_finite(x.value), x.value);
  }

  AXFOLD_INLINE static void lower(State& state, double scale) {
#pragma unroll 1
    for (; state.scale.value > scale; state.scale.value *= kDown) R::rescale(state.inner, V(kDown));
  }

  AXFOLD_INLINE static State start() { return {R::start(), kLifts ? kUp : 1}; }

  // For a fresh state, if no element will be beyond a float32's range.
  using Unscaled = R;
  AXFOLD_INLINE static typename R::State& without_scale(State& state) {
    state.scale = 1;
    return state.inner;
  }

  AXFOLD_INLINE static void fold(State& state, const auto& group) {
    uint32_t peak = 0;
    reducers::for_each_element(group, [&](auto x) { peak = std::max(peak, size_key(counted(x))); });
    lower(state, peak >= key_of_power(kDownFrom)    ? kDown
                 : peak >= key_of_power(kPlainFrom) ? 1
                                                    : kUp);
    R::fold(state.inner, reducers::mapped(group, [scale = state.scale](auto x) {
              if constexpr (kWeighed) {
                return reducers::Weighed<V>{counted(x) * scale, x.weight};
              } else {
                return x * scale;
              }
            }));
  }

  AXFOLD_INLINE static void merge(State& state, State other, int64_t shift) {
    lower(state, other.scale.value);
    lower(other, state.scale.value);
    R::merge(state.inner, other.inner, shift);
  }

  template <int kResult>
  AXFOLD_INLINE static V unscaled(V result, V scale) {
    constexpr int kPower = R::kScaling[kResult].power;
    const V inverse = select(scale > 1, V(kDown), select(scale < 1, V(kUp), V(1)));
    for (int i = 0; i < kPower; ++i) result = result * inverse;
    return result;
  }

  AXFOLD_INLINE static auto finish(const State& state, const reducers::Counts& counts) {
    const auto result = R::finish(state.inner, counts);
    if constexpr (reducers::kResults<R> == 2) {
      return reducers::Pair<V, V>{unscaled<0>(result.first, state.scale),
                                  unscaled<1>(result.second, state.scale)};
    } else {
      return unscaled<0>(result, state.scale);
    }
  }
};

// R, over lanes of T, made safe if it needs that.
template <class R, class T>
using KeptInRange =
    std::conditional_t<std::is_same_v<T, double> && (R::kScaling[0].power > 0), InRange<R>, R>;

}  // namespace axfold::cuda
