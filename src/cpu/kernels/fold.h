// The kernels that fold a panel into states in memory.
#pragma once

#include "cpu/kernels/groups.h"

namespace axfold::cpu::AXFOLD_TARGET {

template <class V>
AXFOLD_INLINE Steps<V> steps_at(const Panel& panel, int64_t cell) {
  return {panel.in + cell * kElementBytes<V>, panel.steps.from, panel.first_index, panel.steps.to,
          panel.to_weight};
}

// For a kernel that goes along a line, and then `following` bytes from that line's start.
template <class V>
AXFOLD_INLINE void fetch_rows(const Panel& panel, int64_t cell, int64_t following) {
  if (!panel.fetches_rows) return;
  fetch_along_rows(panel.in + cell * kElementBytes<V>, panel.steps.extent, panel.steps.from,
                   (panel.width - cell) * kElementBytes<V>,
                   following - panel.width * kElementBytes<V>);
}

// The second vector of a line may overlap the first, and the last the one before. The states that
// they share are put back first, so those cells are computed twice from the same start, and agree.
template <class R, class V>
void fold(const Panel& given, const States& given_states, Lookahead& lookahead) {
  Panel panel = given;  // copies, which stores to the states cannot alias
  States states = given_states;
  Fetcher ahead(lookahead);
  const int64_t last = panel.width - V::kLanes;
  const int64_t following =
      panel.lines.extent > 1 ? panel.lines.from : panel.steps.extent * panel.steps.from;
  for (int64_t line = 0; line < panel.lines.extent; ++line) {
    int64_t stop = panel.skew > 0 ? 0 : last;
    int64_t resume = panel.skew > 0 ? V::kLanes - panel.skew : last;
    for (int64_t cell = 0;; stop = resume = last) {
      const typename R::State earlier = load_state<R>(states, resume);
      for (; cell <= stop; cell += V::kLanes) {
        typename R::State state = panel.fresh ? R::start() : load_state<R>(states, cell);
        fetch_rows<V>(panel, cell, following);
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

inline constexpr int64_t kMostHeldStintBytes = 16 * 1024;

// Calls visit(lanes, their address) for each field of a state that lies in one piece.
AXFOLD_INLINE void for_each_packed(auto& state, std::byte* at, auto visit) {
  state.visit([&](auto& lanes) AXFOLD_LAMBDA {
    visit(lanes, at);
    at += sizeof lanes;
  });
}

// One stint of one line. F is a full register of narrow elements; the line's last overlaps the one
// before, and only its new cells count. The steps go in passes, so that few rows are read at once,
// and the states stay narrow in between.
template <class R, class V, class F>
AXFOLD_INLINE void fold_stint(const Panel& panel, int64_t first_cell, int64_t end_cell,
                              const States& states, std::byte* held, Fetcher& ahead) {
  using Narrow = typename R::template Stint<F>;
  StintCells<R, V, F> stint{};
  for (int64_t done = 0; done < panel.steps.extent; done += panel.pass) {
    const int64_t count = lesser(panel.steps.extent - done, panel.pass);
    std::byte* between = held;
    for (int64_t begin = first_cell; begin < end_cell; begin += F::kLanes) {
      const int64_t end = lesser(begin + F::kLanes, panel.width);
      Steps<F> steps{panel.in + (end - F::kLanes) * kElementBytes<F>, panel.steps.from, 0, 1};
      steps.advance(done);
      auto narrow = Narrow::start();
      if (done > 0)
        for_each_packed(narrow, between, []<class L>(L& lanes, std::byte* at) AXFOLD_LAMBDA {
          lanes = L::load(at);
        });
      if (panel.fetches_rows) {
        fetch_along_rows(steps.first, count, steps.stride, (end_cell - begin) * kElementBytes<F>,
                         count * steps.stride - (end_cell - first_cell) * kElementBytes<F>);
      }
      fold_steps<Narrow>(narrow, steps, count, ahead);
      if (done + count < panel.steps.extent) {
        for_each_packed(narrow, between,
                        [](auto& lanes, std::byte* at) AXFOLD_LAMBDA { lanes.store(at); });
      } else {
        stint.hold(narrow);
#pragma GCC unroll 1
        for (int64_t cell = begin; cell < end; cell += V::kLanes) {
          auto state = panel.fresh ? R::start() : load_state<R>(states, cell);
          R::merge(state, stint.widened(cell + F::kLanes - end, panel.steps.to), panel.first_index);
          store_state(state, states, cell);
        }
      }
      between += sizeof narrow;
    }
  }
}

template <class R, class V, class F>
void fold_stints(const Panel& given, const States& given_states, Lookahead& lookahead) {
  constexpr int64_t kStateBytes = sizeof(typename R::template Stint<F>::State);
  constexpr int64_t kHeldCells = kMostHeldStintBytes / kStateBytes * F::kLanes;
  alignas(kVectorBytes) std::byte held[kMostHeldStintBytes];
  const Panel whole = given;
  States states = given_states;
  Fetcher ahead(lookahead);
  for (int64_t line = 0; line < whole.lines.extent; ++line) {
    const typename R::State beyond = load_state<R>(states, whole.width);
    Panel panel = whole;
    panel.in += line * whole.lines.from;
    for (int64_t left = whole.steps.extent; left > 0; left -= reducers::kStintSteps) {
      panel.steps.extent = lesser(left, reducers::kStintSteps);
      for (int64_t cell = 0; cell < whole.width; cell += kHeldCells) {
        fold_stint<R, V, F>(panel, cell, lesser(cell + kHeldCells, whole.width), states, held,
                            ahead);
      }
      panel.in += reducers::kStintSteps * whole.steps.from;
      panel.first_index += reducers::kStintSteps * whole.steps.to;
      panel.fresh = false;
    }
    store_state(beyond, states, whole.width);
    ahead.take_back((-whole.width & (F::kLanes - 1)) * whole.steps.extent * kElementBytes<F>);
    states.cell += whole.lines.to;
  }
}

}  // namespace axfold::cpu::AXFOLD_TARGET
