#include "axfold/reduce.h"

#include "api/checks.h"
#include "api/prepared_reduction.h"
#include "api/result_spec.h"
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

PreparedReduction prepare(Reduction reduction, const ConstView& x, const Axes& axes,
                          const View& out, const View* second_out, const ReduceOptions& options,
                          const Context& context) {
  const Row& row = row_of(reduction);
  const auto [reduced, recipe] = reduction_spec(reduction, x, axes, options);
  check_output_count(row.name, second_out == nullptr ? 1 : 2, row.results());
  check_writable(row.name, "out", out);
  check_dtype(row.name, "out", out.dtype, recipe.result);
  if (second_out != nullptr) check_laid_out_alike(row.name, out, *second_out);
  return {row.name, recipe, x, reduced, out, options.correction, context};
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
  prepare(reduction, x, axes, out, nullptr, options, context)
      .run(x.data, {bytes_of(out.data)}, context);
}

void reduce(Reduction reduction, const ConstView& x, const Axes& axes,
            const std::pair<View, View>& outs, const ReduceOptions& options,
            const Context& context) {
  prepare(reduction, x, axes, outs.first, &outs.second, options, context)
      .run(x.data, {bytes_of(outs.first.data), bytes_of(outs.second.data)}, context);
}

struct ReducePlan::Impl {
  const Row& row;
  PreparedReduction prepared;
};

ReducePlan::ReducePlan(Reduction reduction, const ConstView& x, const Axes& axes, const View& out,
                       const ReduceOptions& options, const Context& context)
    : impl_(new Impl{row_of(reduction),
                     prepare(reduction, x, axes, out, nullptr, options, context)}) {}

ReducePlan::ReducePlan(Reduction reduction, const ConstView& x, const Axes& axes,
                       const std::pair<View, View>& outs, const ReduceOptions& options,
                       const Context& context)
    : impl_(new Impl{row_of(reduction),
                     prepare(reduction, x, axes, outs.first, &outs.second, options, context)}) {}

void ReducePlan::run(const void* x, void* out, const Context& context) const {
  check_output_count(impl_->row.name, 1, impl_->row.results());
  impl_->prepared.run(x, {bytes_of(out)}, context);
}

void ReducePlan::run(const void* x, std::pair<void*, void*> outs, const Context& context) const {
  check_output_count(impl_->row.name, 2, impl_->row.results());
  impl_->prepared.run(x, {bytes_of(outs.first), bytes_of(outs.second)}, context);
}

size_t ReducePlan::scratch_bytes() const { return impl_->prepared.scratch_bytes(); }

std::string ReducePlan::describe() const { return impl_->prepared.describe(); }

}  // namespace axfold
