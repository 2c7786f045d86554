// Which reducer computes a reduction of a dtype, and what it gives.
#pragma once

#include <string_view>

#include "axfold/reduce.h"
#include "reducers/formula.h"

namespace axfold {

struct Recipe {
  Formula formula;
  DType reads;   // the input is converted to this on the way in
  DType result;  // as the caller gets it
};

// `count` is the length of a slice.
Recipe recipe_for(Reduction reduction, DType input, int64_t count, const ReduceOptions& options);

bool gives_index(Formula formula);

// Whether an empty slice has no result.
bool needs_elements(Formula formula);

}  // namespace axfold
