#include <limits>
#include <optional>

#include "api/checks.h"
#include "api/copy.h"
#include "api/devices.h"
#include "api/prepared_reduction.h"
#include "axfold/reduce.h"
#include "cpu/dispatch.h"
#include "cpu/gradient.h"
#include "plan/tuning.h"
#include "reducers/table.h"
#include "tensor/text.h"

namespace axfold {
namespace {

// A GPU has no cache to fit, but must be kept busy.
constexpr int64_t kGpuSlabOutputs = 4 << 20;

Gradient gradient_for(const Row& row, Ties ties) {
  if (row.parts) {
    fail("reduce_backward: ", row.name, " has two results; expected ", name_of((*row.parts)[0]),
         " or ", name_of((*row.parts)[1]), ", whose gradients add up to its own");
  }
  if (row.gradient.derivative.empty()) {
    fail("reduce_backward: ", row.name, " has no gradient; expected a reduction that gives floats");
  }
  if (ties == Ties::kShare || row.gradient.for_each_tie.empty()) return row.gradient;
  return {.derivative = row.gradient.for_each_tie, .reads_y = true};
}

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
  Backward(const Row& row, const Gradient& rule, DType dtype, AxisSet reduced, int64_t count,
           const BackwardOptions& options, const Context& context)
      : rule_(rule), reduced_(reduced), context_(context) {
    const double correction = row.typing == Typing::kVariance ? options.correction : 0;
    options_ = {std::max(static_cast<double>(count) - correction, 0.0), correction,
                options.zero_threshold, options.zero_norm == ZeroNorm::kPassThrough};
    const bool is_wide = size_of(dtype) == 8 || count >= INT32_MAX;
    working_ = is_float(dtype) ? (is_wide ? DType::kFloat64 : DType::kFloat32) : DType::kInt64;
    kernel_ = cpu::kernels().derivative(rule.derivative, working_);
    if (kernel_ == nullptr) {
      fail<DTypeError>("reduce_backward: x has dtype ", dtype, "; expected a float type for ",
                       row.name);
    }
  }

  // Facts are held for a slab of slices at a time, which bounds the memory.
  void run(const ConstView& x, const ConstView& y, const ConstView& dy, const View& dx) const {
    const std::string_view second = rule_.divisor.empty() ? rule_.more_facts : rule_.divisor;
    const int finders = int{!rule_.facts.empty()} + int{!second.empty()};
    if (finders == 0) return apply({&x, rule_.reads_y ? &y : nullptr, &dy}, dx);
    const int64_t count = slice_length(x.shape, reduced_);
    const Partition slabs = cut_slabs(x, count, finders);
    const int64_t bytes = slabs.volume() / count * size_of(working_);
    const Temporary held(bytes * 2 * finders, context_);
    Box box = slabs.box(0);
    do {
      const ConstView slab = part_of(x, box);
      const ConstView slab_y = part_of(y, box);
      const ConstView slab_dy = part_of(dy, box);
      const Facts facts = find(rule_.facts, slab, held.data(), bytes);
      const Facts more = find(second, slab, held.data() + bytes * 2 * (finders - 1), bytes);
      Operands operands = {
          &slab, rule_.reads_y ? &slab_y : nullptr, &slab_dy, facts[0], facts[1], more[0], more[1]};
      if (!rule_.divisor.empty()) {
        operands[kThird] = nullptr;
        if (!rule_.reads_y || y.dtype != working_) operands[kY] = more[0];
      }
      apply(operands, part_of(dx, box));
    } while (slabs.advance(box));
  }

 private:
  enum Operand : uint8_t { kX, kY, kDy, kFirst, kSecond, kThird, kFourth };
  using Operands = std::array<const ConstView*, reducers::kDerivativeOperands>;

  // A reducer's results, as each element of a slab sees them.
  struct Facts {
    std::optional<ConstView> views[2];
    const ConstView* operator[](int i) const {
      const std::optional<ConstView>& view = views[i];
      return view ? &*view : nullptr;
    }
  };

  Partition cut_slabs(const ConstView& x, int64_t count, int finders) const {
    Partition slabs;
    for (int i = 0; i < x.rank(); ++i) slabs.add_axis(x.shape[i], reduced_[i] ? x.shape[i] : 1);
    const int64_t outputs = element_count(x.shape) / count;
    PerAxis<int> innermost_first;
    for (int i = 0; i < x.rank(); ++i) innermost_first.push_back(i);
    sort_descending(innermost_first, [&](int i) { return -std::abs(x.byte_strides[i]); });
    const int64_t wanted = std::max(tuning::thresholds.slab_bytes / size_of(working_) / count,
                                    tuning::thresholds.least_slab_outputs);
    const int64_t most =
        is_gpu(context_) ? kGpuSlabOutputs : std::min(wanted, tuning::kMostSlabOutputs / finders);
    for (const int i : innermost_first) slabs.grow(i, std::min(outputs, most) * count);
    return slabs;
  }

  // The results go `bytes` apart.
  Facts find(std::string_view reducer, const ConstView& slab, std::byte* place,
             int64_t bytes) const {
    Facts facts;
    if (reducer.empty()) return facts;
    const View out(place, working_, shape_after(slab.shape, reduced_, false));
    const PreparedReduction finder("reduce_backward", {reducer, working_, working_}, slab, reduced_,
                                   out, options_.correction, context_);
    finder.run(slab.data, {place, place + bytes}, context_);
    for (int i = 0; i < finder.results(); ++i) {
      facts.views[i] = spread(place + i * bytes, working_, out.byte_strides, slab.shape, reduced_);
    }
    return facts;
  }

  void apply(Operands operands, const View& dx) const {
    if (!rule_.reads_x) operands[kX] = nullptr;
    if (is_gpu(context_)) {
      cuda::differentiate(rule_.derivative, working_, options_, operands, dx, context_);
    } else {
      cpu::differentiate(kernel_, working_, options_, operands, dx, context_);
    }
  }

  Gradient rule_;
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
  const Row& row = row_of(reduction);
  Gradient rule = gradient_for(row, options.ties);
  check_layout(kOperation, "x", x);
  if (rule.reads_x) check_data(kOperation, "x", x.data, x.shape);
  const AxisSet reduced = resolve_axes(kOperation, axes, x.shape);
  check_writable(kOperation, "dx", dx);
  check_dtype(kOperation, "dx", dx.dtype, x.dtype);
  check_shape(kOperation, "dx", dx.shape, x.shape);
  check_data(kOperation, "dx", dx.data, dx.shape);
  const ConstView spread_dy = checked_spread("dy", dy, x, reduced);
  if (rule.derivative == kCopyOfDy) return copy(spread_dy, dx, context);

  const ConstView spread_y = rule.reads_y ? checked_spread("y", y, x, reduced) : spread_dy;
  if (!rule.divisor.empty() && rule.reads_y && element_count(x.shape) > 0 &&
      is_fit_divisor(y, context)) {
    rule.divisor = {};
  }
  const Backward backward(row, rule, x.dtype, reduced, slice_length(x.shape, reduced), options,
                          context);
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
