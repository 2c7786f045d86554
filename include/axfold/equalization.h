// Scales that move range from activations into weights before quantization.
#pragma once

#include <span>

#include "axfold/context.h"
#include "axfold/view.h"

namespace axfold {

// `x` is [..., K] and each weight is [N, K]. With a = max|x| and b = max|w| by column, writes
// b^(1 - alpha) / a^alpha, or 1 where either is 0, to `out`: float32 or float64, of shape [K].
// Use it as x * S and w / S. `alpha` lies in [0, 1].
void equalization_scale(const ConstView& x, std::span<const ConstView> weights, const View& out,
                        double alpha = 0.5, const Context& context = {});

}  // namespace axfold
