#include "api/exact_sum.h"

#include "api/copy.h"
#include "api/devices.h"
#include "api/exact_totals.h"
#include "api/slabs.h"
#include "cpu/float_mode.h"
#include "cuda/backend.h"
#include "plan/tuning.h"

namespace axfold {

ExactSum::ExactSum(std::string_view operation, const Recipe& recipe, const ConstView& x,
                   AxisSet reduced, const View& out, const Selection* selection,
                   const Context& context)
    : operation_(operation),
      recipe_(recipe),
      x_(x),
      reduced_(reduced),
      out_(out),
      selection_(selection != nullptr ? *selection : Selection()),
      is_for_gpu_(is_gpu(context)) {
  const Dims strides = kept_strides(operation, "out", out, x.shape, reduced);
  out_.shape = shape_after(x.shape, reduced, true);
  out_.byte_strides = spread(nullptr, out.dtype, strides, x.shape, reduced).byte_strides;
}

void ExactSum::run(const void* x_data, void* out_data, const Context& given) const {
  check_planned_device(operation_, is_for_gpu_, given);
  const Context context = without_scratch(given);
  ConstView x = x_;
  View out = out_;
  x.data = x_data;
  out.data = out_data;
  if (element_count(out.shape) == 0) return;
  check_placed(operation_, "x", x, context);
  check_placed(operation_, "out", out, context);
  selection_.check_data(operation_, context);
  const cpu::ExactArithmetic mode;
  const bool overlaps = may_overlap(x, out) || selection_.may_overlap(out.data, footprint_of(out));
  write_apart(out, overlaps, context, [&](const View& target) { run_apart(x, target, context); });
}

void ExactSum::run_apart(const ConstView& x, const View& out, const Context& context) const {
  const reducers::ExactRounding rounding = rounding_for(recipe_, selection_);
  if (is_gpu(context)) {
    return cuda::sum_exactly(x, selection_.where ? &*selection_.where : nullptr, reduced_,
                             skips_nan(recipe_), rounding, out, context);
  }
  if (element_count(x.shape) == 0) {
    reducers::LongTotal nothing;
    nothing.clear();
    const double result = nothing.rounded(rounding);
    return copy(broadcast_to(ConstView(&result, {}), out.shape), out, context);
  }
  const Partition slabs = cut_slabs(x, reduced_, tuning::thresholds.exact_slab_outputs);
  for_each_slab(slabs, 2 * tuning::kMiB, context, [&](Box box, const Context& own) {
    const ConstView slab = part_of(x, box);
    const Selection selection = selection_.part(box);
    const ExactTotals totals(recipe_, slab, reduced_, selection, own);
    for (int i = 0; i < box.size(); ++i) box[i].extent = reduced_[i] ? 1 : box[i].extent;
    copy(totals.rounded(), part_of(out, box), own);
  });
}

}  // namespace axfold
