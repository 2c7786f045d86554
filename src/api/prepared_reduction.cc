#include "api/prepared_reduction.h"

#include <algorithm>
#include <utility>

#include "api/checks.h"
#include "api/device_copy.h"
#include "cpu/dispatch.h"
#include "cpu/tasks.h"
#include "plan/tuning.h"
#include "tensor/text.h"

namespace axfold {

// Integers of one width differ only in name.
Conversion way_in(Encoding stored, DType reads) {
  if (is_integer(stored.dtype) && is_integer(reads) && size_of(stored.dtype) == size_of(reads)) {
    stored.dtype = reads;
  }
  return {stored, {reads}};
}

// A reducer gives a bool as an integer that is 0 or 1.
Conversion way_out(DType computed, Encoding wanted) {
  if (is_float(computed) || is_float(wanted.dtype)) return {{computed}, wanted};
  if (size_of(computed) == size_of(wanted.dtype)) return {{wanted.dtype}, wanted};
  return {{computed == DType::kUint64 ? DType::kInt64 : computed}, wanted};
}

PreparedReduction::PreparedReduction(std::string_view operation, const Recipe& recipe,
                                     const ConstView& x, AxisSet reduced, const View& out,
                                     double correction, const Context& context,
                                     const Selection* selection)
    : operation_(operation),
      recipe_(recipe),
      ends_{encoding_of(x), encoding_of(out)},
      correction_(correction),
      slices_(find_slices(x.shape, x.byte_strides, reduced,
                          kept_strides(operation, "out", out, x.shape, reduced),
                          recipe.gives_index)),
      x_footprint_(footprint_of(x)),
      out_footprint_(footprint_of(out)) {
  if (slices_.outputs == 0) return;
  if (selection != nullptr) {
    selection_ = std::make_shared<Selection>(*selection);
    companions_ = std::make_shared<Companions>(companions_of(*selection, recipe, x, reduced));
    number_places(slices_, recipe.gives_index);
  }
  plan(context);
}

void PreparedReduction::plan(const Context& context) {
  const Conversion in = way_in(ends_.from, recipe_.reads);
  cpu::ReducerKernels reducer = cpu::reducer_named(recipe_.reducer, recipe_.reads);
  results_ = reducer.results;
  if (is_gpu(context)) {
    on_gpu_ = cuda::plan_fold(recipe_.reducer, recipe_.reads, slices_, {in.from, ends_.to},
                              correction_, companions_.get());
    return;
  }
  if (selection_ && selection_->allows_void) reducer.may_refuse = false;
  on_cpu_.emplace(reducer, slices_, in, way_out(reducer.result_dtype, ends_.to), correction_,
                  cpu::threads_of(context), companions_.get());
}

void PreparedReduction::check_data(const void* x, cpu::Results outs, const Context& context) const {
  check_planned_device(operation_, !on_cpu_, context);
  const bool reads = x_footprint_.end > 0;
  const bool lacks_out = outs[0] == nullptr || outs[results() - 1] == nullptr;
  if ((reads && x == nullptr) || lacks_out) {
    fail(operation_, ": the data of ", lacks_out ? "out" : "x", " is null; expected its elements");
  }
  if (outs[0] == outs[1]) {
    fail(operation_, ": the outputs have one address; expected two separate arrays");
  }
  if (selection_) selection_->check_data(operation_, context);
  if (!on_gpu_) return;
  if (reads) cuda::check_reachable(operation_, "x", x, context.stream);
  for (int i = 0; i < results(); ++i)
    cuda::check_reachable(operation_, "out", outs[i], context.stream);
}

void PreparedReduction::run(const void* x, cpu::Results outs, const Context& context) const {
  if (results() == 0) return;
  if (results() == 1) outs[1] = nullptr;
  check_data(x, outs, context);
  const bool overlaps = std::ranges::any_of(outs, [&](const std::byte* out) {
    return out != nullptr && (may_overlap(x, x_footprint_, out, out_footprint_) ||
                              (selection_ && selection_->may_overlap(out, out_footprint_)));
  });
  if (overlaps) return run_by_detour(bytes_of(x), outs, context);
  // A refusal must leave `out` as it was. What is too large to hold back is rehearsed.
  if (on_cpu_ && on_cpu_->reducer().may_refuse) {
    const bool is_small = slices_.outputs * 8 <= tuning::kMostPartialBytes;
    if (is_small && context.scratch.empty()) return run_by_detour(bytes_of(x), outs, context);
    run_directly(bytes_of(x), {}, context);
  }
  run_directly(bytes_of(x), outs, context);
}

void PreparedReduction::run_by_detour(const std::byte* x, cpu::Results outs,
                                      const Context& context) const {
  PreparedReduction aside = *this;
  const Detour detour(aside.slices_.kept, ends_.to, results(), context);
  aside.slices_.kept_origin.to = 0;
  aside.plan(context);
  aside.run_directly(x, {detour.data(0), results() == 2 ? detour.data(1) : nullptr},
                     detour.context());
  for (int i = 0; i < results(); ++i) detour.deliver(i, outs[i] + slices_.kept_origin.to);
}

void PreparedReduction::run_directly(const std::byte* x, cpu::Results outs,
                                     const Context& context) const {
  if (!on_cpu_) return on_gpu_->run(x, outs, context);
  if (!on_cpu_->run(x, outs, context)) refuse_void_slice(operation_);
}

size_t PreparedReduction::scratch_bytes() const {
  if (on_gpu_) return on_gpu_->scratch_bytes();
  return on_cpu_ ? cpu::Scratch::with_padding(on_cpu_->scratch_bytes()) : 0;
}

std::string PreparedReduction::describe() const {
  if (on_gpu_) return text(operation_, ": ", on_gpu_->describe());
  return text(operation_, ": ", on_cpu_ ? on_cpu_->describe() : "no outputs");
}

}  // namespace axfold
