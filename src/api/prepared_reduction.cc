#include "api/prepared_reduction.h"

#include <algorithm>
#include <utility>

#include "api/checks.h"
#include "api/devices.h"
#include "cpu/copy.h"
#include "cpu/dispatch.h"
#include "cpu/tasks.h"
#include "plan/tuning.h"
#include "tensor/text.h"

namespace axfold {
namespace {

// Integers of one width differ only in name. A bool is 0 or 1 unless its slice was empty.
DType as_written(DType computed, DType wanted, int64_t count) {
  const bool same_bits =
      !is_float(computed) && !is_float(wanted) && size_of(computed) == size_of(wanted) && count > 0;
  if (same_bits) return wanted;
  return computed == DType::kUint64 && !is_float(wanted) ? DType::kInt64 : computed;
}

DType as_read(DType stored, DType wanted) {
  return stored == DType::kUint64 && wanted == DType::kInt64 ? wanted : stored;
}

}  // namespace

int64_t slice_length(const Dims& shape, AxisSet reduced) {
  return element_count(shape_after(shape, ~reduced, false));
}

PreparedReduction::PreparedReduction(std::string_view operation, const Recipe& recipe,
                                     const ConstView& x, AxisSet reduced, const View& out,
                                     double correction, const Context& context)
    : operation_(operation),
      x_footprint_(footprint_of(x)),
      out_footprint_(footprint_of(out)),
      may_refuse_(recipe.formula == Reduction::kNanArgMin ||
                  recipe.formula == Reduction::kNanArgMax) {
  const Slices slices = find_slices(x.shape, x.byte_strides, reduced,
                                    kept_strides(operation, "out", out, x.shape, reduced),
                                    gives_index(recipe.formula));
  if (slices.outputs == 0) return;
  if (is_gpu(context)) {
    on_gpu_ = cuda::plan_fold(recipe.formula, recipe.reads, slices,
                              {cpu::encoding_of(x), cpu::encoding_of(out)}, correction);
    return;
  }
  const cpu::ReducerKernels& reducer = *cpu::kernels().reducer(recipe.formula, recipe.reads);
  cpu::Conversion in{cpu::encoding_of(x), {recipe.reads}};
  in.from.dtype = as_read(x.dtype, recipe.reads);
  const cpu::Conversion written{{as_written(reducer.result_dtype, out.dtype, slices.count)},
                                cpu::encoding_of(out)};
  fold_.emplace(reducer, slices, in, written, correction, cpu::threads_of(context));
}

void PreparedReduction::run(const void* x, void* out, void* second_out,
                            const Context& context) const {
  if (!fold_ && !on_gpu_) return;
  check_planned_device(operation_, !fold_, context);
  if ((x == nullptr && x_footprint_.end > 0) || out == nullptr) {
    fail(operation_, ": the data of ", out == nullptr ? "out" : "x",
         " is null; expected its elements");
  }
  const cpu::Results results{bytes_of(out), bytes_of(second_out)};
  const bool overlaps = std::ranges::any_of(results, [&](const std::byte* result) {
    return result != nullptr && may_overlap(x, x_footprint_, result, out_footprint_);
  });
  if (on_gpu_) return run_on_gpu(bytes_of(x), results, overlaps, context);
  if (overlaps) return run_aside(bytes_of(x), results, context);
  // A refusal must leave `out` as it was. What is too large to hold back is rehearsed.
  if (may_refuse_) {
    const bool is_small = fold_->plan.slices.outputs * 8 <= tuning::kMostPartialBytes;
    if (is_small && context.scratch.empty()) return run_aside(bytes_of(x), results, context);
    fold_into(*fold_, bytes_of(x), {}, context);
  }
  fold_into(*fold_, bytes_of(x), results, context);
}

void PreparedReduction::run_on_gpu(const std::byte* x, cpu::Results results, bool overlaps,
                                   const Context& context) const {
  if (x_footprint_.end > 0) cuda::check_reachable(operation_, "x", x, context.stream);
  for (const std::byte* const result : results) {
    if (result != nullptr) cuda::check_reachable(operation_, "out", result, context.stream);
  }
  overlaps ? on_gpu_->run_aside(x, results, context) : on_gpu_->run(x, results, context);
}

// Reduces into a temporary, and copies from there.
void PreparedReduction::run_aside(const std::byte* x, cpu::Results results,
                                  const Context& context) const {
  cpu::Fold fold = *fold_;
  Slices& slices = fold.plan.slices;
  AxisList back = slices.kept;
  const int64_t bytes = size_of(fold.out.to.dtype);
  make_dense(back, &Axis::from, bytes);
  const int64_t size = make_dense(slices.kept, &Axis::to, bytes);
  const int64_t origin = std::exchange(slices.kept_origin.to, 0);

  const Buffer aside(size * fold.reducer.results);
  const cpu::Results held{aside.data(), aside.data() + size};
  fold_into(fold, x, held, context);
  const cpu::Copy copy(back, {fold.out.to, fold.out.to}, cpu::threads_of(context));
  for (int i = 0; i < fold.reducer.results; ++i) {
    copy.run(held[i], results[i] + origin, {.executor = context.executor});
  }
}

void PreparedReduction::fold_into(const cpu::Fold& fold, const std::byte* x, cpu::Results results,
                                  const Context& context) const {
  if (!fold.run(x, results, context)) {
    fail(operation_, ": a slice holds only NaN; expected at least one number in each");
  }
}

size_t PreparedReduction::scratch_bytes() const {
  if (on_gpu_) return on_gpu_->scratch_bytes();
  return fold_ ? cpu::Scratch::with_padding(fold_->scratch_bytes()) : 0;
}

std::string PreparedReduction::describe() const {
  if (on_gpu_) return text(operation_, ": ", on_gpu_->describe());
  return text(operation_, ": ", fold_ ? axfold::describe(fold_->plan) : "no outputs");
}

}  // namespace axfold
