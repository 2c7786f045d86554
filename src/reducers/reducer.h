// What a reducer is. It knows arithmetic and never sees a shape.
//
// A reducer is a template over V, some lanes of the input's element type; lanes never interact. A
// back end supplies V, with operators and the free functions used in this folder.
//
//   State                      a struct of lanes, with visit(f) to list them
//   start()                    the state of no elements
//   fold(state, group)         takes in group[0] .. group[Group::kSize - 1]
//   merge(state, other, shift) takes in another state, whose indices lie `shift` further on
//   finish(state, counts)      the result, or a Pair of results
//   rescale(state, factor)     as if each element had been times a power of two; only with kScaling
//   is_void(state)             optional: the lanes with no answer, for which the call is refused
//
// A reducer that differs from another only in finish() derives from it, and shares its kernels.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "axfold/dtype.h"
#include "reducers/parameters.h"
#include "reducers/strict_math.h"

#ifdef __CUDACC__
#define AXFOLD_INLINE __device__ __forceinline__
#define AXFOLD_OUTLINE __device__ __noinline__
#define AXFOLD_CONSTANT static constexpr __device__
#else
#define AXFOLD_INLINE [[gnu::always_inline]] inline
#define AXFOLD_OUTLINE [[gnu::noinline]]
#define AXFOLD_CONSTANT inline constexpr
#endif
#define AXFOLD_LAMBDA __attribute__((always_inline))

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
  // It never widens its lanes, so a register may be full of 8- or 16-bit elements.
  static constexpr bool kKeepsWidth = false;
  // How each result is rescued if a float64 total leaves the range; see parameters.h. A finish()
  // that changes the result's power, as a root does, needs its own.
  static constexpr Scaling kScaling[2] = {};
};

// Combines leaf(kFirst) .. leaf(kFirst + kCount - 1) pairwise.
template <int kCount, int kFirst = 0>
AXFOLD_INLINE auto tree(const auto& leaf, const auto& combine) {
  if constexpr (kCount == 1) {
    return leaf(kFirst);
  } else {
    return combine(tree<kCount / 2, kFirst>(leaf, combine),
                   tree<kCount / 2, kFirst + kCount / 2>(leaf, combine));
  }
}

// Not lambdas, which outside a function would belong to the host alone.
struct Add {
  AXFOLD_INLINE auto operator()(auto a, auto b) const { return a + b; }
};
struct Multiply {
  AXFOLD_INLINE auto operator()(auto a, auto b) const { return a * b; }
};
struct Greater {
  AXFOLD_INLINE auto operator()(auto a, auto b) const { return max(a, b); }
};
AXFOLD_CONSTANT Add kAdd;
AXFOLD_CONSTANT Multiply kMultiply;
AXFOLD_CONSTANT Greater kMax;

// A group whose elements are map(x[k]).
template <class Group, class Map>
struct Mapped {
  static constexpr int kSize = Group::kSize;
  const Group& x;
  Map map;
  AXFOLD_INLINE auto operator[](int k) const { return map(x[k]); }
};

template <class Group, class Map>
AXFOLD_INLINE Mapped<Group, Map> mapped(const Group& x, Map map) {
  return {x, map};
}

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

// Two reducers from one read of the input.
template <class A, class B>
struct Both : Reducer<Both<A, B>> {
  static constexpr bool kOrderFree = A::kOrderFree && B::kOrderFree;
  static constexpr bool kKeepsWidth = A::kKeepsWidth && B::kKeepsWidth;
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
};

template <class R>
inline constexpr int kResults = requires(typename R::State state) {
  R::finish(state, {}).second;
}
? 2 : 1;

}  // namespace axfold::reducers
