// The extremes for which no value can stand in for an element that a mask leaves out: both ends at
// once, and places. Each has the state of its plain form. Times are here too, as NaT is such a gap.
#pragma once

#include "reducers/extreme.h"
#include "reducers/list.h"

namespace axfold::reducers {

// As lanes of I, which is at least as wide as a weight.
template <class I, class V>
AXFOLD_INLINE auto is_left_out(V weight) {
  return to<I>(bits<Unsigned<sizeof(ElementOf<V>)>>(weight)) == 0;
}

// ---- How elements are taken. Times are int64, whose least value is NaT.

inline constexpr int64_t kNotATime = kLowest<int64_t>;

struct AsGiven {
  template <class V>
  AXFOLD_INLINE static Weighed<V> take(V value, V weight) {
    return {value, weight};
  }
};

struct WithoutNat {
  template <class V>
  AXFOLD_INLINE static Weighed<V> take(V value, V weight) {
    return {value, zero_where(value == kNotATime, weight)};
  }
};

struct WithNatGreatest {
  template <class V>
  AXFOLD_INLINE static Weighed<V> take(V value, V weight) {
    return {value - 1, weight};
  }
};

// ---- Values

template <class V, Seek kSeek, class Taking>
struct SelectedExtreme
    : Combining<typename Extreme<V, kSeek>::State, SelectedExtreme<V, kSeek, Taking>> {
  using Plain = Extreme<V, kSeek>;
  using State = typename Plain::State;
  static constexpr bool kKeepsWidth = true;
  static constexpr bool kWeighed = true;

  AXFOLD_INLINE static State start() { return Plain::start(); }
  AXFOLD_INLINE static State term(const auto& element) {
    const auto [value, weight] = Taking::template take<V>(element.value, element.weight);
    return select(is_left_out<ElementOf<State>>(weight), start(), Plain::term(value));
  }
  AXFOLD_INLINE static State combine(State a, State b) { return Plain::combine(a, b); }
  AXFOLD_INLINE static auto finish(const State& state, const Counts& counts) {
    return Plain::finish(state, counts);
  }
};

template <class V, class Taking = AsGiven>
using SelectedBounds =
    Both<SelectedExtreme<V, Seek::kMin, Taking>, SelectedExtreme<V, Seek::kMax, Taking>>;

template <class V>
struct SelectedPeakToPeak : SelectedBounds<V> {
  static constexpr bool kKeepsWidth = PeakToPeak<V>::kKeepsWidth;

  AXFOLD_INLINE static auto finish(const typename PeakToPeak<V>::State& state,
                                   const Counts& counts) {
    return PeakToPeak<V>::finish(state, counts);
  }
};

enum class Ends : uint8_t { kLeast, kGreatest, kBoth, kDistance };

// The least is NaT if one took part, and the greatest if nothing else did.
template <class V, class Taking, Ends kEnds>
struct TimeBounds : SelectedBounds<V, Taking> {
  AXFOLD_INLINE static auto finish(const Pair<V, V>& bounds, const Counts& /*counts*/) {
    const auto unless_nat = [&](V time) AXFOLD_LAMBDA {
      return select(min(bounds.first, bounds.second) == kNotATime, V(kNotATime), time);
    };
    if constexpr (kEnds == Ends::kBoth) {
      return Pair<V, V>{unless_nat(bounds.first), unless_nat(bounds.second)};
    } else if constexpr (kEnds == Ends::kDistance) {
      return unless_nat(bounds.second - bounds.first);
    } else {
      return unless_nat(kEnds == Ends::kLeast ? bounds.first : bounds.second);
    }
  }
};

// ---- Places

// With the zeros tied, and all NaNs.
template <Seek kSeek, class V>
AXFOLD_INLINE Rank<V> tied_rank(V value) {
  return least_tie<kSeek, Nan::kWins, ElementOf<V>>(rank_of<kSeek, Nan::kWins, Rank<V>>(value));
}

// An element may have the lowest rank, so it is the index that says whether there has been any.
template <class V, Seek kSeek, class Taking = AsGiven>
struct SelectedPlace : Reducer<SelectedPlace<V, kSeek, Taking>> {
  using R = Rank<V>;
  using I = ElementOf<R>;
  using State = Pair<R, R>;  // a rank and an index
  static constexpr bool kOrderFree = true;
  static constexpr bool kIndexed = true;
  static constexpr bool kWeighed = true;
  static constexpr I kNowhere = kHighest<I>;

  AXFOLD_INLINE static State start() { return {kLowest<I>, kNowhere}; }

  AXFOLD_INLINE static void fold(State& state, const auto& x) {
    State best = start();
    const auto consider = [&](const auto& element, int k) AXFOLD_LAMBDA {
      const auto [value, weight] = Taking::template take<V>(element.value, element.weight);
      const R rank = tied_rank<kSeek>(value);
      const auto loses = is_left_out<I>(weight) | (rank < best.first);
      const R index = static_cast<I>(x.first_index + k * x.index_stride);
      best = {select(loses, best.first, rank), select(loses, best.second, index)};
    };
    consider(last_of(x), x.size - 1);
    for_each_but_last_backward(x, consider);
    merge(state, best, 0);
  }

  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t shift) {
    const R index = other.second + zero_where(is_void(other), R(static_cast<I>(shift)));
    const auto wins =
        (other.first > state.first) | ((other.first == state.first) & (index < state.second));
    state = {max(state.first, other.first), select(wins, index, state.second)};
  }

  AXFOLD_INLINE static auto is_void(const State& state) { return state.second == kNowhere; }

  AXFOLD_INLINE static auto finish(const State& state, const Counts& /*counts*/) {
    return to<int64_t>(select(is_void(state), R(-1), state.second));
  }
};

// ---- Gradients

template <class V, Seek kSeek>
struct SelectedTieCount : TieCount<V, kSeek> {
  using R = Rank<V>;
  static constexpr bool kWeighed = true;

  AXFOLD_INLINE static void fold(Pair<R, R>& state, const auto& x) {
    for_each_element(x, [&](const auto& element) AXFOLD_LAMBDA {
      const auto is_out = is_left_out<ElementOf<R>>(V(element.weight));
      const R rank = select(is_out, R(kLowest<ElementOf<R>>), tied_rank<kSeek>(V(element.value)));
      TieCount<V, kSeek>::merge(state, {rank, zero_where(is_out, R(1))}, 0);
    });
  }
};

template <class V>
using SelectedTies = Both<SelectedTieCount<V, Seek::kMin>, SelectedTieCount<V, Seek::kMax>>;

template <class V, Seek kSeek>
struct SelectedTiesAtOneEnd : SelectedTies<V> {
  AXFOLD_INLINE static V finish(const typename SelectedTies<V>::State& state,
                                const Counts& counts) {
    return TieCount<V, kSeek>::finish(kSeek == Seek::kMin ? state.first : state.second, counts);
  }
};

struct SelectedExtremes {
  // clang-format off
  template <class V> using MinMax = SelectedBounds<V>;
  template <class V> using ArgMin = SelectedPlace<V, Seek::kMin>;
  template <class V> using ArgMax = SelectedPlace<V, Seek::kMax>;
  template <class V> using MinTies = SelectedTiesAtOneEnd<V, Seek::kMin>;
  template <class V> using MaxTies = SelectedTiesAtOneEnd<V, Seek::kMax>;
  template <class V> using MinMaxTies = SelectedTies<V>;
  template <class V> using TimeMin = TimeBounds<V, AsGiven, Ends::kLeast>;
  template <class V> using TimeMax = TimeBounds<V, AsGiven, Ends::kGreatest>;
  template <class V> using TimeMinMax = TimeBounds<V, AsGiven, Ends::kBoth>;
  template <class V> using TimePtp = TimeBounds<V, AsGiven, Ends::kDistance>;
  template <class V> using TimeNanMin = TimeBounds<V, WithoutNat, Ends::kLeast>;
  template <class V> using TimeNanMax = TimeBounds<V, WithoutNat, Ends::kGreatest>;
  template <class V> using TimeNanMinMax = TimeBounds<V, WithoutNat, Ends::kBoth>;
  template <class V> using TimeArgMax = SelectedPlace<V, Seek::kMax, WithNatGreatest>;
  template <class V> using TimeNanArgMin = SelectedPlace<V, Seek::kMin, WithoutNat>;
  template <class V> using TimeNanArgMax = SelectedPlace<V, Seek::kMax, WithoutNat>;
  // clang-format on

  template <class T>
  static void list(auto& offer) {
    offer.reducers(Named<MinMax>{"selected_minmax"}, Named<SelectedPeakToPeak>{"selected_ptp"});
    offer.reducers(Named<ArgMin>{"selected_argmin"});
    offer.reducers(Named<ArgMax>{"selected_argmax"});
    if constexpr (kIsGradientType<T>) {
      offer.reducers(Named<MinTies>{"selected_min_ties"}, Named<MaxTies>{"selected_max_ties"},
                     Named<MinMaxTies>{"selected_minmax_ties"});
    } else if constexpr (std::is_same_v<T, int64_t>) {
      offer.reducers(Named<TimeMin>{"time_min"}, Named<TimeMax>{"time_max"},
                     Named<TimeMinMax>{"time_minmax"}, Named<TimePtp>{"time_ptp"});
      offer.reducers(Named<TimeNanMin>{"time_nanmin"}, Named<TimeNanMax>{"time_nanmax"},
                     Named<TimeNanMinMax>{"time_nanminmax"});
      offer.reducers(Named<TimeArgMax>{"time_argmax"});
      offer.reducers(Named<TimeNanArgMin>{"time_nanargmin"});
      offer.reducers(Named<TimeNanArgMax>{"time_nanargmax"});
    }
  }
};

}  // namespace axfold::reducers
