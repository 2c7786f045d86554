// Applies a derivative to every element of an array.
#pragma once

#include <array>

#include "axfold/context.h"
#include "axfold/view.h"
#include "cpu/kernels.h"

namespace axfold::cpu {

// The operands are those of reducers/derivative.h, broadcast to the shape of `dx`; null reads as
// 0. The kernel reads and writes `working`. No extent is 0, and nothing overlaps `dx`.
void differentiate(DerivativeKernel kernel, DType working,
                   const reducers::DerivativeOptions& options,
                   const std::array<const ConstView*, kOperands>& operands, const View& dx,
                   const Context& context);

}  // namespace axfold::cpu
