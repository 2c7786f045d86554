// The base of integer sums and products. They wrap at 64 bits, so their order is free.
#pragma once

#include "reducers/combining.h"

namespace axfold::reducers {

template <class V, class Self, bool kMultiplies = false>
struct Wrapping : Combining<As<V, uint64_t>, Self> {
  using State = As<V, uint64_t>;

  AXFOLD_INLINE static State combine(State a, State b) {
    if constexpr (kMultiplies) {
      return a * b;
    } else {
      return a + b;
    }
  }

  AXFOLD_INLINE static State start() { return kMultiplies ? 1 : 0; }
};

}  // namespace axfold::reducers
