#include "api/gradient_pass.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "api/checks.h"
#include "api/copy.h"
#include "api/devices.h"
#include "api/prepared_reduction.h"
#include "cpu/dispatch.h"
#include "cpu/float_mode.h"
#include "cpu/nested_tasks.h"
#include "plan/tuning.h"
#include "tensor/text.h"

namespace axfold {
namespace {

using tuning::thresholds;

constexpr std::string_view kOperation = "reduce_backward";

// The offset of the element that comes `index` in C order along some of a view's axes.
int64_t offset_of(const auto& view, AxisSet axes, int64_t index) {
  int64_t offset = 0;
  for (int i = view.rank() - 1; index > 0; --i) {
    if (!axes[i]) continue;
    offset += index % view.shape[i] * view.byte_strides[i];
    index /= view.shape[i];
  }
  return offset;
}

// From one slab to the next, if they lie in long runs.
std::optional<int64_t> next_slab_bytes(const ConstView& x, const Partition& slabs) {
  int64_t bytes = 0;
  for (int i = 0; i < x.rank(); ++i) {
    if (slabs.is_whole(i)) continue;
    bytes = slabs[i].piece * x.byte_strides[i];
    if (std::abs(bytes) < thresholds.own_slab_bytes / 32) return std::nullopt;
  }
  return bytes;
}

}  // namespace

GradientPass::GradientPass(const Row& row, const Gradient& rule, const ConstView& x,
                           AxisSet reduced, const BackwardOptions& options, const Context& context)
    : rule_(rule),
      reduced_(reduced),
      count_(slice_length(x.shape, reduced)),
      outputs_(slice_length(x.shape, ~reduced)),
      hints_{.streams = count_ * outputs_ * size_of(x.dtype) >= thresholds.streaming_bytes},
      context_(context),
      options_(derivative_options(row, count_, options)),
      working_(working_dtype(x.dtype, count_)) {
  kernel_ = cpu::kernels().derivative(rule.derivative, working_);
  if (kernel_ == nullptr) {
    fail<DTypeError>(kOperation, ": x has dtype ", x.dtype, "; expected a float type for ",
                     row.name);
  }
}

// Facts are held for a slab of slices at a time, which bounds the memory.
void GradientPass::run(const Arrays& arrays) const {
  const cpu::ExactComparisons exact(!rule_.for_each_tie.empty());  // as in the facts of extremes
  if (count_ * outputs_ * size_of(arrays.x.dtype) >= thresholds.large_gradient_bytes) {
    if (run_once_a_slice(arrays)) return;
    if (!is_gpu(context_) &&
        (run_as_if_untied(arrays) || run_in_own_caches(arrays) || run_by_places(arrays))) {
      return;
    }
  }
  if (finders() == 0) {
    return apply({&arrays.x, rule_.reads_y ? &arrays.y : nullptr, &arrays.dy}, arrays.dx, hints_,
                 context_);
  }
  const int64_t wanted =
      std::max(thresholds.slab_bytes / size_of(working_) / count_, thresholds.least_slab_outputs);
  const Partition slabs = cut_slabs(arrays.x, is_gpu(context_) ? tuning::kGpuSlabOutputs : wanted);
  const Temporary held(held_bytes(slabs), context_);
  Box box = slabs.box(0);
  do {
    run_slab(arrays, slabs, box, held.data(), hints_, context_);
  } while (slabs.advance(box));
}

// A derivative that does not read x is the same throughout a slice. A GPU's kernel makes use of
// that by itself, unless slices are short.
bool GradientPass::run_once_a_slice(const Arrays& arrays) const {
  if (rule_.reads_x || rule_.reads_y || rule_.derivative == kCopyOfDy) return false;
  const bool on_gpu = is_gpu(context_);
  if (on_gpu && count_ >= tuning::kLongGpuSlice) return false;
  const bool fits_memory =
      outputs_ <= tuning::kMostSlabOutputs || (on_gpu && count_ >= tuning::kSliceOfSmallResult);
  if (!fits_memory) return false;
  ConstView dy = arrays.dy;
  dy.shape = shape_after(dy.shape, reduced_, true);
  const Temporary held(outputs_ * size_of(dy.dtype), context_);
  const View once(held.data(), dy.dtype, dy.shape);
  apply({nullptr, nullptr, &dy}, once, {}, context_);
  fill(spread(once.data, once.dtype, shape_after(once.byte_strides, reduced_, false),
              arrays.dx.shape, reduced_),
       arrays.dx);
  return true;
}

// Most extremes have no ties, and then one pass will do. Each slice has at least one mark, so the
// count for a slab tells. A slab that has more is done again, and ties in the first end the
// attempt.
bool GradientPass::run_as_if_untied(const Arrays& arrays) const {
  const int64_t slice_bytes = count_ * size_of(arrays.x.dtype);
  const int64_t outputs =
      std::min(outputs_ / tuning::kLeastUntiedSlabs, tuning::kMostUntiedSlabBytes / slice_bytes);
  if (rule_.untied.empty() || outputs == 0) return false;
  const Partition slabs = cut_slabs(arrays.x, outputs);
  if (!next_slab_bytes(arrays.x, slabs)) return false;

  const cpu::DerivativeKernel untied = cpu::kernels().derivative(rule_.untied, working_);
  GradientPass with_ties = *this;
  with_ties.rule_.untied = {};
  for (int64_t slab = 0, failures = 0; slab < slabs.count(); ++slab) {
    const Box box = slabs.box(slab);
    const ConstView parts[] = {part_of(arrays.x, box), part_of(arrays.y, box),
                               part_of(arrays.dy, box)};
    const View dx = part_of(arrays.dx, box);
    with_ties.outputs_ = slice_length(dx.shape, ~reduced_);
    if (2 * failures <= slab) {
      const int64_t marks = cpu::differentiate(
          untied, working_, options_, {&parts[0], &parts[1], &parts[2]}, dx, hints_, context_);
      if (marks == with_ties.outputs_) continue;
      if (slab == 0) return false;
      ++failures;
    }
    with_ties.run({parts[0], parts[1], parts[2], dx});
  }
  return true;
}

// Where small slabs lie in long runs, each is a task, and is still in L2 when it is read again. The
// next is fetched meanwhile.
bool GradientPass::run_in_own_caches(const Arrays& arrays) const {
  const ConstView& x = arrays.x;
  const int64_t bytes = thresholds.own_slab_bytes;
  const int64_t outputs = bytes / size_of(x.dtype) / count_;
  if (finders() == 0 || outputs == 0) return false;
  const Partition slabs = cut_slabs(x, outputs);
  const std::optional<int64_t> next = next_slab_bytes(x, slabs);
  if (!next) return false;
  const cpu::MapHints hints{hints_.streams, *next};
  // A worker's facts, staged operands and scratch come to about 14 times its slab.
  const int threads = cpu::threads_of(context_);
  const int workers = tuning::workers_within_budget(threads, 16 * bytes, count_ * outputs_);
  if (workers > slabs.count() || 2 * workers < threads) return false;
  const Temporary held(workers * held_bytes(slabs), context_);
  cpu::for_each_nested_task(context_, workers, slabs.count(),
                            [&](int worker, int64_t slab, const Context& alone) {
                              run_slab(arrays, slabs, slabs.box(slab),
                                       held.data() + worker * held_bytes(slabs), hints, alone);
                            });
  return true;
}

// The gradient of an extreme is 0 but for one place in each slice, unless that has ties. So x is
// read only once, to find the places.
bool GradientPass::run_by_places(const Arrays& arrays) const {
  const auto& [x, y, dy, dx] = arrays;
  if (rule_.lone_place.empty() || count_ < thresholds.least_placed_slice ||
      outputs_ > tuning::kMostSlabOutputs || x.dtype != working_ ||
      x.byte_swapped != y.byte_swapped || dy.byte_swapped != dx.byte_swapped) {
    return false;
  }
  std::vector<int64_t> places(outputs_);
  const View found(places.data(), shape_after(x.shape, reduced_, false));
  PreparedReduction(kOperation, {rule_.lone_place, working_, DType::kInt64, true}, x, reduced_,
                    found, 0, context_)
      .run(x.data, {bytes_of(found.data)}, context_);

  const int64_t bytes = size_of(working_);
  const auto element = [&](const auto& view, int64_t slice, int64_t place) {
    return bytes_of(view.data) + offset_of(view, ~reduced_, slice) +
           offset_of(view, reduced_, place);
  };
  const auto is_tied = [](int64_t place) { return place < 0; };
  bool agrees = true;  // a y that is not the extreme marks other elements, or none
  for (int64_t slice = 0; agrees && slice < outputs_; ++slice) {
    agrees = is_tied(places[slice]) ||
             std::memcmp(element(x, slice, places[slice]), element(y, slice, 0), bytes) == 0;
  }
  if (!agrees || std::ranges::count_if(places, is_tied) * tuning::kOutputsPerLoneSlice > outputs_) {
    for (int64_t& place : places) place = is_tied(place) ? -place : 1;
    const ConstView ties = spread(found.data, found.dtype, found.byte_strides, x.shape, reduced_);
    apply({&x, &y, &dy, &ties}, dx, hints_, context_);
    return true;
  }

  const double zero = 0;
  fill(spread(&zero, working_, {}, x.shape, ~AxisSet()), dx);
  const Partition slices = cut_slabs(x, 1);
  for (int64_t slice = 0; slice < outputs_; ++slice) {
    if (is_tied(places[slice])) {
      const Box box = slices.box(slice);
      const ConstView one[] = {part_of(x, box), part_of(y, box), part_of(dy, box)};
      const int64_t count = -places[slice];
      const ConstView ties = spread(&count, DType::kInt64, {}, one[0].shape, ~AxisSet());
      apply({&one[0], &one[1], &one[2], &ties}, part_of(dx, box), {}, context_);
    } else {
      std::memcpy(element(dx, slice, places[slice]), element(dy, slice, 0), bytes);
    }
  }
  return true;
}

std::string_view GradientPass::second_finder() const {
  return rule_.divisor.empty() ? rule_.more_facts : rule_.divisor;
}

int GradientPass::finders() const {
  return int{!rule_.facts.empty()} + int{!second_finder().empty()};
}

Partition GradientPass::cut_slabs(const ConstView& x, int64_t outputs) const {
  if (!is_gpu(context_)) outputs = std::min(outputs, tuning::kMostSlabOutputs / finders());
  return axfold::cut_slabs(x, reduced_, outputs);
}

// Each finder has room for two results.
int64_t GradientPass::held_bytes(const Partition& slabs) const {
  return 2 * finders() * round_up(slabs.volume() / count_ * size_of(working_), kCacheLine);
}

void GradientPass::run_slab(const Arrays& arrays, const Partition& slabs, const Box& box,
                            std::byte* held, const cpu::MapHints& hints,
                            const Context& context) const {
  const int64_t bytes = held_bytes(slabs) / (2 * finders());
  const ConstView x = part_of(arrays.x, box);
  const ConstView y = part_of(arrays.y, box);
  const ConstView dy = part_of(arrays.dy, box);
  const auto find = [&](std::string_view reducer, std::byte* place) {
    return find_facts(kOperation, {reducer, working_, working_}, x, reduced_, nullptr,
                      options_.correction, place, bytes, context);
  };
  const Facts facts = find(rule_.facts, held);
  const Facts more = find(second_finder(), held + bytes * 2 * (finders() - 1));
  Operands operands = {&x, rule_.reads_y ? &y : nullptr, &dy, facts[0], facts[1], more[0], more[1]};
  if (!rule_.divisor.empty()) {
    operands[kThird] = nullptr;
    if (!rule_.reads_y || y.dtype != working_) operands[kY] = more[0];
  }
  apply(operands, part_of(arrays.dx, box), hints, context);
}

void GradientPass::apply(Operands operands, const View& dx, const cpu::MapHints& hints,
                         const Context& context) const {
  if (!rule_.reads_x) operands[kX] = nullptr;
  if (is_gpu(context)) {
    cuda::differentiate(rule_.derivative, working_, options_, operands, dx, context);
  } else {
    cpu::differentiate(kernel_, working_, options_, operands, dx, hints, context);
  }
}

void GradientPass::fill(const ConstView& values, const View& dx) const {
  if (is_gpu(context_)) return copy(values, dx, context_);
  cpu::differentiate(cpu::kernels().derivative(kCopyOfDy, working_), working_, options_,
                     {nullptr, nullptr, &values}, dx, hints_, context_);
}

}  // namespace axfold
