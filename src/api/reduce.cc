#include "axfold/reduce.h"

#include "api/checks.h"
#include "api/prepared_reduction.h"
#include "tensor/text.h"

namespace axfold {
namespace {

struct CheckedInput {
  AxisSet reduced;
  int64_t count;
};

CheckedInput check_input(std::string_view operation, Formula formula, const ConstView& x,
                         const Axes& axes) {
  check_layout(operation, "x", x);
  const AxisSet reduced = resolve_axes(operation, axes, x.shape);
  const int64_t count = slice_length(x.shape, reduced);
  if (count == 0 && needs_elements(formula)) {
    fail(operation, ": x has shape ", x.shape,
         ", and a reduced axis is empty; expected at least one element to choose from");
  }
  return {reduced, count};
}

PreparedReduction prepare(Reduction reduction, const ConstView& x, const Axes& axes,
                          const View& out, const ReduceOptions& options, const Context& context) {
  const std::string_view operation = name_of(reduction);
  const auto [reduced, count] = check_input(operation, reduction, x, axes);
  if (!__builtin_isfinite(options.correction)) {
    fail(operation, ": correction is ", options.correction, "; expected a finite number");
  }
  const Recipe recipe = recipe_for(reduction, x.dtype, count, options);
  check_writable(operation, "out", out);
  check_dtype(operation, "out", out.dtype, recipe.result);
  return {operation, recipe, x, reduced, out, options.correction, context};
}

// `like` is the reduction that reads and gives the same dtypes.
void reduce_twice(std::string_view operation, Helper helper, Reduction like, const ConstView& x,
                  const Axes& axes, const View& first, const View& second, const Context& context) {
  const auto [reduced, count] = check_input(operation, helper, x, axes);
  Recipe recipe = recipe_for(like, x.dtype, count, {});
  recipe.formula = helper;
  for (const View* const out : {&first, &second}) {
    check_writable(operation, "an output", *out);
    check_dtype(operation, "an output", out->dtype, recipe.result);
    check_data(operation, "an output", out->data, out->shape);
  }
  check_shape(operation, "the second output", second.shape, first.shape);
  if (first.byte_strides != second.byte_strides || first.byte_swapped != second.byte_swapped ||
      (first.data == second.data && element_count(first.shape) > 0)) {
    fail(operation, ": the outputs have strides ", first.byte_strides, " and ", second.byte_strides,
         "; expected two separate arrays with the same strides and byte order");
  }
  PreparedReduction(operation, recipe, x, reduced, first, 0, context)
      .run(x.data, first.data, second.data, context);
}

}  // namespace

DType result_dtype(Reduction reduction, DType input, const ReduceOptions& options) {
  return recipe_for(reduction, input, 1, options).result;
}

Dims reduced_shape(const Dims& shape, const Axes& axes, bool keepdims) {
  return shape_after(shape, resolve_axes("reduced_shape", axes, shape), keepdims);
}

void reduce(Reduction reduction, const ConstView& x, const Axes& axes, const View& out,
            const ReduceOptions& options, const Context& context) {
  prepare(reduction, x, axes, out, options, context).run(x.data, out.data, nullptr, context);
}

void minmax(const ConstView& x, const Axes& axes, const View& min, const View& max,
            const Context& context) {
  reduce_twice("minmax", Helper::kMinMax, Reduction::kMin, x, axes, min, max, context);
}

void moments(const ConstView& x, const Axes& axes, const View& mean, const View& variance,
             const Context& context) {
  reduce_twice("moments", Helper::kMoments, Reduction::kVar, x, axes, mean, variance, context);
}

struct ReducePlan::Impl {
  PreparedReduction prepared;
};

ReducePlan::ReducePlan(Reduction reduction, const ConstView& x, const Axes& axes, const View& out,
                       const ReduceOptions& options, const Context& context)
    : impl_(new Impl{prepare(reduction, x, axes, out, options, context)}) {}

void ReducePlan::run(const void* x, void* out, const Context& context) const {
  impl_->prepared.run(x, out, nullptr, context);
}

size_t ReducePlan::scratch_bytes() const { return impl_->prepared.scratch_bytes(); }

std::string ReducePlan::describe() const { return impl_->prepared.describe(); }

}  // namespace axfold
