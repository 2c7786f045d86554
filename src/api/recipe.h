// Which reducer computes a reduction of a dtype, and what it gives.
#pragma once

#include <optional>
#include <string_view>

#include "axfold/reduce.h"

namespace axfold {

struct Recipe {
  std::string_view reducer;  // its name in a family's list
  DType reads;               // the input is converted to this on the way in
  DType result;              // as the caller gets it
  bool gives_index = false;
};

// `count` is the length of a slice. With none, the recipe serves for any length.
Recipe recipe_for(Reduction reduction, DType input, std::optional<int64_t> count,
                  const ReduceOptions& options);

}  // namespace axfold
