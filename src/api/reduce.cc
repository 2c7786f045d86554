#include "axfold/reduce.h"

#include "api/checks.h"
#include "api/exact_sum.h"
#include "api/prepared_reduction.h"
#include "api/result_spec.h"
#include "api/unwrapped.h"
#include "reducers/table.h"
#include "tensor/text.h"

namespace axfold {
namespace {

void check_output_count(std::string_view operation, int given, int results) {
  if (given != results) {
    fail(operation, ": the number of outputs is ", given, "; expected ", results);
  }
}

void check_laid_out_alike(std::string_view operation, const View& first, const View& second) {
  check_layout(operation, "the second output", second);
  check_dtype(operation, "the second output", second.dtype, first.dtype);
  check_shape(operation, "the second output", second.shape, first.shape);
  if (first.byte_strides != second.byte_strides || first.byte_swapped != second.byte_swapped) {
    fail(operation, ": the outputs have strides ", first.byte_strides, " and ", second.byte_strides,
         "; expected two separate arrays with the same strides and byte order");
  }
}

// A call of the public API, checked and planned.
class Call {
 public:
  Call(Reduction reduction, const ConstView& x, const Axes& axes, const View& out,
       const View* second_out, const ReduceOptions& options, const Unwrapped& unwrapped,
       const Context& context)
      : row_(row_of(reduction)) {
    const auto [reduced, recipe] = reduction_spec(reduction, x, axes, options, unwrapped);
    check_output_count(row_.name, second_out == nullptr ? 1 : 2, row_.results());
    check_writable(row_.name, "out", out);
    check_dtype(row_.name, "out", out.dtype, recipe.result);
    if (second_out != nullptr) check_laid_out_alike(row_.name, out, *second_out);
    const std::unique_ptr<const Selection> selection =
        selection_for(x.shape, recipe.result, options, unwrapped);
    if (recipe.is_exact) {
      exact_ =
          std::make_unique<ExactSum>(row_.name, recipe, x, reduced, out, selection.get(), context);
      return;
    }
    fold_.emplace(row_.name, recipe, x, reduced, out, options.correction, context, selection.get());
    if (recipe.needs_selection && selection && selection->where && !unwrapped.allows_void) {
      searched_mask_ = std::make_unique<ConstView>(*selection->where);
      reduced_ = reduced;
    }
  }

  void run(const void* x, cpu::Results outs, int given, const Context& context) const {
    check_output_count(row_.name, given, row_.results());
    if (!fold_) return exact_->run(x, outs[0], context);
    if (searched_mask_ && !each_slice_selects(row_.name, *searched_mask_, reduced_, context)) {
      refuse_empty_selection(row_);
    }
    fold_->run(x, outs, context);
  }

  size_t scratch_bytes() const { return fold_ ? fold_->scratch_bytes() : 0; }
  std::string describe() const {
    return fold_ ? fold_->describe()
                 : text(row_.name, ": an exact total, a slab of slices at a time");
  }

 private:
  const Row& row_;
  std::optional<PreparedReduction> fold_;  // one of these two
  std::unique_ptr<const ExactSum> exact_;
  std::unique_ptr<const ConstView> searched_mask_;  // if a slice must not be left empty
  AxisSet reduced_;
};

}  // namespace

DType result_dtype(Reduction reduction, DType input, const ReduceOptions& options) {
  return recipe_for(reduction, input, 1, options).result;
}

Dims reduced_shape(const Dims& shape, const Axes& axes, bool keepdims) {
  return shape_after(shape, resolve_axes("reduced_shape", axes, shape), keepdims);
}

void reduce_unwrapped(Reduction reduction, const ConstView& x, const Axes& axes, const View& out,
                      const View* second_out, const ReduceOptions& options,
                      const Unwrapped& unwrapped, const Context& context) {
  const bool has_two = second_out != nullptr;
  Call(reduction, x, axes, out, second_out, options, unwrapped, context)
      .run(x.data, {bytes_of(out.data), has_two ? bytes_of(second_out->data) : nullptr},
           has_two ? 2 : 1, context);
}

void reduce(Reduction reduction, const ConstView& x, const Axes& axes, const View& out,
            const ReduceOptions& options, const Context& context) {
  reduce_unwrapped(reduction, x, axes, out, nullptr, options, {}, context);
}

void reduce(Reduction reduction, const ConstView& x, const Axes& axes,
            const std::pair<View, View>& outs, const ReduceOptions& options,
            const Context& context) {
  reduce_unwrapped(reduction, x, axes, outs.first, &outs.second, options, {}, context);
}

struct ReducePlan::Impl : Call {
  using Call::Call;
};

ReducePlan::ReducePlan(Reduction reduction, const ConstView& x, const Axes& axes, const View& out,
                       const ReduceOptions& options, const Context& context)
    : impl_(new Impl(reduction, x, axes, out, nullptr, options, {}, context)) {}

ReducePlan::ReducePlan(Reduction reduction, const ConstView& x, const Axes& axes,
                       const std::pair<View, View>& outs, const ReduceOptions& options,
                       const Context& context)
    : impl_(new Impl(reduction, x, axes, outs.first, &outs.second, options, {}, context)) {}

void ReducePlan::run(const void* x, void* out, const Context& context) const {
  impl_->run(x, {bytes_of(out)}, 1, context);
}

void ReducePlan::run(const void* x, std::pair<void*, void*> outs, const Context& context) const {
  impl_->run(x, {bytes_of(outs.first), bytes_of(outs.second)}, 2, context);
}

size_t ReducePlan::scratch_bytes() const { return impl_->scratch_bytes(); }

std::string ReducePlan::describe() const { return impl_->describe(); }

}  // namespace axfold
