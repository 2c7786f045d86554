#include <cmath>
#include <optional>

#include "api/checks.h"
#include "api/copy.h"
#include "api/devices.h"
#include "api/prepared_reduction.h"
#include "axfold/reduce.h"
#include "cpu/dispatch.h"
#include "cpu/gradient.h"
#include "plan/tuning.h"
#include "tensor/text.h"

namespace axfold {
namespace {

// A GPU has no cache to fit, but must be kept busy.
constexpr int64_t kGpuSlabOutputs = 4 << 20;

struct Rule {
  Derivative derivative;
  bool reads_x = true;
  bool reads_y = true;
  std::optional<Helper> helper = {};  // finds what else the derivative must know of each slice
};

Rule rule_for(Reduction reduction, Ties ties) {
  const auto extreme = [&](Derivative each, Derivative shared, Helper counter) {
    return ties == Ties::kEach ? Rule{each} : Rule{shared, true, true, counter};
  };
  using enum Derivative;
  switch (reduction) {
    case Reduction::kSum:  // a mean of one, though copying serves it
    case Reduction::kMean:
      return {kMean, false, false};
    case Reduction::kProd:
      return {kProduct, true, true, Helper::kProductBesideZero};
    case Reduction::kMin:
      return extreme(kEachExtreme, kSharedExtreme, Helper::kMinTies);
    case Reduction::kMax:
      return extreme(kEachExtreme, kSharedExtreme, Helper::kMaxTies);
    case Reduction::kAbsMax:
      return extreme(kEachMagnitude, kSharedMagnitude, Helper::kAbsMaxTies);
    case Reduction::kNormL1:
      return {kNormL1, true, false};
    case Reduction::kNormL2:
      return {kNormL2};
    case Reduction::kSumSquares:
      return {kSumSquares, true, false};
    case Reduction::kLogSumExp:
      return {kLogSumExp};
    case Reduction::kVar:
      return {kVariance, true, false, Helper::kCentre};
    case Reduction::kStd:
      return {kDeviation, true, true, Helper::kCentre};
    default:
      fail("reduce_backward: ", name_of(reduction),
           " has no gradient; expected a reduction that gives values and does not skip NaN");
  }
}

// A slice's value as each of its elements sees it.
ConstView spread(const void* data, DType dtype, const Dims& strides, const Dims& shape,
                 AxisSet reduced) {
  ConstView view(data, dtype, shape, {});
  for (int i = 0, kept = 0; i < shape.size(); ++i) {
    view.byte_strides.push_back(reduced[i] ? 0 : strides[kept++]);
  }
  return view;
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

template <class Void>
BasicView<Void> part_of(BasicView<Void> view, const Box& box) {
  for (int i = 0; i < view.rank(); ++i) {
    view.data = bytes_of(view.data) + box[i].start * view.byte_strides[i];
    view.shape[i] = box[i].extent;
  }
  return view;
}

class Backward {
 public:
  Backward(Reduction reduction, const Rule& rule, DType dtype, AxisSet reduced, int64_t count,
           const BackwardOptions& options, const Context& context)
      : rule_(rule), reduced_(reduced), context_(context) {
    const bool is_variance = reduction == Reduction::kVar || reduction == Reduction::kStd;
    options_ = {std::max(static_cast<double>(count) - (is_variance ? options.correction : 0), 0.0),
                options.zero_threshold, options.zero_norm == ZeroNorm::kPassThrough};
    const bool is_wide = size_of(dtype) == 8 || count >= INT32_MAX;
    working_ = is_float(dtype) ? (is_wide ? DType::kFloat64 : DType::kFloat32) : DType::kInt64;
    kernel_ = cpu::kernels().derivative(rule.derivative, working_);
    if (kernel_ == nullptr) {
      fail<DTypeError>("reduce_backward: x has dtype ", dtype, "; expected a float type for ",
                       name_of(reduction));
    }
  }

  // The helper's results are held for a slab of slices at a time, which bounds the memory.
  void run(const ConstView& x, const ConstView& y, const ConstView& dy, const View& dx) const {
    if (!rule_.helper) return apply(x, y, dy, nullptr, nullptr, dx);
    Tiling slabs;
    int64_t count = 1;
    for (int i = 0; i < x.rank(); ++i) {
      slabs.add_axis(x.shape[i], reduced_[i] ? x.shape[i] : 1);
      count *= slabs[i].piece;
    }
    const int64_t outputs = element_count(x.shape) / count;
    PerAxis<int> innermost_first;
    for (int i = 0; i < x.rank(); ++i) innermost_first.push_back(i);
    sort_descending(innermost_first, [&](int i) { return -std::abs(x.byte_strides[i]); });
    const int64_t wanted =
        std::max(tuning::kSlabBytes / size_of(working_) / count, tuning::kLeastSlabOutputs);
    const int64_t most =
        is_gpu(context_) ? kGpuSlabOutputs : std::min(wanted, tuning::kMostSlabOutputs);
    for (const int i : innermost_first) slabs.grow(i, std::min(outputs, most) * count);

    const int64_t bytes = slabs.volume() / count * size_of(working_);
    const Temporary held(2 * bytes, context_);
    Box box = slabs.box(0);
    do {
      const ConstView slab = part_of(x, box);
      const View found(held.data(), working_, shape_after(slab.shape, reduced_, false));
      PreparedReduction("reduce_backward", {*rule_.helper, working_, working_}, slab, reduced_,
                        found, 0, context_)
          .run(slab.data, held.data(), held.data() + bytes, context_);
      const ConstView first =
          spread(held.data(), working_, found.byte_strides, slab.shape, reduced_);
      ConstView second = first;
      second.data = held.data() + bytes;
      apply(slab, part_of(y, box), part_of(dy, box), &first,
            rule_.helper == Helper::kCentre ? &second : nullptr, part_of(dx, box));
    } while (slabs.advance(box));
  }

 private:
  void apply(const ConstView& x, const ConstView& y, const ConstView& dy, const ConstView* first,
             const ConstView* second, const View& dx) const {
    const std::array operands = {rule_.reads_x ? &x : nullptr, rule_.reads_y ? &y : nullptr, &dy,
                                 first, second};
    if (is_gpu(context_)) {
      cuda::differentiate(rule_.derivative, working_, options_, operands, dx, context_);
    } else {
      cpu::differentiate(kernel_, working_, options_, operands, dx, context_);
    }
  }

  Rule rule_;
  AxisSet reduced_;
  const Context& context_;
  reducers::DerivativeOptions options_{};
  DType working_;
  cpu::DerivativeKernel kernel_;
};

}  // namespace

void reduce_backward(Reduction reduction, const ConstView& x, const Axes& axes, const ConstView& y,
                     const ConstView& dy, const View& dx, const BackwardOptions& options,
                     const Context& context) {
  constexpr std::string_view kOperation = "reduce_backward";
  const Rule rule = rule_for(reduction, options.ties);
  check_layout(kOperation, "x", x);
  if (rule.reads_x) check_data(kOperation, "x", x.data, x.shape);
  const AxisSet reduced = resolve_axes(kOperation, axes, x.shape);
  check_writable(kOperation, "dx", dx);
  check_dtype(kOperation, "dx", dx.dtype, x.dtype);
  check_shape(kOperation, "dx", dx.shape, x.shape);
  check_data(kOperation, "dx", dx.data, dx.shape);
  const ConstView spread_dy = checked_spread("dy", dy, x, reduced);
  if (reduction == Reduction::kSum) return copy(spread_dy, dx, context);

  const ConstView spread_y = rule.reads_y ? checked_spread("y", y, x, reduced) : spread_dy;
  const Backward backward(reduction, rule, x.dtype, reduced, slice_length(x.shape, reduced),
                          options, context);
  if (element_count(x.shape) == 0) return;
  if (is_gpu(context)) {
    if (rule.reads_x) cuda::check_reachable(kOperation, "x", x.data, context.stream);
    if (rule.reads_y) cuda::check_reachable(kOperation, "y", y.data, context.stream);
    cuda::check_reachable(kOperation, "dy", dy.data, context.stream);
    cuda::check_reachable(kOperation, "dx", dx.data, context.stream);
  }
  if (may_overlap(spread_dy, dx) || may_overlap(spread_y, dx) ||
      (rule.reads_x && may_overlap(x, dx))) {
    const Temporary aside(element_count(x.shape) * size_of(x.dtype), context);
    const View held(aside.data(), x.dtype, x.shape);
    backward.run(x, spread_y, spread_dy, held);
    return copy(held, dx, context);
  }
  backward.run(x, spread_y, spread_dy, dx);
}

}  // namespace axfold
