// Applies a derivative to every element of an array.
#pragma once

#include <array>

#include "axfold/context.h"
#include "axfold/view.h"
#include "cpu/kernels.h"

namespace axfold::cpu {

// What the caller knows of the larger job, of which this may be a part.
struct MapHints {
  bool streams = false;      // long runs of dx are to be written past the cache
  int64_t next_x_bytes = 0;  // to the part of x that comes next, if that is to be fetched
};

// The operands are those of reducers/derivative.h, broadcast to the shape of `dx`; null reads as
// 0. The kernel reads and writes `working`. No extent is 0, and nothing overlaps `dx`.
// Returns how many elements the derivative marks. A block smaller than a vector may count too many.
int64_t differentiate(DerivativeKernel kernel, DType working,
                      const reducers::DerivativeOptions& options,
                      const std::array<const ConstView*, kOperands>& operands, const View& dx,
                      const MapHints& hints, const Context& context);

}  // namespace axfold::cpu
