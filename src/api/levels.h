// Reads the `q` of a quantile, which may be an array of any size and layout.
#pragma once

#include <span>
#include <vector>

#include "api/copy.h"
#include "plan/select_tuning.h"

namespace axfold {

// Calls visit(some of its values, their stride, the offset of the first). Those two are in another
// array, which has `strides` along the axes of `q`.
void for_each_batch(const ConstView& q, const Dims& strides, const auto& visit) {
  if (element_count(q.shape) == 0) return;
  AxisList outer;
  for (int i = 0; i < q.rank(); ++i)
    append_merged(outer, {q.shape[i], q.byte_strides[i], strides[i]});
  const Axis line = take_innermost(outer);
  std::vector<double> values(std::min(line.extent, tuning::select_thresholds.most_quantiles));
  for_each_position(outer, [&](Offsets at) {
    for (int64_t first = 0; first < line.extent; first += std::ssize(values)) {
      const int64_t count = std::min(std::ssize(values), line.extent - first);
      ConstView some(bytes_of(q.data) + at.from + first * line.from, q.dtype, {count}, {line.from});
      some.byte_swapped = q.byte_swapped;
      copy(some, View(values.data(), {count}));
      visit(std::span(values.data(), count), line.to, at.to + first * line.to);
    }
  });
}

}  // namespace axfold
