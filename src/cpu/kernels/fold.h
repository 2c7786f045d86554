// The kernels that fold a panel. All are vertical: no lane sees another.
#pragma once

#include "cpu/kernels/groups.h"

namespace axfold::cpu::AXFOLD_TARGET {

AXFOLD_INLINE int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

template <class V>
AXFOLD_INLINE Steps<V> steps_at(const Panel& panel, int64_t cell) {
  return {panel.in + cell * kElementBytes<V>, panel.steps.from, panel.first_index, panel.steps.to};
}

// The second vector of a line may overlap the first, and the last the one before. The states that
// they share are put back first, so those cells are computed twice from the same start, and agree.
template <class R, class V>
void fold(const Panel& given, const States& given_states, Lookahead& lookahead) {
  Panel panel = given;  // copies, which stores to the states cannot alias
  States states = given_states;
  Fetcher ahead(lookahead);
  const int64_t last = panel.width - V::kLanes;
  for (int64_t line = 0; line < panel.lines.extent; ++line) {
    int64_t stop = panel.skew > 0 ? 0 : last;
    int64_t resume = panel.skew > 0 ? V::kLanes - panel.skew : last;
    for (int64_t cell = 0;; stop = resume = last) {
      const typename R::State earlier = load_state<R>(states, resume);
      for (; cell <= stop; cell += V::kLanes) {
        typename R::State state = panel.fresh ? R::start() : load_state<R>(states, cell);
        fold_steps<R>(state, steps_at<V>(panel, cell), panel.steps.extent, ahead);
        store_state(state, states, cell);
      }
      if (cell == panel.width) break;
      store_state(earlier, states, resume);
      ahead.take_back((cell - resume) * panel.steps.extent * kElementBytes<V>);
      cell = resume;
    }
    panel.in += panel.lines.from;
    states.cell += panel.lines.to;
  }
}

// F is a full register of narrow elements. The last of a line overlaps the one before, and only
// its new cells count.
template <class R, class V, class F>
void fold_stints(const Panel& given, const States& given_states, Lookahead& lookahead) {
  using Narrow = typename R::template Stint<F>;
  Panel panel = given;
  States states = given_states;
  Fetcher ahead(lookahead);
  StintCells<R, V, F> stint{};
  for (int64_t line = 0; line < panel.lines.extent; ++line) {
    const typename R::State beyond = load_state<R>(states, panel.width);
    for (int64_t begin = 0; begin < panel.width; begin += F::kLanes) {
      const int64_t end = lesser(begin + F::kLanes, panel.width);
      Steps<F> steps = steps_at<F>(panel, end - F::kLanes);
      for (int64_t done = 0; done < panel.steps.extent; done += reducers::kStintSteps) {
        auto narrow = Narrow::start();
        fold_steps<Narrow>(narrow, Steps<F>{steps.first, steps.stride, 0, 1},
                           lesser(panel.steps.extent - done, reducers::kStintSteps), ahead);
        stint.hold(narrow);
#pragma GCC unroll 1
        for (int64_t cell = begin; cell < end; cell += V::kLanes) {
          auto state = panel.fresh && done == 0 ? R::start() : load_state<R>(states, cell);
          R::merge(state, stint.widened(cell + F::kLanes - end, steps.index_stride),
                   steps.first_index);
          store_state(state, states, cell);
        }
        steps.advance(reducers::kStintSteps);
      }
    }
    store_state(beyond, states, panel.width);
    ahead.take_back((-panel.width & (F::kLanes - 1)) * panel.steps.extent * kElementBytes<F>);
    panel.in += panel.lines.from;
    states.cell += panel.lines.to;
  }
}

// From the input to the results, with no state in memory. kSteps is 0, or the number of steps.
template <class R, class V, int kSteps>
bool fold_whole_of(const Panel& given, const reducers::Counts& given_counts, std::byte* results,
                   Lookahead& lookahead) {
  Panel panel = given;
  const reducers::Counts counts = given_counts;
  Fetcher ahead(lookahead);
  using Result = decltype(R::finish(R::start(), counts));
  const int64_t last = panel.width - V::kLanes;
  bool doubtful = false;
  for (int64_t line = 0; line < panel.lines.extent; ++line) {
    for (int64_t cell = 0;; cell = last) {
      for (; cell <= last; cell += V::kLanes) {
        std::byte* const out = results + cell * kElementBytes<Result>;
        for (int i = 0; i < Result::kCount; ++i)
          fetch_into_l1(out, kRunLeadBytes + i * kVectorBytes);
        typename R::State state = R::start();
        if constexpr (kSteps == 0) {
          fold_steps<R>(state, steps_at<V>(panel, cell), panel.steps.extent, ahead);
        } else {
          ahead.fetch(kSteps * V::kLanes * kElementBytes<V>);
          R::fold(state, FixedGroup<V, kSteps>{steps_at<V>(panel, cell)});
        }
        const Result result = R::finish(state, counts);
        result.store(out);
        doubtful |= is_doubtful<R, 0>(state, result);
      }
      if (cell == panel.width) break;
      ahead.take_back((cell - last) * panel.steps.extent * kElementBytes<V>);
    }
    results += panel.lines.to * kElementBytes<Result>;
    panel.in += panel.lines.from;
  }
  return doubtful;
}

// Points and pixels have so few steps that finding out how many would be half of the work.
template <class R, class V>
bool fold_whole(const Panel& panel, const reducers::Counts& counts, std::byte* results,
                Lookahead& ahead) {
  if (panel.steps.extent == 2) return fold_whole_of<R, V, 2>(panel, counts, results, ahead);
  if (panel.steps.extent == 3) return fold_whole_of<R, V, 3>(panel, counts, results, ahead);
  return fold_whole_of<R, V, 0>(panel, counts, results, ahead);
}

}  // namespace axfold::cpu::AXFOLD_TARGET
