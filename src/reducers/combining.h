// The base of reducers whose state is one value, such as a maximum, that any order gives alike.
#pragma once

#include "reducers/reducer.h"

namespace axfold::reducers {

// Self has start(), term(x), which makes an element a state, and combine(a, b) for two states.
template <class S, class Self>
struct Combining : Reducer<Self> {
  static constexpr bool kOrderFree = true;
  using State = S;

  AXFOLD_INLINE static void fold(State& state, const auto& x) {
    const auto term = [](auto value)
                          AXFOLD_LAMBDA { return bits<ElementOf<State>>(Self::term(value)); };
    state = Self::combine(state, tree(x, term, Self::combine));
  }
  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    state = Self::combine(state, other);
  }
  AXFOLD_INLINE static State finish(const State& state, const Counts& /*counts*/) { return state; }
};

}  // namespace axfold::reducers
