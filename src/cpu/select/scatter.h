// Where a sample is taken.
#pragma once

#include <cstdint>

#include "reducers/inline.h"

namespace axfold::cpu {

// A place in the `index`th stretch of a row. One from each stretch suits data that drifts, and a
// hashed place within it suits data that repeats.
AXFOLD_INLINE int64_t scattered(int64_t index, int64_t stretch) {
  uint64_t hash = static_cast<uint64_t>(index + 1) * 0x9e3779b97f4a7c15;
  hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
  return index * stretch + static_cast<int64_t>(__uint128_t{hash} * stretch >> 64);
}

}  // namespace axfold::cpu
