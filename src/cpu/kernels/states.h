// The kernels of a reducer that read no input: they merge, rescale and finish its states.
#pragma once

#include "cpu/kernels/conversions.h"
#include "cpu/kernels/numbers.h"

namespace axfold::cpu::AXFOLD_TARGET {

// Calls visit(lanes, their address) for each field of a state.
AXFOLD_INLINE void for_each_field(auto& state, const States& states, int64_t cell, auto visit) {
  std::byte* field = states.data;
  state.visit([&]<class L>(L& lanes) AXFOLD_LAMBDA {
    visit(lanes, field + (states.cell + cell) * int64_t{sizeof(typename L::Element)});
    field += states.pitch;
  });
}

template <class R>
AXFOLD_INLINE typename R::State load_state(const States& states, int64_t cell) {
  typename R::State state = R::start();
  for_each_field(state, states, cell,
                 []<class L>(L& lanes, std::byte* at) AXFOLD_LAMBDA { lanes = L::load(at); });
  return state;
}

AXFOLD_INLINE void store_state(auto state, const States& states, int64_t cell) {
  for_each_field(state, states, cell,
                 [](auto& lanes, std::byte* at) AXFOLD_LAMBDA { lanes.store(at); });
}

template <class R, class V>
void merge(const States& given_into, const States& given_other, int64_t cells, int64_t shift) {
  const States into = given_into;
  const States other = given_other;
  const typename R::State beyond = load_state<R>(into, cells);
  for (int64_t cell = 0; cell < cells; cell += V::kLanes) {
    typename R::State state = load_state<R>(into, cell);
    R::merge(state, load_state<R>(other, cell), shift);
    store_state(state, into, cell);
  }
  store_state(beyond, into, cells);
}

// Cell i becomes the merge of cells 2i and 2i + 1.
template <class R, class V>
void merge_pairs(const States& given_states, int64_t pairs, int64_t shift) {
  const States states = given_states;
  for (int64_t cell = 0; cell < pairs; cell += V::kLanes) {
    typename R::State sides[2] = {R::start(), R::start()};
    for (int side = 0; side < 2; ++side) {
      for_each_field(sides[side], states, 2 * cell,
                     [&]<class L>(L& lanes, std::byte* at)
                         AXFOLD_LAMBDA { lanes = L::load_alternate(at, side); });
    }
    R::merge(sides[0], sides[1], shift);
    store_state(sides[0], states, cell);
  }
}

template <class R, class V>
void rescale(const States& states, int64_t cells, const double* factors) {
  for (int64_t cell = 0; cell < cells; cell += V::kLanes) {
    typename R::State state = load_state<R>(states, cell);
    R::rescale(state, V::load(reinterpret_cast<const std::byte*>(factors + cell)));
    store_state(state, states, cell);
  }
}

template <class R, int kResult, class Result>
AXFOLD_INLINE bool is_doubtful(const typename R::State& state, Result result) {
  constexpr reducers::Scaling kScaling = R::kScaling[kResult];
  if constexpr (requires { R::is_void(state); }) {
    return any(R::is_void(state));
  } else if constexpr (kScaling.power > 0 && std::is_same_v<typename Result::Element, double>) {
    constexpr double kLeast = kScaling.least_trusted();
    auto doubtful = ~is_finite(result);
    if constexpr (kLeast > 0) doubtful = doubtful | (result < kLeast);
    if constexpr (requires { state.count; }) doubtful = doubtful & (state.count > 0);
    return any(doubtful);
  } else {
    return false;
  }
}

template <class R, class V>
bool finish(const States& given_states, int64_t cells, const reducers::Counts& given_counts,
            std::byte* const results[2]) {
  const States states = given_states;
  const reducers::Counts counts = given_counts;
  std::byte* const out[2] = {results[0], results[1]};
  bool doubtful = false;
  for (int64_t next = 0; next < cells; next += V::kLanes) {
    const int64_t cell = next < cells - V::kLanes ? next : cells - V::kLanes;
    const typename R::State state = load_state<R>(states, cell);
    const auto put = [&]<int kResult, class L>(L lanes) AXFOLD_LAMBDA {
      lanes.store(out[kResult] + cell * int64_t{sizeof(typename L::Element)});
      doubtful |= is_doubtful<R, kResult>(state, lanes);
    };
    const auto result = R::finish(state, counts);
    if constexpr (reducers::kResults<R> == 2) {
      put.template operator()<0>(result.first);
      put.template operator()<1>(result.second);
    } else {
      put.template operator()<0>(result);
    }
  }
  return doubtful;
}

}  // namespace axfold::cpu::AXFOLD_TARGET
