// Which reducer computes a reduction of a dtype, and what it gives.
#pragma once

#include <optional>
#include <string_view>

#include "axfold/reduce.h"
#include "reducers/table.h"

namespace axfold {

// What the Python layer finds as it unwraps an array, and the public options cannot say.
struct Unwrapped {
  const ConstView* hidden = nullptr;  // a masked array's mask, which is not 0 where it leaves out
  bool allows_void = false;           // a slice with no answer gives any value, or as an index, -1
  bool holds_times = false;           // int64s, whose least value is NaT
};

struct Recipe {
  std::string_view reducer;  // its name in a family's list
  DType reads;               // the input is converted to this on the way in
  DType result;              // as the caller gets it
  bool gives_index = false;
  StandIn stand_in = StandIn::kZero;
  bool needs_selection = false;  // a slice has no answer if a mask leaves nothing of it
  bool is_exact = false;         // then `reducer` is the name of a sum's or a mean's row
};

// NumPy's rule. Between the two 16-bit floats, which it lacks, that of PyTorch and JAX.
DType promoted(DType a, DType b);

// `count` is the length of a slice. With none, the recipe serves for any length.
Recipe recipe_for(Reduction reduction, DType input, std::optional<int64_t> count,
                  const ReduceOptions& options, const Unwrapped& unwrapped = {});
// The same, but it reads float32 or a dtype of 8 bytes, as the kernels for records do.
Recipe wide_recipe_for(Reduction reduction, DType input, std::optional<int64_t> count,
                       const ReduceOptions& options, const Unwrapped& unwrapped = {});

}  // namespace axfold
