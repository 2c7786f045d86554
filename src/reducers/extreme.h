// The least and the greatest. They stand outside the families because two are made of them.
#pragma once

#include "reducers/best.h"
#include "reducers/combining.h"

namespace axfold::reducers {

template <class V, Seek kSeek, Nan kNan = Nan::kWins>
struct FloatExtreme : Combining<As<V, Signed<sizeof(ElementOf<V>)>>, FloatExtreme<V, kSeek, kNan>> {
  static constexpr bool kKeepsWidth = true;
  static constexpr Filler kFiller = Filler::kRepeat;
  using Key = Keys<ElementOf<V>, kSeek, kNan>;
  using State = As<V, typename Key::I>;

  AXFOLD_INLINE static State start() { return kLowest<typename Key::I>; }
  AXFOLD_INLINE static State term(V x) { return Key::of(x); }
  AXFOLD_INLINE static State combine(State a, State b) { return max(a, b); }
  AXFOLD_INLINE static void fold(State& state, const auto& x) {
    state = max(state, best_rank<kSeek, kNan, State, V>(x));
  }
  AXFOLD_INLINE static V finish(const State& state, const Counts& /*counts*/) {
    return Key::value(state);
  }
};

// Bools and magnitudes compare as unsigned integers.
template <class T, Seek kSeek>
using IntegerKey =
    std::conditional_t<std::is_same_v<T, bool> || kSeek == Seek::kAbsMax, Unsigned<sizeof(T)>, T>;

template <class V, Seek kSeek>
struct IntegerExtreme
    : Combining<As<V, IntegerKey<ElementOf<V>, kSeek>>, IntegerExtreme<V, kSeek>> {
  static constexpr bool kKeepsWidth = true;
  static constexpr Filler kFiller = Filler::kRepeat;
  using T = ElementOf<V>;
  using Key = IntegerKey<T, kSeek>;
  using State = As<V, Key>;

  AXFOLD_INLINE static State start() { return kSeek == Seek::kMin ? kHighest<Key> : kLowest<Key>; }
  AXFOLD_INLINE static State term(V x) {
    if constexpr (std::is_same_v<T, bool>) {
      return to<Key>(x);
    } else if constexpr (kSeek == Seek::kAbsMax && std::is_signed_v<T>) {
      return bits<Key>(abs(x));
    } else {
      return x;
    }
  }
  AXFOLD_INLINE static State combine(State a, State b) {
    return kSeek == Seek::kMin ? min(a, b) : max(a, b);
  }
  AXFOLD_INLINE static auto is_settled(State state) requires(std::is_same_v<T, bool>) {
    return state == (kSeek == Seek::kMin ? 0 : 1);
  }
};

template <class V, Seek kSeek>
using Extreme =
    std::conditional_t<kIsFloat<ElementOf<V>>, FloatExtreme<V, kSeek>, IntegerExtreme<V, kSeek>>;

// The greatest less the least. Integers subtract as unsigned ones, where any difference fits.
template <class V>
struct PeakToPeak : Both<Extreme<V, Seek::kMin>, Extreme<V, Seek::kMax>> {
  using T = ElementOf<V>;
  static constexpr bool kKeepsWidth = !kIsFloat<T> || sizeof(T) > 2;

  AXFOLD_INLINE static auto finish(const typename PeakToPeak::State& state, const Counts& counts) {
    const auto [least, greatest] = PeakToPeak::Accumulator::finish(state, counts);
    if constexpr (kIsFloat<T>) {
      return to<T>(to<Working<T>>(greatest) - to<Working<T>>(least));
    } else {
      return bits<Unsigned<sizeof(T)>>(greatest) - bits<Unsigned<sizeof(T)>>(least);
    }
  }
};

// How many elements equal the extreme.
template <class V, Seek kSeek, Nan kNan = Nan::kWins>
struct TieCount : Reducer<TieCount<V, kSeek, kNan>> {
  static constexpr bool kOrderFree = true;
  using R = Rank<V>;
  using State = Pair<R, R>;  // the best rank, and how many have it

  AXFOLD_INLINE static State start() { return {kLowest<ElementOf<R>>, 0}; }

  AXFOLD_INLINE static void fold(State& state, const auto& x) {
    with_best<kSeek, kNan, R, V>(x, [&](R best, const auto& falls_short) AXFOLD_LAMBDA {
      R ties = 0;
      for_each_element(
          x, [&](V value) AXFOLD_LAMBDA { ties = select(falls_short(value), ties, ties + 1); });
      merge(state, {best, ties}, 0);
    });
  }

  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    const R best = max(state.first, other.first);
    state = {best, zero_where(state.first < best, state.second) +
                       zero_where(other.first < best, other.second)};
  }

  AXFOLD_INLINE static V finish(const State& state, const Counts& /*counts*/) {
    return to<ElementOf<V>>(state.second);
  }
};

}  // namespace axfold::reducers
