// Where the extremes are.
#pragma once

#include "reducers/best.h"
#include "reducers/list.h"

namespace axfold::reducers {

// Ties go to the lower index by comparison, not by arrival, so the order is free.
template <class V, class R, Seek kSeek, Nan kNan>
struct Placing {
  using I = ElementOf<R>;

  struct State {
    R rank, index;
    AXFOLD_INLINE void visit(auto&& f) {
      f(rank);
      f(index);
    }
  };

  AXFOLD_INLINE static State start() { return {kLowest<I>, kHighest<I>}; }

  AXFOLD_INLINE static R greatest_rank(const auto& x) {
    return least_tie<kSeek, kNan, ElementOf<V>>(best_rank<kSeek, kNan, R, V>(x));
  }

  // Indices rise through a group.
  AXFOLD_INLINE static void fold(State& state, const auto& x) {
    with_best<kSeek, kNan, R, V>(x, [&](R best, const auto& falls_short) AXFOLD_LAMBDA {
      R offset = static_cast<I>((x.size - 1) * x.index_stride);
      for_each_but_last_backward(x, [&](V value, int k) AXFOLD_LAMBDA {
        offset = select(falls_short(value), offset, R(static_cast<I>(k * x.index_stride)));
      });
      merge(state, {best, offset}, x.first_index);
    });
  }

  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t shift) {
    const R index = other.index + static_cast<I>(shift);
    const auto wins =
        (other.rank > state.rank) | ((other.rank == state.rank) & (index < state.index));
    state = {max(state.rank, other.rank), select(wins, index, state.index)};
  }
};

template <class V, Seek kSeek, Nan kNan>
struct ArgExtreme : Reducer<ArgExtreme<V, kSeek, kNan>>, Placing<V, Rank<V>, kSeek, kNan> {
  using T = ElementOf<V>;
  using R = Rank<V>;
  using State = typename Placing<V, R, kSeek, kNan>::State;
  static constexpr bool kOrderFree = true;
  static constexpr bool kIndexed = true;
  static constexpr bool kHasLeader = true;
  static constexpr bool kHasStint = sizeof(T) < 4;
  static constexpr Filler kFiller = Filler::kRepeat;

  template <class F>
  struct Stint : Placing<F, As<F, Signed<sizeof(T)>>, kSeek, kNan> {
    AXFOLD_INLINE static auto widened(const auto& stint, int64_t index_stride) {
      const R rank = rank_of<kSeek, kNan, R>(element_of<kSeek, kNan, T>(stint.rank));
      return
          typename ArgExtreme::State{least_tie<kSeek, kNan, T>(rank),
                                     to<int32_t>(stint.index) * static_cast<int32_t>(index_stride)};
    }
  };

  AXFOLD_INLINE static auto is_settled(const State& state) requires(std::is_same_v<T, bool>) {
    return state.rank == rank_of<kSeek, kNan, R>(V(kSeek == Seek::kMax));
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
