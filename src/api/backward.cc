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
  bool reads_y = false;
  std::optional<Helper> helper = {};  // finds what else the derivative must know of each slice
  bool helper_gives_two = true;
  std::optional<Helper> rescaler = {};  // finds y anew, for when the given one is no fit divisor
};

Rule rule_for(Reduction reduction, Ties ties) {
  using enum Derivative;
  const auto extreme = [&](Derivative each, Derivative shared, Helper counter) {
    if (ties == Ties::kEach) return Rule{.derivative = each, .reads_y = true};
    return Rule{
        .derivative = shared, .reads_y = true, .helper = counter, .helper_gives_two = false};
  };
  switch (reduction) {
    case Reduction::kSum:  // a mean of one, though copying serves it
    case Reduction::kMean:
      return {.derivative = kMean, .reads_x = false};
    case Reduction::kProd:
      return {.derivative = kProduct, .reads_y = true, .helper = Helper::kProductParts};
    case Reduction::kMin:
      return extreme(kEachExtreme, kSharedExtreme, Helper::kMinTies);
    case Reduction::kMax:
      return extreme(kEachExtreme, kSharedExtreme, Helper::kMaxTies);
    case Reduction::kAbsMax:
      return extreme(kEachMagnitude, kSharedMagnitude, Helper::kAbsMaxTies);
    case Reduction::kNormL1:
      return {kNormL1};
    case Reduction::kNormL2:
      return {.derivative = kNormL2, .reads_y = true, .rescaler = Helper::kRescaledNorm};
    case Reduction::kSumSquares:
      return {kSumSquares};
    case Reduction::kLogSumExp:
      return {.derivative = kLogSumExp, .helper = Helper::kSoftmaxPeak};
    case Reduction::kVar:
      return {.derivative = kVariance, .helper = Helper::kCentre};
    case Reduction::kStd:
      return {.derivative = kDeviation,
              .reads_y = true,
              .helper = Helper::kCentre,
              .rescaler = Helper::kRescaledDeviation};
    default:
      fail("reduce_backward: ", name_of(reduction),
           " has no gradient; expected a reduction that gives values and does not skip NaN");
  }
}

template <class T>
bool is_all_normal(const ConstView& y, const Context& context) {
  T least;
  T greatest;
  minmax(y, Axes::all(), {&least, {}}, {&greatest, {}}, context);
  return least >= reducers::kLeastNormal<T> && greatest <= reducers::kHighest<T>;
}

// Whether no slice needs its y found anew. A GPU's cannot be looked at without waiting.
bool is_fit_divisor(const ConstView& y, const Context& context) {
  if (is_gpu(context)) return false;
  if (y.dtype == DType::kFloat32) return is_all_normal<float>(y, context);
  return y.dtype == DType::kFloat64 && is_all_normal<double>(y, context);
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
    correction_ = is_variance ? options.correction : 0;
    options_ = {std::max(static_cast<double>(count) - correction_, 0.0), options.zero_threshold,
                options.zero_norm == ZeroNorm::kPassThrough};
    const bool is_wide = size_of(dtype) == 8 || count >= INT32_MAX;
    working_ = is_float(dtype) ? (is_wide ? DType::kFloat64 : DType::kFloat32) : DType::kInt64;
    kernel_ = cpu::kernels().derivative(rule.derivative, working_);
    if (kernel_ == nullptr) {
      fail<DTypeError>("reduce_backward: x has dtype ", dtype, "; expected a float type for ",
                       name_of(reduction));
    }
  }

  // What the helpers find is held for a slab of slices at a time, which bounds the memory.
  void run(const ConstView& x, const ConstView& y, const ConstView& dy, const View& dx) const {
    const int helpers = int{rule_.helper.has_value()} + int{rule_.rescaler.has_value()};
    if (helpers == 0) return apply({&x, &y, &dy}, dx);
    const int64_t count = slice_length(x.shape, reduced_);
    const Grid slabs = cut_slabs(x, count, helpers);
    const int64_t bytes = slabs.volume() / count * size_of(working_);
    const Temporary held(bytes * 2 * helpers, context_);
    Box box = slabs.box(0);
    do {
      const ConstView slab = part_of(x, box);
      const ConstView slab_y = part_of(y, box);
      const ConstView slab_dy = part_of(dy, box);
      Operands operands = {&slab, &slab_y, &slab_dy};
      std::optional<Found> facts;
      std::optional<Found> divisor;
      if (rule_.helper) {
        facts = find(*rule_.helper, slab, held.data(), bytes);
        operands[kFirst] = &facts->first;
        if (rule_.helper_gives_two) operands[kSecond] = &facts->second;
      }
      if (rule_.rescaler) {
        divisor = find(*rule_.rescaler, slab, held.data() + bytes * 2 * (helpers - 1), bytes);
        if (y.dtype != working_) operands[kY] = &divisor->first;
        operands[kRescaled] = &divisor->second;
      }
      apply(operands, part_of(dx, box));
    } while (slabs.advance(box));
  }

 private:
  enum Operand : uint8_t { kX, kY, kDy, kFirst, kSecond, kRescaled };
  using Operands = std::array<const ConstView*, reducers::kDerivativeOperands>;
  using Found = std::pair<ConstView, ConstView>;

  Grid cut_slabs(const ConstView& x, int64_t count, int helpers) const {
    Grid slabs;
    for (int i = 0; i < x.rank(); ++i) slabs.add_axis(x.shape[i], reduced_[i] ? x.shape[i] : 1);
    const int64_t outputs = element_count(x.shape) / count;
    PerAxis<int> innermost_first;
    for (int i = 0; i < x.rank(); ++i) innermost_first.push_back(i);
    sort_descending(innermost_first, [&](int i) { return -std::abs(x.byte_strides[i]); });
    const int64_t wanted = std::max(tuning::thresholds.slab_bytes / size_of(working_) / count,
                                    tuning::thresholds.least_slab_outputs);
    const int64_t most =
        is_gpu(context_) ? kGpuSlabOutputs : std::min(wanted, tuning::kMostSlabOutputs / helpers);
    for (const int i : innermost_first) slabs.grow(i, std::min(outputs, most) * count);
    return slabs;
  }

  // A helper's two results, `bytes` apart, as each element of the slab sees them.
  Found find(Helper helper, const ConstView& slab, std::byte* place, int64_t bytes) const {
    const View out(place, working_, shape_after(slab.shape, reduced_, false));
    PreparedReduction("reduce_backward", {helper, working_, working_}, slab, reduced_, out,
                      correction_, context_)
        .run(slab.data, place, place + bytes, context_);
    return {spread(place, working_, out.byte_strides, slab.shape, reduced_),
            spread(place + bytes, working_, out.byte_strides, slab.shape, reduced_)};
  }

  void apply(Operands operands, const View& dx) const {
    if (!rule_.reads_x) operands[kX] = nullptr;
    if (!rule_.reads_y) operands[kY] = nullptr;
    if (is_gpu(context_)) {
      cuda::differentiate(rule_.derivative, working_, options_, operands, dx, context_);
    } else {
      cpu::differentiate(kernel_, working_, options_, operands, dx, context_);
    }
  }

  Rule rule_;
  AxisSet reduced_;
  const Context& context_;
  double correction_;
  reducers::DerivativeOptions options_{};
  DType working_;
  cpu::DerivativeKernel kernel_;
};

}  // namespace

void reduce_backward(Reduction reduction, const ConstView& x, const Axes& axes, const ConstView& y,
                     const ConstView& dy, const View& dx, const BackwardOptions& options,
                     const Context& context) {
  constexpr std::string_view kOperation = "reduce_backward";
  Rule rule = rule_for(reduction, options.ties);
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
  if (rule.rescaler && element_count(x.shape) > 0 && is_fit_divisor(y, context)) {
    rule.rescaler.reset();
  }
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
