// What a reducer is. It knows arithmetic and never sees a shape.
//
// A reducer is a template over V, some lanes of the input's element type; lanes never interact. A
// back end supplies V, with operators and the free functions used in this folder.
//
//   State                      a struct of lanes, with visit(f) to list them
//   start()                    the state of no elements
//   fold(state, group)         takes in up to 8 elements; see group.h
//   merge(state, other, shift) takes in another state, whose indices lie `shift` further on
//   finish(state, counts)      the result, or a Pair of results
//   rescale(state, factor)     as if each element had been times a power of two; only with kScaling
//   is_void(state)             optional: the lanes with no answer, for which the call is refused
//   is_settled(state)          optional: the lanes whose result no later element can change
//   greatest_rank(group)       only with kHasLeader: what a fresh state's `rank` would become
//   attempt(state, groups)     optional: a quick way through full groups, up to kAttemptSteps. It
//                              says whether it worked; if not, the state is as it was
//
// A reducer of 8- or 16-bit elements may have a Stint<F>, which takes up to kStintSteps of them in
// lanes that stay narrow. It has a State, start() and fold() too, and widened(state, index_stride)
// gives the reducer's own state. Its indices count steps from 0.
//
// A reducer that differs from another only in finish() derives from it, and shares its kernels.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "axfold/dtype.h"
#include "reducers/group.h"
#include "reducers/parameters.h"
#include "reducers/strict_math.h"

namespace axfold::reducers {

template <class V>
using ElementOf = typename V::Element;

// As many lanes as V, of another type.
template <class V, class T>
using As = typename V::template With<T>;

template <class T>
inline constexpr bool kIsFloat = !std::is_integral_v<T>;

// The type that a float's arithmetic starts in.
template <class T>
using Working = std::conditional_t<sizeof(T) == 8, double, float>;

template <size_t kBytes>
using Signed = std::conditional_t<
    kBytes == 1, int8_t,
    std::conditional_t<kBytes == 2, int16_t, std::conditional_t<kBytes == 4, int32_t, int64_t>>>;

template <size_t kBytes>
using Unsigned = std::make_unsigned_t<Signed<kBytes>>;

template <class T>
inline constexpr T kHighest = std::numeric_limits<T>::max();
template <class T>
inline constexpr T kLowest = std::numeric_limits<T>::lowest();
template <class T>
inline constexpr T kLeastNormal = std::numeric_limits<T>::min();
template <class T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();

enum class Nan : uint8_t { kWins, kSkipped };

template <class A, class B>
struct Pair {
  A first;
  B second;
  AXFOLD_INLINE void visit(auto&& f) {
    first.visit(f);
    second.visit(f);
  }
};

// What leaves a state as it is, and so can fill the lanes that a row is too short for.
enum class Filler : uint8_t { kNone, kZero, kNan, kRepeat };

// Defaults, for a reducer to override.
template <class Self>
struct Reducer {
  // Whose start(), fold() and merge() the kernels run. One that derives from a reducer and changes
  // any of them must name itself here again.
  using Accumulator = Self;
  // Any order of the elements gives the same bits.
  static constexpr bool kOrderFree = false;
  // The state is a rank and an index. The greatest rank wins, and then the least index.
  static constexpr bool kIndexed = false;
  // A later group that does not beat the state's `rank` in some lane cannot change the result.
  static constexpr bool kHasLeader = false;
  // It never widens its lanes, so a register may be full of 8- or 16-bit elements.
  static constexpr bool kKeepsWidth = false;
  static constexpr bool kHasStint = false;
  // Its groups are of Weighed elements; see group.h.
  static constexpr bool kWeighed = false;
  // A merge costs about as much as folding a group.
  static constexpr bool kMergesSlowly = false;
  static constexpr Filler kFiller = Filler::kNone;
  // How each result is rescued if a float64 total leaves the range; see parameters.h. A finish()
  // that changes the result's power, as a root does, needs its own.
  static constexpr Scaling kScaling[2] = {};
};

// R, with each NaN taken as kValue. R must widen a 16-bit float before all else.
template <class V, class R, int kValue>
struct NanAs : R {
  using Accumulator = NanAs;
  using W = As<V, Working<ElementOf<V>>>;

  AXFOLD_INLINE static void fold(typename R::State& state, const auto& group) {
    R::fold(state, mapped(group, [](V x) AXFOLD_LAMBDA {
              const W wide = to<ElementOf<W>>(x);
              return select(is_nan(wide), W(kValue), wide);
            }));
  }
};

template <class A, class B, class F>
struct BothStints {
  using First = typename A::template Stint<F>;
  using Second = typename B::template Stint<F>;
  using State = Pair<typename First::State, typename Second::State>;

  AXFOLD_INLINE static State start() { return {First::start(), Second::start()}; }
  AXFOLD_INLINE static void fold(State& state, const auto& group) {
    First::fold(state.first, group);
    Second::fold(state.second, group);
  }
  AXFOLD_INLINE static auto widened(const State& state, int64_t index_stride) {
    return Pair<typename A::State, typename B::State>{First::widened(state.first, index_stride),
                                                      Second::widened(state.second, index_stride)};
  }
};

// Two reducers from one read of the input.
template <class A, class B>
struct Both : Reducer<Both<A, B>> {
  static constexpr bool kOrderFree = A::kOrderFree && B::kOrderFree;
  static constexpr bool kKeepsWidth = A::kKeepsWidth && B::kKeepsWidth;
  static constexpr bool kHasStint = A::kHasStint && B::kHasStint;
  static constexpr bool kWeighed = A::kWeighed;
  static constexpr Filler kFiller = A::kFiller == B::kFiller ? A::kFiller : Filler::kNone;
  static constexpr Scaling kScaling[2] = {A::kScaling[0], B::kScaling[0]};
  using State = Pair<typename A::State, typename B::State>;

  AXFOLD_INLINE static State start() { return {A::start(), B::start()}; }
  AXFOLD_INLINE static void fold(State& state, const auto& group) {
    A::fold(state.first, group);
    B::fold(state.second, group);
  }
  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t shift) {
    A::merge(state.first, other.first, shift);
    B::merge(state.second, other.second, shift);
  }
  AXFOLD_INLINE static void rescale(State& state, auto factor) {
    A::rescale(state.first, factor);
    B::rescale(state.second, factor);
  }
  AXFOLD_INLINE static auto finish(const State& state, const Counts& counts) {
    const auto first = A::finish(state.first, counts);
    const auto second = B::finish(state.second, counts);
    return Pair<decltype(first), decltype(second)>{first, second};
  }

  template <class F>
  using Stint = BothStints<A, B, F>;
};

template <class R>
inline constexpr int kResults = requires(typename R::State state) {
  R::finish(state, {}).second;
}
? 2 : 1;

}  // namespace axfold::reducers
