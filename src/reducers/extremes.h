// Minima and maxima.
//
// Floats are compared as integer keys. Hardware min and max disagree on NaN and on signed zeros;
// integers have one order everywhere, and 16-bit floats need no widening.
#pragma once

#include <utility>

#include "reducers/reducer.h"

namespace axfold::reducers {

enum class Seek : uint8_t { kMin, kMax, kAbsMax };

template <class T>
inline constexpr Signed<sizeof(T)> kInfinityBits =
    std::is_same_v<T, Float16>    ? 0x7c00
    : std::is_same_v<T, BFloat16> ? 0x7f80
    : sizeof(T) == 4              ? 0x7f800000
                                  : static_cast<Signed<sizeof(T)>>(0x7ff0000000000000);

// Of a float's bits: whether it is -0, -infinity or between them.
template <class T, class K>
AXFOLD_INLINE auto is_negative_number(K raw) {
  using I = ElementOf<K>;
  return raw < static_cast<I>(kLowest<I> + kInfinityBits<T> + 1);
}

// Keys run -infinity < -0 < +0 < infinity < NaN. So the greatest key lets NaN win and the least
// skips it, and negating the input exchanges min and max.
template <class V, Seek kSeek, Nan kNan = Nan::kWins>
struct FloatExtreme : Reducer<FloatExtreme<V, kSeek, kNan>> {
  static constexpr bool kOrderFree = true;
  static constexpr bool kNegates = (kSeek == Seek::kMin) == (kNan == Nan::kWins);
  using T = ElementOf<V>;
  using I = Signed<sizeof(T)>;
  using State = As<V, I>;

  AXFOLD_INLINE static State key(V x) {
    const State raw = bits<I>(x);
    const State magnitude = raw & kHighest<I>;
    if constexpr (kSeek == Seek::kAbsMax) return magnitude;
    return invert_where(is_negative_number<T>(kNegates ? raw ^ kLowest<I> : raw), magnitude);
  }
  AXFOLD_INLINE static State better(State a, State b) {
    return kNan == Nan::kWins ? max(a, b) : min(a, b);
  }

  AXFOLD_INLINE static State start() { return kNan == Nan::kWins ? kLowest<I> : kHighest<I>; }
  template <class Group>
  AXFOLD_INLINE static void fold(State& state, const Group& x) {
    const auto leaf = [&](int k) AXFOLD_LAMBDA { return key(x[k]); };
    state = better(state, tree<Group::kSize>(leaf, better));
  }
  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    state = better(state, other);
  }
  AXFOLD_INLINE static V finish(const State& state, const Counts& /*counts*/) {
    const State raw = select(state < 0, state ^ kHighest<I>, state);
    return bits<T>(kNegates ? raw ^ kLowest<I> : raw);
  }
};

template <class V, Seek kSeek>
struct IntegerExtreme : Reducer<IntegerExtreme<V, kSeek>> {
  static constexpr bool kOrderFree = true;

  AXFOLD_INLINE static auto key(V x) {
    using T = ElementOf<V>;
    if constexpr (std::is_same_v<T, bool>) {
      return to<uint8_t>(x);
    } else if constexpr (kSeek == Seek::kAbsMax && std::is_signed_v<T>) {
      return bits<std::make_unsigned_t<T>>(abs(x));
    } else {
      return x;
    }
  }
  using State = decltype(key(std::declval<V>()));
  AXFOLD_INLINE static State better(State a, State b) {
    return kSeek == Seek::kMin ? min(a, b) : max(a, b);
  }

  AXFOLD_INLINE static State start() {
    return kSeek == Seek::kMin ? kHighest<ElementOf<State>> : kLowest<ElementOf<State>>;
  }
  template <class Group>
  AXFOLD_INLINE static void fold(State& state, const Group& x) {
    const auto leaf = [&](int k) AXFOLD_LAMBDA { return key(x[k]); };
    state = better(state, tree<Group::kSize>(leaf, better));
  }
  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    state = better(state, other);
  }
  AXFOLD_INLINE static State finish(const State& state, const Counts& /*counts*/) { return state; }
};

template <class V, Seek kSeek>
using Extreme =
    std::conditional_t<kIsFloat<ElementOf<V>>, FloatExtreme<V, kSeek>, IntegerExtreme<V, kSeek>>;

}  // namespace axfold::reducers
