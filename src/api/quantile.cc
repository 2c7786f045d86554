#include "axfold/quantile.h"

#include <limits>

#include "api/device_copy.h"
#include "api/levels.h"
#include "api/selection.h"
#include "api/slabs.h"
#include "api/unwrapped.h"
#include "cpu/float_mode.h"
#include "cpu/select/gradient.h"

namespace axfold {
namespace {

// Arguments that have passed their checks, with the masks broadcast.
class Checked {
 public:
  Checked(const QuantileArguments& given, const Context& context) : given_(given) {
    const std::string_view operation = given.form.name;
    check_on_cpu(operation, context);
    reduced = check_quantile(given);
    check_q(given.form, given.q);
    check_placed(operation, "x", given.x, context);
    if (given.options.where) masks.where = broadcast_to(*given.options.where, given.x.shape);
    if (given.hidden != nullptr) masks.hidden = broadcast_to(*given.hidden, given.x.shape);
    masks.check_data(operation, context);
  }

  // A result's strides along the axes of `q`, and its first level as each element of x sees it.
  std::pair<Dims, ConstView> split(std::string_view name, const ConstView& result) const {
    const Dims& shape = given_.x.shape;
    const int levels_rank = given_.q.rank();
    Dims expected = given_.q.shape;
    const bool keepdims = result.rank() == levels_rank + shape.size();
    for (const int64_t extent : shape_after(shape, reduced, keepdims)) expected.push_back(extent);
    check_shape(given_.form.name, name, result.shape, expected);
    const std::span<const int64_t> strides = result.byte_strides;
    const Dims own(strides.subspan(levels_rank));
    ConstView first = spread(result.data, result.dtype,
                             keepdims ? shape_after(own, reduced, false) : own, shape, reduced);
    first.byte_swapped = result.byte_swapped;
    return {Dims(strides.first(levels_rank)), first};
  }

  bool overlaps(const View& out) const {
    return may_overlap(given_.x, out) || may_overlap(given_.q, out) ||
           masks.may_overlap(out.data, footprint_of(out));
  }

  // Of a box of x, whose masks those are.
  void find(const ConstView& x, const Selection& own_masks, const Dims& level_strides,
            const ConstView& first, bool gives_between, const Context& context) const {
    const bool is_single = is_float(given_.q.dtype) && given_.q.dtype != DType::kFloat64;
    for_each_batch(given_.q, level_strides,
                   [&](std::span<double> q, int64_t stride, int64_t offset) {
                     if (given_.form.whole == 100) {
                       for (double& value : q)
                         value = is_single ? static_cast<float>(value) / 100 : value / 100;
                     }
                     ConstView out = first;
                     out.data = bytes_of(out.data) + offset;
                     cpu::find_quantiles({views_of(x, own_masks, out),
                                          reduced,
                                          {q, given_.options.method, is_single},
                                          stride,
                                          given_.form.skips_nan,
                                          gives_between},
                                         context);
                   });
  }

  static cpu::SelectViews views_of(const ConstView& x, const Selection& masks, const ConstView& out,
                                   const ConstView* second = nullptr) {
    return {&out, second, masks.hidden ? &*masks.hidden : nullptr,
            masks.where ? &*masks.where : nullptr, &x};
  }

  AxisSet reduced;
  Selection masks;

 private:
  const QuantileArguments& given_;
};

// A slab's results and their gradients are set side by side, and then spread over its elements.
void differentiate(const QuantileArguments& given, const Checked& checked, const ConstView& dy,
                   const View& dx, const Context& context) {
  using cpu::GradedResult;
  const AxisSet reduced = checked.reduced;
  const int64_t levels = element_count(given.q.shape);
  const auto [dy_level_strides, first_dy] = checked.split("dy", dy);
  const Partition slabs =
      cut_slabs(given.x, reduced, ceil_div(tuning::kMostSlabOutputs / 4, levels));
  const int64_t slices = slabs.volume() / slice_length(given.x.shape, reduced);
  const Buffer held(slices * levels * int64_t{sizeof(GradedResult)});
  Box box = slabs.box(0);
  do {
    const ConstView x = part_of(given.x, box);
    const Selection masks = checked.masks.part(box);
    const ConstView own_dy = part_of(first_dy, box);
    AxisList axes;  // from: dy; to: what is held
    for (int i = 0; i < x.rank(); ++i) {
      if (!reduced[i]) axes.push_back({x.shape[i], own_dy.byte_strides[i], 0});
    }
    const int kept = axes.size();
    for (int i = 0; i < given.q.rank(); ++i)
      axes.push_back({given.q.shape[i], dy_level_strides[i], 0});
    make_dense(axes, &Axis::to, sizeof(GradedResult));
    DeviceCopy(axes, {encoding_of(dy), {DType::kFloat64}}, context)
        .run(bytes_of(own_dy.data), held.data() + offsetof(GradedResult, dy), context);

    Dims kept_strides;
    Dims level_strides;
    for (int i = 0; i < axes.size(); ++i)
      (i < kept ? kept_strides : level_strides).push_back(axes[i].to);
    const ConstView results = spread(held.data(), DType::kFloat64, kept_strides, x.shape, reduced);
    checked.find(x, masks, level_strides, results, true, context);
    const ConstView own_dx = part_of(dx, box);
    cpu::spread_quantile_gradient(Checked::views_of(x, masks, own_dx, &results), reduced, levels,
                                  given.form.skips_nan, context);
  } while (slabs.advance(box));
}

const QuantileForm& form(std::string_view name) { return *find_quantile_form(name); }

}  // namespace

void run_quantile(const QuantileArguments& given, const View& out, const Context& context) {
  const std::string_view operation = given.form.name;
  const Checked checked(given, context);
  check_writable(operation, "out", out);
  check_quantile_dtype(given, checked.reduced, out.dtype);
  checked.split("out", out);
  check_placed(operation, "out", out, context);
  if (element_count(out.shape) == 0) return;
  if (element_count(given.x.shape) == 0) {
    return fill(out, std::numeric_limits<double>::quiet_NaN(), context);
  }
  if (!is_float(out.dtype) && !given.allows_void && checked.masks.where &&
      !each_slice_selects(operation, *checked.masks.where, checked.reduced, context)) {
    fail(operation, ": where selects nothing in some slice; expected an element in each, as ",
         out.dtype, " has no NaN");
  }
  const cpu::ExactArithmetic in_any_float_mode;
  write_apart(out, checked.overlaps(out), without_scratch(context), [&](const View& target) {
    const auto [level_strides, first] = checked.split("out", target);
    checked.find(given.x, checked.masks, level_strides, first, false, context);
  });
}

void run_quantile_backward(const QuantileArguments& given, const ConstView& dy, const View& dx,
                           const Context& context) {
  const std::string_view operation = given.form.name;
  const Checked checked(given, context);
  check_layout(operation, "dy", dy);
  checked.split("dy", dy);
  check_writable(operation, "dx", dx);
  check_shape(operation, "dx", dx.shape, given.x.shape);
  for (const auto& [name, dtype] :
       {std::pair("x", given.x.dtype), {"dy", dy.dtype}, {"dx", dx.dtype}}) {
    if (!is_float(dtype)) {
      fail<DTypeError>(operation, ": ", name, " has dtype ", dtype, "; expected a float type");
    }
  }
  check_placed(operation, "dy", dy, context);
  check_placed(operation, "dx", dx, context);
  if (element_count(dx.shape) == 0) return;
  if (element_count(dy.shape) == 0) return fill(dx, 0, context);
  const cpu::ExactArithmetic in_any_float_mode;
  const Context own = without_scratch(context);
  write_apart(dx, checked.overlaps(dx) || may_overlap(dy, dx), own,
              [&](const View& target) { differentiate(given, checked, dy, target, own); });
}

void quantile(const ConstView& x, const ConstView& q, const Axes& axes, const View& out,
              const QuantileOptions& options, const Context& context) {
  run_quantile({form("quantile"), x, q, axes, options}, out, context);
}

void nanquantile(const ConstView& x, const ConstView& q, const Axes& axes, const View& out,
                 const QuantileOptions& options, const Context& context) {
  run_quantile({form("nanquantile"), x, q, axes, options}, out, context);
}

void percentile(const ConstView& x, const ConstView& q, const Axes& axes, const View& out,
                const QuantileOptions& options, const Context& context) {
  run_quantile({form("percentile"), x, q, axes, options}, out, context);
}

void nanpercentile(const ConstView& x, const ConstView& q, const Axes& axes, const View& out,
                   const QuantileOptions& options, const Context& context) {
  run_quantile({form("nanpercentile"), x, q, axes, options}, out, context);
}

void median(const ConstView& x, const Axes& axes, const View& out, const QuantileOptions& options,
            const Context& context) {
  run_quantile({form("median"), x, one_half(), axes, options}, out, context);
}

void nanmedian(const ConstView& x, const Axes& axes, const View& out,
               const QuantileOptions& options, const Context& context) {
  run_quantile({form("nanmedian"), x, one_half(), axes, options}, out, context);
}

void quantile_backward(const ConstView& x, const ConstView& q, const Axes& axes,
                       const ConstView& dy, const View& dx, const QuantileOptions& options,
                       const Context& context) {
  run_quantile_backward({form("quantile"), x, q, axes, options}, dy, dx, context);
}

void nanquantile_backward(const ConstView& x, const ConstView& q, const Axes& axes,
                          const ConstView& dy, const View& dx, const QuantileOptions& options,
                          const Context& context) {
  run_quantile_backward({form("nanquantile"), x, q, axes, options}, dy, dx, context);
}

std::string describe_quantile(const ConstView& x, int64_t quantiles, const Axes& axes,
                              const Context& context) {
  check_layout("quantile", "x", x);
  const AxisSet reduced = resolve_axes("quantile", axes, x.shape);
  if (element_count(x.shape) == 0 || quantiles <= 0) return "nothing to select";
  const cpu::SliceReader reader({nullptr, nullptr, nullptr, nullptr, &x}, reduced, x.dtype);
  return plan_quantiles(reader.shape(cpu::threads_of(context)),
                        std::min(quantiles, tuning::select_thresholds.most_quantiles))
      .describe();
}

}  // namespace axfold
