// The internal entries for arrays that the Python layer has unwrapped or cut into chunks.
#pragma once

#include "api/grouped_spec.h"
#include "api/quantile_spec.h"
#include "api/recipe.h"
#include "cpu/scan.h"

namespace axfold {

// reduce(), with a second output or null.
void reduce_unwrapped(Reduction reduction, const ConstView& x, const Axes& axes, const View& out,
                      const View* second_out, const ReduceOptions& options,
                      const Unwrapped& unwrapped, const Context& context);

// cumsum() or nancumsum(), which may go on from an earlier part of the axis. The carries are as in
// cpu::Scan; if there are any, `x` is not empty.
void scan(bool skips_nan, const ConstView& x, std::optional<int64_t> axis, const View& out,
          const cpu::Carry* before, cpu::Carry* after, const Context& context);

// Any form of quantile(), and its gradient.
void run_quantile(const QuantileArguments& given, const View& out, const Context& context);
void run_quantile_backward(const QuantileArguments& given, const ConstView& dy, const View& dx,
                           const Context& context);

// group_reduce() or segment_reduce(), and its gradient.
void run_grouped(const GroupedArguments& given, const View& out, const ReduceOptions& options,
                 const Unwrapped& unwrapped, const Context& context);
void run_grouped_backward(const GroupedArguments& given, const ConstView& y, const ConstView& dy,
                          const View& dx, const BackwardOptions& options, const Context& context);

}  // namespace axfold
