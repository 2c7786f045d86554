// Variance in one pass.
//
// A state sums, in float64, the deviations from a pivot and their squares. The pivot is the first
// element, so a constant gives exactly 0 and an offset cancels before anything is squared. Being an
// element, it lies within sqrt(n) deviations of the mean, which bounds what cancels at the end.
#pragma once

#include "reducers/sums.h"

namespace axfold::reducers {

template <class V, Nan kNan>
struct Variance : Reducer<Variance<V, kNan>> {
  static constexpr Scaling kScaling[2] = {{2, true}};
  using D = As<V, double>;

  struct State {
    D count, pivot, sum, squares;
    AXFOLD_INLINE void visit(auto&& f) {
      f(count);
      f(pivot);
      f(sum);
      f(squares);
    }
  };

  AXFOLD_INLINE static State start() { return {0, 0, 0, 0}; }

  template <class Group>
  AXFOLD_INLINE static void fold(State& state, const Group& x) {
    constexpr int kSize = Group::kSize;
    const auto value = [&](int k) AXFOLD_LAMBDA { return to<double>(x[k]); };
    if constexpr (kNan == Nan::kWins) {
      state.pivot = select(state.count == 0, value(0), state.pivot);
      state.count = state.count + kSize;
    } else {
      if (any(state.count == 0)) {
#pragma GCC unroll 1
        for (int k = kSize - 1; k >= 0; --k) {
          state.pivot = select((state.count == 0) & (value(k) == value(k)), value(k), state.pivot);
        }
      }
      const auto one = [&](int k) AXFOLD_LAMBDA { return zero_where(is_nan(value(k)), D(1)); };
      state.count = state.count + tree<kSize>(one, kAdd);
    }

    using Powers = Pair<D, D>;
    const Powers powers = tree<kSize>(
        [&](int k) AXFOLD_LAMBDA {
          D deviation = value(k) - state.pivot;
          if constexpr (kNan == Nan::kSkipped) deviation = zero_where(is_nan(value(k)), deviation);
          return Powers{deviation, deviation * deviation};
        },
        [](const Powers& a, const Powers& b) AXFOLD_LAMBDA {
          return Powers{a.first + b.first, a.second + b.second};
        });
    state.sum = state.sum + powers.first;
    state.squares = state.squares + powers.second;
  }

  // Moves the other state to this one's pivot.
  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    state.pivot = select(state.count == 0, other.pivot, state.pivot);
    const D gap = zero_where(other.count == 0, other.pivot - state.pivot);
    const D moved = other.sum + other.count * gap;
    state.squares = state.squares + (other.squares + gap * (other.sum + moved));
    state.sum = state.sum + moved;
    state.count = state.count + other.count;
  }

  AXFOLD_INLINE static D variance(const State& state, const Counts& counts) {
    const D spread = state.count * state.squares - state.sum * state.sum;
    const D freedom = state.count - counts.correction;
    // As in NumPy, too few elements give x / 0 in the plain form and NaN in the other.
    const D result = zero_where((spread < 0) & is_finite(spread), abs(spread)) /
                     (state.count * zero_where(freedom < 0, freedom));
    if constexpr (kNan == Nan::kWins) return result;
    return select(freedom > 0, result, D(std::numeric_limits<double>::quiet_NaN()));
  }

  AXFOLD_INLINE static V finish(const State& state, const Counts& counts) {
    return to<ElementOf<V>>(variance(state, counts));
  }
};

template <class V, Nan kNan>
struct Deviation : Variance<V, kNan> {
  static constexpr Scaling kScaling[2] = {{1, true}};
  using Base = Variance<V, kNan>;

  AXFOLD_INLINE static V finish(const typename Base::State& state, const Counts& counts) {
    return root_as<ElementOf<V>>(Base::variance(state, counts));
  }
};

// The mean and what its rounding lost, so that gradients too survive a large offset.
template <class V>
struct Centre : Variance<V, Nan::kWins> {
  static constexpr Scaling kScaling[2] = {{1}, {1}};

  AXFOLD_INLINE static auto finish(const typename Variance<V, Nan::kWins>::State& state,
                                   const Counts& /*counts*/) {
    const auto offset = state.sum / state.count;
    const V mean = to<ElementOf<V>>(state.pivot + offset);
    return Pair<V, V>{mean, to<ElementOf<V>>((state.pivot - to<double>(mean)) + offset)};
  }
};

}  // namespace axfold::reducers
