// How elements are compared.
//
// Integer keys define the order of floats. Hardware min and max disagree on NaN and on signed
// zeros; integers have one order everywhere, and 16-bit floats need no widening. best.h has a
// shortcut.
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

// Ranks, indices and counts share one integer type, so that one mask serves them all. Slices too
// long for 32 bits are read as a 64-bit type.
template <class V>
using Rank = As<V, Signed<sizeof(ElementOf<V>) == 8 ? 8 : 4>>;

// The float whose bits are a rank of type I: the element itself, unless it is widened.
template <class T, class I>
using Ranked = std::conditional_t<sizeof(T) == sizeof(I), T, Working<T>>;

// What makes a rank of an integer, and the integer of the rank.
template <class T, class I, Seek kSeek>
inline constexpr I kRankFlip =
    (std::is_unsigned_v<T> && !std::is_same_v<T, bool> && sizeof(T) == sizeof(I) ? kLowest<I> : 0) ^
    (kSeek == Seek::kMin ? -1 : 0);

// The sought element has the greatest rank.
template <Seek kSeek, Nan kNan, class R, class V>
AXFOLD_INLINE R rank_of(V x) {
  using T = ElementOf<V>;
  using I = ElementOf<R>;
  if constexpr (kIsFloat<T>) {
    return Keys<Ranked<T, I>, kSeek, kNan>::of(to<Ranked<T, I>>(x));
  } else {
    return to<I>(x) ^ kRankFlip<T, I, kSeek>;
  }
}

// The element that has this rank, which is as wide.
template <Seek kSeek, Nan kNan, class T, class R>
AXFOLD_INLINE As<R, T> element_of(R rank) {
  if constexpr (kIsFloat<T>) {
    return Keys<T, kSeek, kNan>::value(rank);
  } else {
    return bits<T>(rank ^ kRankFlip<T, ElementOf<R>, kSeek>);
  }
}

// The rank, of a float T, with both zeros taken as the lesser.
template <Seek kSeek, Nan kNan, class T, class R>
AXFOLD_INLINE R least_zero(R rank) {
  using Key = Keys<Ranked<T, ElementOf<R>>, kSeek, kNan>;
  if constexpr (kSeek == Seek::kAbsMax) return rank;
  return select(rank == Key::kUpperZero, R(Key::kUpperZero - 1), rank);
}

// The least rank that ties with this one, of a T: the zeros tie, and so do all NaNs.
template <Seek kSeek, Nan kNan, class T, class R>
AXFOLD_INLINE R least_tie(R rank) {
  if constexpr (kIsFloat<T>) {
    using Key = Keys<Ranked<T, ElementOf<R>>, kSeek, kNan>;
    rank = least_zero<kSeek, kNan, T>(rank);
    if constexpr (kNan == Nan::kWins) rank = min(rank, R(Key::kGreatestNumber + 1));
  }
  return rank;
}

}  // namespace axfold::reducers
