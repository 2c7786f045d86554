// reduce_backward with a mask, weights or an initial value.
#pragma once

#include "api/gradient_pass.h"

namespace axfold {

// The arrays have passed their checks, but those of the options have not. Any may overlap.
void differentiate_selected(const Row& row, const Gradient& rule,
                            const GradientPass::Arrays& arrays, AxisSet reduced,
                            const BackwardOptions& options, const Context& context);

}  // namespace axfold
