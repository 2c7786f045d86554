// Reductions by label and by segment along one axis, and their gradients. They run on the CPU.
#pragma once

#include <cstdint>
#include <optional>

#include "axfold/reduce.h"

namespace axfold {

// Labels, lengths and indices have rank 1 and any integer dtype. One that is out of range is
// refused before anything is written.

struct Groups {
  // One for each place along the axis, in any order. A negative one leaves its place out.
  ConstView labels;
  int64_t axis = 0;
  // For a group with no members, in place of an empty slice's value.
  std::optional<Number> fill_value = {};
};

struct Segments {
  // They lie end to end, and sum to the extent of the axis, or to the number of indices.
  ConstView lengths;
  int64_t axis = 0;
  // The places that the segments take, which may repeat. No others are read.
  std::optional<ConstView> indices = {};
  std::optional<Number> fill_value = {};
};

// The greatest label plus 1, or 0 if there is none that is not negative.
int64_t count_groups(const ConstView& labels, const Context& context = {});

// The reduction has one result. `out` has result_dtype() and the shape of `x`, but for its extent
// along the axis, which is the number of groups or segments. It may overlap the inputs.
// Weights of rank 1 run along the axis, one for each label or each element taken. Other weights,
// `where` and the index of an extreme refer to `x`.
void group_reduce(Reduction reduction, const ConstView& x, const Groups& groups, const View& out,
                  const ReduceOptions& options = {}, const Context& context = {});
void segment_reduce(Reduction reduction, const ConstView& x, const Segments& segments,
                    const View& out, const ReduceOptions& options = {},
                    const Context& context = {});

// As reduce_backward(), for a float dtype. A place that no group has gets 0, and one that is taken
// several times gets the sum. Sums and means, with or without weights, read `x` only for
// `dweights`.
void group_reduce_backward(Reduction reduction, const ConstView& x, const Groups& groups,
                           const ConstView& y, const ConstView& dy, const View& dx,
                           const BackwardOptions& options = {}, const Context& context = {});
void segment_reduce_backward(Reduction reduction, const ConstView& x, const Segments& segments,
                             const ConstView& y, const ConstView& dy, const View& dx,
                             const BackwardOptions& options = {}, const Context& context = {});

}  // namespace axfold
