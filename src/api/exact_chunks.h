// An exact sum or mean of an array that is never in one place. As ChunkedReduction, but a partial
// is the long totals themselves, so its size depends on the data.
#pragma once

#include <span>
#include <vector>

#include "api/grouped_fold.h"
#include "api/result_spec.h"
#include "api/selection.h"

namespace axfold::exact_chunks {

using Partial = std::span<const std::byte>;
using Partials = std::span<const Partial>;

std::vector<std::byte> fold(const ReductionSpec& spec, const ConstView& chunk,
                            const Selection& selection, const Context& context);
// By a wide_recipe_for().
std::vector<std::byte> fold(const Recipe& recipe, const GroupedInput& chunk);
// With the reduced axes kept. Throws unless all are of the same slices.
Dims result_shape(Partials partials, int rank);
std::vector<std::byte> merge(Partials partials, int rank);
// `out` has that shape.
void finish(const ReductionSpec& spec, Partials partials, const Selection& selection,
            const View& out, const Context& context);

}  // namespace axfold::exact_chunks
