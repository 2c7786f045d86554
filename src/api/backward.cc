#include <limits>

#include "api/checks.h"
#include "api/copy.h"
#include "api/devices.h"
#include "api/gradient_pass.h"
#include "api/gradient_rule.h"
#include "api/selected_gradient.h"
#include "axfold/reduce.h"
#include "reducers/table.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold {
namespace {

template <class T>
bool is_all_normal(const ConstView& y, const Context& context) {
  T least;
  T greatest;
  minmax(y, Axes::all(), {&least, {}}, {&greatest, {}}, context);
  return least >= std::numeric_limits<T>::min() && greatest <= std::numeric_limits<T>::max();
}

// Whether no slice needs its y found anew. A GPU's cannot be looked at without waiting.
bool is_fit_divisor(const ConstView& y, const Context& context) {
  if (is_gpu(context)) return false;
  if (y.dtype == DType::kFloat32) return is_all_normal<float>(y, context);
  return y.dtype == DType::kFloat64 && is_all_normal<double>(y, context);
}

ConstView checked_spread(std::string_view name, const ConstView& result, const ConstView& x,
                         AxisSet reduced) {
  check_layout("reduce_backward", name, result);
  check_dtype("reduce_backward", name, result.dtype, x.dtype);
  check_data("reduce_backward", name, result.data, result.shape);
  ConstView view =
      spread(result.data, result.dtype,
             kept_strides("reduce_backward", name, result, x.shape, reduced), x.shape, reduced);
  view.byte_swapped = result.byte_swapped;
  return view;
}

}  // namespace

void reduce_backward(Reduction reduction, const ConstView& x, const Axes& axes, const ConstView& y,
                     const ConstView& dy, const View& dx, const BackwardOptions& options,
                     const Context& context) {
  constexpr std::string_view kOperation = "reduce_backward";
  const Row& row = row_of(reduction);
  Gradient rule = gradient_for(kOperation, row, options, false);
  check_layout(kOperation, "x", x);
  if (rule.reads_x) check_data(kOperation, "x", x.data, x.shape);
  const AxisSet reduced = resolve_axes(kOperation, axes, x.shape);
  check_writable(kOperation, "dx", dx);
  check_dtype(kOperation, "dx", dx.dtype, x.dtype);
  check_shape(kOperation, "dx", dx.shape, x.shape);
  check_data(kOperation, "dx", dx.data, dx.shape);
  const ConstView spread_dy = checked_spread("dy", dy, x, reduced);
  if (options.where || options.weights || options.initial || options.dweights) {
    const bool reads_y = rule.reads_y && rule.divisor.empty();
    const ConstView spread_y = reads_y ? checked_spread("y", y, x, reduced) : spread_dy;
    return differentiate_selected(row, rule, {x, spread_y, spread_dy, dx}, reduced, options,
                                  context);
  }
  // Only a CPU's kernel for derivatives streams a value that repeats.
  const bool has_kernel = !is_gpu(context) && is_float(x.dtype);
  if (rule.derivative == kCopyOfDy && !has_kernel) return copy(spread_dy, dx, context);

  const ConstView spread_y = rule.reads_y ? checked_spread("y", y, x, reduced) : spread_dy;
  if (!rule.divisor.empty() && rule.reads_y && element_count(x.shape) > 0 &&
      is_fit_divisor(y, context)) {
    rule.divisor = {};
  }
  const GradientPass pass(row, rule, x, reduced, options, context);
  if (element_count(x.shape) == 0) return;
  if (is_gpu(context)) {
    if (rule.reads_x) cuda::check_reachable(kOperation, "x", x.data, context.stream);
    if (rule.reads_y) cuda::check_reachable(kOperation, "y", y.data, context.stream);
    cuda::check_reachable(kOperation, "dy", dy.data, context.stream);
    cuda::check_reachable(kOperation, "dx", dx.data, context.stream);
  }
  const bool overlaps = may_overlap(spread_dy, dx) || may_overlap(spread_y, dx) ||
                        (rule.reads_x && may_overlap(x, dx));
  write_apart(dx, overlaps, context, [&](const View& target) {
    pass.run({x, spread_y, spread_dy, target});
  });
}

}  // namespace axfold
