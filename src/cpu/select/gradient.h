// The gradient of quantiles.
#pragma once

#include "cpu/select/quantile.h"

namespace axfold::cpu {

// A result, and its own gradient.
struct GradedResult {
  Between between;
  double dy;
};

// kOut is dx. kSecond begins each slice's `levels` GradedResults, and repeats along the reduced
// axes.
void spread_quantile_gradient(const SelectViews& views, AxisSet reduced, int64_t levels,
                              bool skips_nan, const Context& context);

}  // namespace axfold::cpu
