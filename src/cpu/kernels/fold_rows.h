// The kernels that fold dense rows, each into a few strands.
//
// A row is seldom a whole number of steps. Its last step is then moved back to end with the row, so
// nothing beyond is read, and the first strands meet elements that have been taken already. Those
// are replaced by the reducer's Filler. If it has none, these strands are folded one step short.
#pragma once

#include "cpu/kernels/fold.h"

namespace axfold::cpu::AXFOLD_TARGET {

// Lanes as wide as those of L, of which the first `count` are 0 and the rest have every bit set.
template <class L>
AXFOLD_INLINE auto all_but_first(int64_t count) {
  constexpr uint64_t kSet = ~uint64_t{0};
  static constexpr uint64_t kEdge[32] = {0,    0,    0,    0,    0,    0,    0,    0,
                                         0,    0,    0,    0,    0,    0,    0,    0,
                                         kSet, kSet, kSet, kSet, kSet, kSet, kSet, kSet,
                                         kSet, kSet, kSet, kSet, kSet, kSet, kSet, kSet};
  const int64_t clear = count < 0 ? 0 : lesser(count, L::kLanes);
  return reducers::As<L, reducers::Unsigned<kElementBytes<L>>>::load(
      reinterpret_cast<const std::byte*>(kEdge + 16) - clear * kElementBytes<L>);
}

template <class V, class Last>
struct LastGroup : ShortGroup<V> {
  Last final;
  AXFOLD_INLINE Last last() const { return final; }
};

template <class V>
struct ZeroFilledGroup : LastGroup<V, V> {
  reducers::As<V, double> fillers;
};

// The first `repeated` lanes of its last step have been taken already.
template <reducers::Filler kFiller, class V>
AXFOLD_INLINE auto last_group(const Steps<V>& steps, int size, const std::byte* last,
                              int64_t repeated) {
  using T = typename V::Element;
  using U = reducers::Unsigned<sizeof(T)>;
  [[maybe_unused]] const auto is_new = all_but_first<V>(repeated);
  const Loaded<T, V::kLanes> step(last);
  if constexpr (kFiller == reducers::Filler::kZero) {
    const LastGroup<V, V> group{{steps, size}, bits<T>(bits<U>(step) & is_new)};
    if constexpr (reducers::kIsFloat<T>) {
      using D = reducers::As<V, double>;
      const auto is_filler = all_but_first<D>(repeated) ^ ~uint64_t{0};
      return ZeroFilledGroup<V>{group, bits<double>(bits<uint64_t>(D(1)) & is_filler)};
    } else {
      return group;
    }
  } else if constexpr (kFiller == reducers::Filler::kNan) {
    return LastGroup<V, V>{{steps, size},
                           bits<T>(bits<U>(step) | (is_new ^ reducers::kHighest<U>))};
  } else {
    return LastGroup<V, Loaded<T, V::kLanes>>{{steps, size}, step};
  }
}

// Leaves the first `kept` cells as they are.
AXFOLD_INLINE void store_all_but_first(auto state, const States& states, int64_t cell,
                                       int64_t kept) {
  for_each_field(state, states, cell, [&]<class L>(L& lanes, std::byte* at) AXFOLD_LAMBDA {
    const auto is_new = all_but_first<L>(kept);
    using Bits = std::remove_const_t<decltype(is_new)>;
    const Bits old = Bits::load(at);
    (old ^ ((old ^ bits<typename Bits::Element>(lanes)) & is_new)).store(at);
  });
}

template <class R>
AXFOLD_INLINE bool is_settled([[maybe_unused]] const typename R::State& state) {
  if constexpr (requires { R::is_settled(state); }) {
    return any(R::is_settled(state));
  } else {
    return false;
  }
}

// The best rank so far in any lane of a row. Of a long row's n groups, about ln n beat it, and the
// rest need not be searched. For the first few, a branch would cost more than it saves.
template <class R>
struct Leader {
  AXFOLD_INLINE bool may_lose_to(const auto& /*group*/, int64_t /*number*/) const { return true; }
  AXFOLD_INLINE void update(const auto& /*state*/, int64_t /*number*/) {}
};

template <class R>
requires(R::kHasLeader) struct Leader<R> {
  using Rank = decltype(R::State::rank);
  static constexpr int64_t kSearchedGroups = 8;
  Rank rank = 0;

  AXFOLD_INLINE bool may_lose_to(const auto& group, int64_t number) const {
    return number < kSearchedGroups || any(R::greatest_rank(group) > rank);
  }
  AXFOLD_INLINE void update(const typename R::State& state, int64_t number) {
    if (number + 1 < kSearchedGroups) return;
    rank = Rank(FromParts(), hn::MaxOfLanes(Rank::kTag, state.rank.part[0]));
  }
};

template <class R, class V>
inline constexpr int kRowStrands = R::kOrderFree ? V::kLanes : order::strands(kElementBytes<V>);

template <class R, class V>
bool fold_rows(const Rows& given, const States& given_states, Lookahead& lookahead) {
  constexpr int kStrands = kRowStrands<R, V>;
  constexpr int64_t kGroupBytes = order::kGroup * V::kLanes * kElementBytes<V>;
  const Rows rows = given;
  const States states = given_states;
  Fetcher ahead(lookahead);
  const uint64_t earlier_steps = static_cast<uint64_t>(rows.length - 1) / kStrands;
  const int64_t groups = earlier_steps / order::kGroup;
  const int size = earlier_steps % order::kGroup + 1;
  const int64_t last = rows.length - kStrands;
  const int64_t repeated = earlier_steps * kStrands - last;
  const int64_t rest_bytes =
      rows.length * kElementBytes<V> / (kStrands / V::kLanes) - groups * kGroupBytes;

  bool settled = false;
  for (int64_t row = 0; row < rows.count; ++row) {
#pragma GCC unroll 1
    for (int strand = 0; strand < kStrands; strand += V::kLanes) {
      const std::byte* const in = rows.in + row * rows.stride + strand * kElementBytes<V>;
      const std::byte* const last_step = in + last * kElementBytes<V>;
      const int64_t cell = row * kStrands + strand;
      Steps<V> steps{in, kStrands * kElementBytes<V>, rows.first_index, kStrands, rows.to_weight};
      typename R::State state = R::start();
      Leader<R> leader;
      settled = false;
      int64_t left = groups;
      if constexpr (kAttempts<R>) {
        left -= attempt_steps<R>(state, steps, groups * order::kGroup, ahead) / order::kGroup;
      }
#pragma GCC unroll 1
      for (; left > 0 && !settled; --left) {
        ahead.fetch(kGroupBytes);
        const FullGroup<V> group{steps};
        if (leader.may_lose_to(group, groups - left)) {
          R::fold(state, group);
          leader.update(state, groups - left);
        }
        steps.advance(order::kGroup);
        settled = is_settled<R>(state);
      }
      ahead.fetch(rest_bytes);
      if constexpr (R::kFiller != reducers::Filler::kNone) {
        if (!settled)
          R::fold(state, last_group<R::kFiller>(steps, size, last_step, repeated - strand));
        if constexpr (R::kIndexed) state.index = min(state.index, rows.first_index + last);
        store_state(state, states, cell);
      } else {
        // Every strand gets the group without its last step, and then those that are new, with it.
        store_state(state, states, cell);
        const int fewest = size > 1 && repeated > strand ? size - 1 : size;
#pragma GCC unroll 1
        for (int taken = fewest; taken <= size; ++taken) {
          typename R::State longer = state;
          const std::byte* const end = taken < size ? steps[taken - 1].at : last_step;
          R::fold(longer, last_group<R::kFiller>(steps, taken, end, 0));
          store_all_but_first(longer, states, cell, taken < size ? 0 : repeated - strand);
        }
      }
    }
  }
  return settled;
}

// A step is a full register F of narrow elements. Their lanes are merged down to those of V.
template <class R, class V, class F>
bool fold_rows_in_stints(const Rows& given, const States& given_states, Lookahead& lookahead) {
  using Narrow = typename R::template Stint<F>;
  constexpr int64_t kStepBytes = F::kLanes * kElementBytes<F>;
  constexpr int64_t kStintLength = reducers::kStintSteps * F::kLanes;
  const Rows rows = given;
  const States states = given_states;
  Fetcher ahead(lookahead);
  StintCells<R, V, F> stint;
  bool settled = false;
  for (int64_t row = 0; row < rows.count; ++row) {
    typename R::State state = R::start();
    settled = false;
    for (int64_t done = 0; done < rows.length && !settled; done += kStintLength) {
      const int64_t last = lesser(rows.length - done, kStintLength) - F::kLanes;
      const std::byte* const in = rows.in + row * rows.stride + done * kElementBytes<F>;
      Steps<F> steps{in, kStepBytes, 0, 1};
      auto narrow = Narrow::start();
#pragma GCC unroll 1
      for (; (steps.first_index + order::kGroup - 1) * F::kLanes < last;
           steps.advance(order::kGroup)) {
        ahead.fetch(order::kGroup * kStepBytes);
        Narrow::fold(narrow, FullGroup<F>{steps});
      }
      const uint64_t rest = last + F::kLanes - steps.first_index * F::kLanes;
      ahead.fetch(rest * kElementBytes<F>);
      Narrow::fold(narrow, last_group<R::kFiller>(steps, (rest - 1) / F::kLanes + 1,
                                                  in + last * kElementBytes<F>, -rest % F::kLanes));
      stint.hold(narrow);
#pragma GCC unroll 4
      for (int cell = 0; cell < F::kLanes; cell += V::kLanes) {
        typename R::State part = stint.widened(cell, F::kLanes);
        if constexpr (R::kIndexed) part.index = min(part.index, last);
        R::merge(state, part, rows.first_index + done + cell);
      }
      settled = is_settled<R>(state);
    }
    store_state(state, states, row * V::kLanes);
  }
  return settled;
}

}  // namespace axfold::cpu::AXFOLD_TARGET
