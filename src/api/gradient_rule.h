// What the gradients of slices and of groups have in common.
#pragma once

#include "api/slab_map.h"

namespace axfold {

// If `counts_vary`, the rule takes no slice's count from its DerivativeOptions.
Gradient gradient_for(std::string_view operation, const Row& row, const BackwardOptions& options,
                      bool counts_vary);

// Maps every element, and then sets to 0 those that had no part in the result. y() is an element's
// weight if there are any, and a divisor's facts are third() and fourth().
void apply_rule(const Row& row, const Gradient& rule, const SlabMap::Job& job, Operands operands,
                const Selection& selection, const View& dx, const Context& context);

// Over the axes along which `out` is broadcast.
void sum_to(const ConstView& terms, const View& out, const Context& context);

}  // namespace axfold
