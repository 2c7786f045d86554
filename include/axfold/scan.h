// Running totals along an axis, and their gradients. They run on the CPU.
#pragma once

#include <cstdint>
#include <optional>

#include "axfold/context.h"
#include "axfold/view.h"

namespace axfold {

// `out` has the shape of `x`. With no axis, it has one axis, and takes all of `x` in C order. It
// may have any dtype, to which each element is converted first, and it may overlap `x`.
void cumsum(const ConstView& x, std::optional<int64_t> axis, const View& out,
            const Context& context = {});
// The same, with NaN taken as 0.
void nancumsum(const ConstView& x, std::optional<int64_t> axis, const View& out,
               const Context& context = {});

// `dy` and `dx` are floats, with the shape of `out` above. A NaN of `x` gets 0.
void cumsum_backward(const ConstView& dy, int64_t axis, const View& dx,
                     const Context& context = {});
void nancumsum_backward(const ConstView& x, const ConstView& dy, int64_t axis, const View& dx,
                        const Context& context = {});

}  // namespace axfold
