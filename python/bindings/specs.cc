#include "specs.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "api/checks.h"
#include "api/selection.h"
#include "call.h"
#include "numpy_arrays.h"

namespace axfold::python {
namespace {

struct ResultSpec {
  nb::any dtype;
  // For each axis of a result, the axis of `x` whose extent it has, or none if that is 1.
  std::vector<std::optional<int>> source_axes = {};
  std::vector<int> reduced_axes = {};
  std::vector<int64_t> leading = {};  // the extents of new axes, which come before those
  int results = 1;
  bool is_flat = false;          // the result has one axis, as long as all of `x`
  bool needs_selection = false;  // see Recipe
};

// For a result with the shape of `x`.
ResultSpec spec_like_x(const TypedCall& call, DType result, AxisSet along) {
  ResultSpec spec{as_any(result_numpy_dtype(result, call.model, call.bfloat16_model))};
  for (int i = 0; i < call.x.rank(); ++i) {
    spec.source_axes.emplace_back(i);
    if (along[i]) spec.reduced_axes.push_back(i);
  }
  return spec;
}

ResultSpec reduced_spec(const TypedCall& call, DType result, AxisSet reduced, bool keepdims) {
  ResultSpec spec = spec_like_x(call, result, reduced);
  for (const int axis : spec.reduced_axes) spec.source_axes[axis].reset();
  if (!keepdims) std::erase(spec.source_axes, std::nullopt);
  return spec;
}

// The arrays are NumPy's, and only their shapes and dtypes are read. Top-k and groups have the
// shape of `x` here, and top-k the dtype of its values.
ResultSpec result_spec(std::string_view name, nb::handle x, const Keywords& options,
                       const Keywords& arrays) {
  const Call given(name, x, options, arrays);
  if (name == kTranspose) {
    const TransposeCall call(numpy_arrays(), given);
    nb::object dtype = x.attr("dtype");
    if (!given.dtype.is_none()) {
      const TypedCall typed(numpy_arrays(), given);
      dtype = result_numpy_dtype(typed.dtype.value_or(typed.x.dtype), x, typed.bfloat16_model);
    }
    return {as_any(std::move(dtype)), {call.permutation.begin(), call.permutation.end()}};
  }
  if (is_scan(name)) {
    const ScanCall call(numpy_arrays(), given);
    const std::optional<int> axis = call.spec.axis;
    ResultSpec spec = spec_like_x(call, call.spec.result, axis ? AxisSet().set(*axis) : ~AxisSet());
    spec.is_flat = !axis;
    return spec;
  }
  if (is_softmax(name)) {
    const SoftmaxCall call(numpy_arrays(), given);
    return spec_like_x(call, call.spec.result, call.spec.reduced);
  }
  if (name == kEqualizationScale) {
    const EqualizationCall call(numpy_arrays(), given);
    return {as_any(result_numpy_dtype(call.result, {}, {})), {call.x.rank() - 1}};
  }
  if (name == kTopk) {
    const TopkCall call(numpy_arrays(), given);
    return spec_like_x(call, call.x.dtype, AxisSet().set(call.axis));
  }
  if (const QuantileForm* form = find_quantile_form(name)) {
    const QuantileCall call(numpy_arrays(), given, *form);
    check_q(*form, call.q);
    check_quantile_dtype(call.arguments, call.reduced, call.result);
    ResultSpec spec = reduced_spec(call, call.result, call.reduced, call.keepdims);
    spec.leading.assign(call.q.shape.begin(), call.q.shape.end());
    return spec;
  }
  if (given.is_grouped()) {
    const FoldCall call(numpy_arrays(), given);
    const Reduction reduction = reduction_named(name);
    const GroupedSpec grouped = grouped_spec(
        grouped_arguments(numpy_arrays(), given, reduction, call.x), call.options, call.unwrapped);
    ResultSpec spec = spec_like_x(call, grouped.result, AxisSet().set(grouped.shape.axis));
    spec.needs_selection =
        recipe_for(reduction, call.x.dtype, 1, call.options, call.unwrapped).needs_selection;
    return spec;
  }
  const ReductionCall call(numpy_arrays(), given);
  ResultSpec spec = reduced_spec(call, call.spec.recipe.result, call.spec.reduced, call.keepdims);
  spec.needs_selection = call.spec.recipe.needs_selection;
  spec.results = row_of(call.reduction).results();
  return spec;
}

std::vector<std::string_view> parts_of(const Row& row) {
  if (!row.parts) return {row.name};
  return {name_of((*row.parts)[0]), name_of((*row.parts)[1])};
}

void bind_rows(nb::module_& module) {
  nb::class_<Row>(module, "Row")
      .def_ro("name", &Row::name)
      .def_prop_ro("parts", parts_of, "The reduction that gives each result.")
      .def_ro("takes_dtype", &Row::takes_dtype)
      .def_ro("takes_initial", &Row::takes_initial)
      .def_ro("takes_exact", &Row::takes_exact)
      .def_prop_ro("takes_weights", [](const Row& row) { return !row.weighting.reducer.empty(); })
      .def_prop_ro("takes_correction",
                   [](const Row& row) { return row.typing == Typing::kVariance; })
      .def_prop_ro("takes_times", [](const Row& row) { return !row.of_times.empty(); })
      .def_prop_ro("skips_nan", [](const Row& row) { return row.without_nan.has_value(); })
      .def_prop_ro("counts", [](const Row& row) { return row.typing == Typing::kCount; })
      .def_prop_ro("gives_index", [](const Row& row) { return row.typing == Typing::kIndex; })
      .def("refuse_empty_selection", refuse_empty_selection)
      .def("refuse_void_slice", [](const Row& row) { refuse_void_slice(row.name); })
      .def_prop_ro("has_gradient", [](const Row& row) { return !row.gradient.derivative.empty(); })
      .def_prop_ro("gradient_reads_x", [](const Row& row) { return row.gradient.reads_x; })
      .def_prop_ro("gradient_reads_y", [](const Row& row) { return row.gradient.reads_y; });
  module.def("rows", [] { return std::vector(all_rows().begin(), all_rows().end()); });
}

}  // namespace

void bind_specs(nb::module_& module) {
  bind_rows(module);
  nb::class_<ResultSpec>(module, "ResultSpec")
      .def_ro("dtype", &ResultSpec::dtype)
      .def_ro("source_axes", &ResultSpec::source_axes)
      .def_ro("reduced_axes", &ResultSpec::reduced_axes)
      .def_ro("leading", &ResultSpec::leading)
      .def_ro("results", &ResultSpec::results)
      .def_ro("is_flat", &ResultSpec::is_flat)
      .def_ro("needs_selection", &ResultSpec::needs_selection);
  module.def("result_spec", result_spec);
}

}  // namespace axfold::python
