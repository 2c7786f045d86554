// How the kernels hand a reducer its groups; see reducers/group.h.
#pragma once

#include "cpu/kernels/fetcher.h"
#include "cpu/kernels/states.h"
#include "plan/order.h"

namespace axfold::cpu::AXFOLD_TARGET {

AXFOLD_INLINE int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

template <class V>
inline constexpr int64_t kElementBytes = sizeof(typename V::Element);

// A vector for each step, from here on.
template <class V>
struct Steps {
  const std::byte* first;
  int64_t stride;
  int64_t first_index;
  int64_t index_stride;
  int64_t to_weight = 0;

  AXFOLD_INLINE auto operator[](int k) const {
    return Loaded<typename V::Element, V::kLanes>(first + k * stride);
  }
  AXFOLD_INLINE void advance(int64_t steps) {
    first += steps * stride;
    first_index += steps * index_stride;
  }
};

template <class V>
struct FullGroup : Steps<V> {
  static constexpr int size = order::kGroup;
  static constexpr bool kIsFull = true;

  // From two pointers, the steps take two more registers. Left alone, the compiler wants seven.
  AXFOLD_INLINE explicit FullGroup(const Steps<V>& steps)
      : Steps<V>(steps), fifth(steps.first + 4 * steps.stride) {
    if (!__builtin_constant_p(steps.stride)) asm("" : "+r"(fifth));
  }
  AXFOLD_INLINE auto operator[](int k) const {
    return Loaded<typename V::Element, V::kLanes>((k < 4 ? this->first : fifth) +
                                                  (k & 3) * this->stride);
  }

  const std::byte* fifth;
};

template <class V, int kSize>
struct FixedGroup : Steps<V> {
  static constexpr int size = kSize;
  static constexpr bool kIsFew = kSize <= 4;
  static constexpr bool kIsLone = kSize == 1;
};

template <class V>
struct ShortGroup : Steps<V> {
  int size;
};

// Each element of a group of Steps, with the weight that lies a fixed distance from it.
template <class Group>
struct WeighedGroup {
  static constexpr bool kIsFull = reducers::kIsFull<Group>;
  static constexpr bool kIsLone = reducers::kIsLone<Group>;
  const Group& x;
  int size = x.size;
  int64_t first_index = x.first_index;
  int64_t index_stride = x.index_stride;

  template <class L>
  AXFOLD_INLINE reducers::Weighed<L> weighed(const L& value) const {
    return {value, L(value.at + x.to_weight)};
  }
  AXFOLD_INLINE auto operator[](int k) const { return weighed(x[k]); }
  AXFOLD_INLINE auto last() const { return weighed(reducers::last_of(x)); }
};

template <class R>
inline constexpr bool kSparesMinusZero = requires {
  requires R::kSparesMinusZero;
};

// An element that is -0 has been left out, and any other weighs 1.
struct WeighUnlessMinusZero {
  template <class L>
  AXFOLD_INLINE auto operator()(const L& element) const {
    using T = typename L::Element;
    using U = reducers::Unsigned<sizeof(T)>;
    using V = Lanes<T, L::kLanes>;
    const V value = element;
    return reducers::Weighed<V>{
        value, bits<T>(zero_where(bits<U>(value) == bits<U>(V(-0.0)), bits<U>(V(1))))};
  }
};

template <class R>
struct ReadingWeights : R {
  static_assert(R::kFiller == reducers::Filler::kNone && !R::kHasStint);

  template <class Group>
  AXFOLD_INLINE static void fold(typename R::State& state, const Group& x) {
    if constexpr (kSparesMinusZero<R>) {
      R::fold(state, reducers::mapped(x, WeighUnlessMinusZero()));
    } else {
      R::fold(state, WeighedGroup<Group>{x});
    }
  }
};

template <class R>
using Reading = std::conditional_t<R::kWeighed, ReadingWeights<R>, R>;

template <class R>
inline constexpr bool kAttempts = requires {
  requires R::kAttemptSteps >
  0;
};

// Takes full groups the reducer's quick way for as long as that works. Returns the steps taken.
template <class R, class V>
AXFOLD_INLINE int64_t attempt_steps(typename R::State& state, Steps<V>& steps, int64_t count,
                                    Fetcher& ahead) {
  constexpr int64_t kStepBytes = V::kLanes * kElementBytes<V>;
  int64_t taken = 0;
  while (count - taken >= order::kGroup) {
    const int64_t run = lesser(count - taken, R::kAttemptSteps) & -order::kGroup;
    const bool has_worked = R::attempt(state, [&](const auto& take) AXFOLD_LAMBDA {
      Steps<V> rest = steps;
#pragma GCC unroll 1
      for (int64_t left = run; left > 0; left -= order::kGroup, rest.advance(order::kGroup)) {
        ahead.fetch(order::kGroup * kStepBytes);
        take(FullGroup<V>{rest});
      }
    });
    if (!has_worked) {
      ahead.take_back(run * kStepBytes);
      break;
    }
    steps.advance(run);
    taken += run;
  }
  return taken;
}

template <class R, class V>
AXFOLD_INLINE void fold_steps(typename R::State& state, Steps<V> steps, int64_t count,
                              Fetcher& ahead) {
  constexpr int64_t kStepBytes = V::kLanes * kElementBytes<V>;
  if constexpr (kAttempts<R>) count -= attempt_steps<R>(state, steps, count, ahead);
#pragma GCC unroll 1
  for (; count >= order::kGroup; count -= order::kGroup) {
    ahead.fetch(order::kGroup * kStepBytes);
    R::fold(state, FullGroup<V>{steps});
    steps.advance(order::kGroup);
  }
  if (count == 0) return;
  ahead.fetch(count * kStepBytes);
  R::fold(state, ShortGroup<V>{steps, static_cast<int>(count)});
}

// The state of a stint, from which R takes a vector of cells at a time.
template <class R, class V, class F>
class StintCells {
 public:
  using Narrow = typename R::template Stint<F>;

  AXFOLD_INLINE void hold(const typename Narrow::State& state) { store_state(state, states(), 0); }

  // It may start at any cell, and then ends in cells that mean nothing.
  AXFOLD_INLINE typename R::State widened(int64_t cell, int64_t index_stride) {
    using Part = typename R::template Stint<V>;
    return Part::widened(load_state<Part>(states(), cell), index_stride);
  }

 private:
  static constexpr int kPitch = 2 * kVectorBytes;
  AXFOLD_INLINE States states() { return {bytes_, kPitch, 0}; }

  alignas(kVectorBytes) std::byte bytes_[sizeof(typename Narrow::State) * 2 + kPitch];
};

}  // namespace axfold::cpu::AXFOLD_TARGET
