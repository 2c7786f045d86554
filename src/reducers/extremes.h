// Minima and maxima.
//
// Floats are compared as integer keys. Hardware min and max disagree on NaN and on signed zeros;
// integers have one order everywhere, and 16-bit floats need no widening.
#pragma once

#include "reducers/reducer.h"

namespace axfold::reducers {

enum class Seek : uint8_t { kMin, kMax, kAbsMax };

template <class T>
inline constexpr Signed<sizeof(T)> kInfinityBits =
    std::is_same_v<T, Float16>    ? 0x7c00
    : std::is_same_v<T, BFloat16> ? 0x7f80
    : sizeof(T) == 4              ? 0x7f800000
                                  : static_cast<Signed<sizeof(T)>>(0x7ff0000000000000);

// Maps floats to integers so that the sought one has the greatest key.
//
// Flipping a negative float's magnitude orders the bits as -NaN < -infinity < -0 < +0 < infinity <
// +NaN. A wrapping shift by the number of NaNs then brings them all to one end.
template <class T, Seek kSeek, Nan kNan>
struct Keys {
  using I = Signed<sizeof(T)>;
  static constexpr I kNans = kHighest<I> - kInfinityBits<T>;  // of one sign
  static constexpr I kShift = kSeek == Seek::kAbsMax ? 0 : (kNan == Nan::kWins ? -kNans : kNans);
  static constexpr I kFlip = kSeek == Seek::kMin ? -1 : 0;

  static constexpr I kUpperZero = kShift;
  static constexpr I kLeastNumber = kLowest<I> + kNans + kShift;
  static constexpr I kGreatestNumber = kInfinityBits<T> + kShift;

  template <class K>
  AXFOLD_INLINE static K unfolded(K raw) {
    return raw ^ (shift_right<8 * sizeof(I) - 1>(raw) & kHighest<I>);
  }
  template <class K>
  AXFOLD_INLINE static K shifted(K key, I shift) {
    using U = std::make_unsigned_t<I>;
    return bits<I>(bits<U>(key) + static_cast<U>(shift));
  }

  template <class V>
  AXFOLD_INLINE static As<V, I> of(V x) {
    if constexpr (kSeek == Seek::kAbsMax) {
      return bits<I>(x) & kHighest<I>;
    } else if constexpr (kSeek == Seek::kMax) {
      return shifted(unfolded(bits<I>(x)), kShift);
    } else {  // the complement, shifted, in one subtraction
      using U = std::make_unsigned_t<I>;
      return bits<I>(As<V, U>(static_cast<U>(kShift - 1)) - bits<U>(unfolded(bits<I>(x))));
    }
  }
  template <class K>
  AXFOLD_INLINE static As<K, T> value(K key) {
    return bits<T>(unfolded(shifted(key, -kShift) ^ kFlip));
  }
};

template <class V, Seek kSeek, Nan kNan = Nan::kWins>
struct FloatExtreme : Reducer<FloatExtreme<V, kSeek, kNan>> {
  static constexpr bool kOrderFree = true;
  using Key = Keys<ElementOf<V>, kSeek, kNan>;
  using State = As<V, typename Key::I>;

  AXFOLD_INLINE static State start() { return kLowest<typename Key::I>; }
  template <class Group>
  AXFOLD_INLINE static void fold(State& state, const Group& x) {
    const auto leaf = [&](int k) AXFOLD_LAMBDA { return Key::of(x[k]); };
    state = max(state, tree<Group::kSize>(leaf, kMax));
  }
  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    state = max(state, other);
  }
  AXFOLD_INLINE static V finish(const State& state, const Counts& /*counts*/) {
    return Key::value(state);
  }
};

template <class V, Seek kSeek>
struct IntegerExtreme : Reducer<IntegerExtreme<V, kSeek>> {
  static constexpr bool kOrderFree = true;
  using T = ElementOf<V>;
  static constexpr bool kIsBool = std::is_same_v<T, bool>;
  static constexpr bool kDropsSign = kSeek == Seek::kAbsMax && std::is_signed_v<T>;
  using Unsigned = std::make_unsigned_t<Signed<sizeof(T)>>;
  using State = As<V, std::conditional_t<kIsBool || kDropsSign, Unsigned, T>>;

  AXFOLD_INLINE static State key(V x) {
    if constexpr (kIsBool) {
      return to<Unsigned>(x);
    } else if constexpr (kDropsSign) {
      return bits<Unsigned>(abs(x));
    } else {
      return x;
    }
  }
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
