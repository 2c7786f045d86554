// Where the extremes are.
#pragma once

#include "reducers/keys.h"
#include "reducers/list.h"

namespace axfold::reducers {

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

  // Slices that have no answer. They give -1, which the CPU turns into an error.
  AXFOLD_INLINE static auto is_void(const State& state) requires(kNan == Nan::kSkipped) {
    return state.rank < Keys<Working<ElementOf<V>>, kSeek, kNan>::kLeastNumber;
  }

  AXFOLD_INLINE static auto finish(const State& state, const Counts& /*counts*/) {
    if constexpr (kNan == Nan::kSkipped) {
      return to<int64_t>(select(is_void(state), R(-1), state.index));
    } else {
      return to<int64_t>(state.index);
    }
  }
};

struct Places {
  // clang-format off
  template <class V> using ArgMin = ArgExtreme<V, Seek::kMin, Nan::kWins>;
  template <class V> using ArgMax = ArgExtreme<V, Seek::kMax, Nan::kWins>;
  template <class V> using NanArgMin = ArgExtreme<V, Seek::kMin, Nan::kSkipped>;
  template <class V> using NanArgMax = ArgExtreme<V, Seek::kMax, Nan::kSkipped>;
  // clang-format on

  template <class T>
  static void list(auto& offer) {
    offer.hot_reducers(Named<ArgMin>{"argmin"});
    offer.hot_reducers(Named<ArgMax>{"argmax"});
    if constexpr (kIsFloat<T>) {
      offer.reducers(Named<NanArgMin>{"nanargmin"});
      offer.reducers(Named<NanArgMax>{"nanargmax"});
    }
  }
};

}  // namespace axfold::reducers
