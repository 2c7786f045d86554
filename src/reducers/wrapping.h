// The base of integer sums and products. They wrap at 64 bits, so their order is free.
#pragma once

#include "reducers/reducer.h"

namespace axfold::reducers {

template <class V, class Self, bool kMultiplies = false>
struct Wrapping : Reducer<Self> {
  static constexpr bool kOrderFree = true;
  using State = As<V, uint64_t>;

  AXFOLD_INLINE static State combine(State a, State b) {
    if constexpr (kMultiplies) {
      return a * b;
    } else {
      return a + b;
    }
  }

  AXFOLD_INLINE static State start() { return kMultiplies ? 1 : 0; }
  template <class Group>
  AXFOLD_INLINE static void fold(State& state, const Group& x) {
    const auto term = [&](int k) AXFOLD_LAMBDA { return bits<uint64_t>(Self::term(x[k])); };
    state = combine(state, tree<Group::kSize>(term, combine));
  }
  AXFOLD_INLINE static void merge(State& state, const State& other, int64_t /*shift*/) {
    state = combine(state, other);
  }
  AXFOLD_INLINE static State finish(const State& state, const Counts& /*counts*/) { return state; }
};

}  // namespace axfold::reducers
