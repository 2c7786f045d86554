// Where the extremes are, and how many elements tie for them.
#pragma once

#include "reducers/extremes.h"

namespace axfold::reducers {

// Ranks, indices and counts share one integer type, so that one mask serves them all. Slices too
// long for 32 bits are read as a 64-bit type.
template <class V>
using Rank = As<V, Signed<sizeof(ElementOf<V>) == 8 ? 8 : 4>>;

// The sought element has the greatest rank.
template <Seek kSeek, Nan kNan, class V>
AXFOLD_INLINE Rank<V> rank_of(V x) {
  using T = ElementOf<V>;
  using I = ElementOf<Rank<V>>;
  if constexpr (kIsFloat<T>) {
    return Keys<Working<T>, kSeek, kNan>::of(to<Working<T>>(x));
  } else {
    constexpr I kUnsigned = std::is_unsigned_v<T> && sizeof(T) == sizeof(I) ? kLowest<I> : 0;
    constexpr I kFlip = kSeek == Seek::kMin ? ~kUnsigned : kUnsigned;
    return to<I>(x) ^ kFlip;
  }
}

// The least rank that ties with this one: the zeros tie, and so do all NaNs.
template <Seek kSeek, Nan kNan, class V>
AXFOLD_INLINE Rank<V> least_tie(Rank<V> rank) {
  using R = Rank<V>;
  if constexpr (kIsFloat<ElementOf<V>>) {
    using Key = Keys<Working<ElementOf<V>>, kSeek, kNan>;
    if constexpr (kSeek != Seek::kAbsMax)
      rank = select(rank == Key::kUpperZero, R(Key::kUpperZero - 1), rank);
    if constexpr (kNan == Nan::kWins) rank = min(rank, R(Key::kGreatestNumber + 1));
  }
  return rank;
}

// Ties go to the lower index by comparison, not by arrival, so the order is free.
template <class V, Seek kSeek, Nan kNan>
struct ArgExtreme : Reducer<ArgExtreme<V, kSeek, kNan>> {
  static constexpr bool kOrderFree = true;
  static constexpr bool kIndexed = true;
  using R = Rank<V>;
  using I = ElementOf<R>;

  struct State {
    R rank, index;
    AXFOLD_INLINE void visit(auto&& f) {
      f(rank);
      f(index);
    }
  };

  AXFOLD_INLINE static State start() { return {kLowest<I>, kHighest<I>}; }

  // Indices rise through a group.
  template <class Group>
  AXFOLD_INLINE static void fold(State& state, const Group& x) {
    const auto rank = [&](int k) AXFOLD_LAMBDA { return rank_of<kSeek, kNan>(x[k]); };
    R best = tree<Group::kSize>(rank, kMax);
    if (Group::kSize > 1 && all(best < state.rank)) return;  // as most groups of a long slice do
    best = least_tie<kSeek, kNan, V>(best);
    R offset = static_cast<I>((Group::kSize - 1) * x.index_stride);
#pragma GCC unroll 8
    for (int k = Group::kSize - 2; k >= 0; --k) {
      offset = select(rank(k) < best, offset, R(static_cast<I>(k * x.index_stride)));
    }
    merge(state, {best, offset}, x.first_index);
  }

  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t shift) {
    const R index = other.index + static_cast<I>(shift);
    const auto wins =
        (other.rank > state.rank) | ((other.rank == state.rank) & (index < state.index));
    state = {max(state.rank, other.rank), select(wins, index, state.index)};
  }

  // Slices that have no answer.
  AXFOLD_INLINE static auto is_void(const State& state) requires(kNan == Nan::kSkipped) {
    return state.rank < Keys<Working<ElementOf<V>>, kSeek, kNan>::kLeastNumber;
  }

  AXFOLD_INLINE static auto finish(const State& state, const Counts& /*counts*/) {
    return to<int64_t>(state.index);
  }
};

template <class V, Seek kSeek>
struct TieCount : Reducer<TieCount<V, kSeek>> {
  static constexpr bool kOrderFree = true;
  using R = Rank<V>;
  using State = Pair<R, R>;  // the best rank, and how many have it

  AXFOLD_INLINE static State start() { return {kLowest<ElementOf<R>>, 0}; }

  template <class Group>
  AXFOLD_INLINE static void fold(State& state, const Group& x) {
    const auto rank = [&](int k) AXFOLD_LAMBDA { return rank_of<kSeek, Nan::kWins>(x[k]); };
    const R best = least_tie<kSeek, Nan::kWins, V>(tree<Group::kSize>(rank, kMax));
    const auto tie = [&](int k) AXFOLD_LAMBDA { return zero_where(rank(k) < best, R(1)); };
    merge(state, {best, tree<Group::kSize>(tie, kAdd)}, 0);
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
