#include "functions.h"

#include <nanobind/stl/string_view.h>

#include "api/checks.h"
#include "api/copy.h"
#include "axfold/axfold.h"
#include "call.h"
#include "from_python.h"
#include "gpu_arrays.h"
#include "numpy_arrays.h"
#include "tensor/layout.h"

namespace axfold::python {
namespace {

nb::object run_reduction(Arrays& arrays, const Call& given) {
  const ReductionCall call(arrays, given);
  const Dims shape = shape_after(call.x.shape, call.spec.reduced, call.keepdims);
  const int64_t elements = std::max(element_count(call.x.shape), element_count(shape));
  const auto view_of = [&](nb::handle result) {
    return arrays.output({given.name, "out"}, result);
  };
  const auto reduce_into = [&](const auto& outs) {
    compute(arrays, elements, [&](const Context& context) {
      reduce(call.reduction, call.x, call.axes, outs, call.options, call.context(context));
    });
  };
  if (!given.out.is_none()) {
    const View out = view_of(given.out);
    check_shape(given.name, "out", out.shape, shape);
    reduce_into(out);
    return nb::borrow(given.out);
  }

  // As NumPy's, a result lies in memory in the input's order.
  const Dims order = shape_after(call.x.byte_strides, call.spec.reduced, call.keepdims);
  nb::object first = call.new_result(arrays, shape, order);
  if (row_of(call.reduction).results() == 1) {
    reduce_into(view_of(first));
    return arrays.reduced(std::move(first));
  }
  nb::object second = call.new_result(arrays, shape, order);
  reduce_into(std::pair{view_of(first), view_of(second)});
  return nb::make_tuple(arrays.reduced(std::move(first)), arrays.reduced(std::move(second)));
}

nb::object run_backward(Arrays& arrays, const Call& call) {
  const auto name = from_python<std::string_view>(call.reduction);
  const Reduction reduction = reduction_named(name);
  const ConstView x = arrays.input({name, "x"}, call.x);
  const Axes axes = axes_from(name, call.axis, x);
  const ConstView y = arrays.input({name, "y"}, call.y);
  const ConstView dy = arrays.input({name, "dy"}, call.dy);
  const BackwardOptions options{.correction = correction_from(name, call.correction)};
  nb::object result = call.out.is_none()
                          ? arrays.empty(x.dtype, x.shape, x.byte_strides, call.x, {})
                          : nb::borrow(call.out);
  const View dx = arrays.output({name, "out"}, result);
  compute(arrays, element_count(x.shape), [&](const Context& context) {
    reduce_backward(reduction, x, axes, y, dy, dx, options, context);
  });
  return result;
}

nb::object run_transpose(Arrays& arrays, const Call& given) {
  const TransposeCall call(arrays, given);
  const ConstView x = call.x.view;
  nb::object result =
      given.out.is_none()
          ? arrays.empty_records(transposed_shape(x.shape, call.permutation), given.x)
          : nb::borrow(given.out);
  const Records out = arrays.output_records({given.name, "out"}, result, given.x);
  compute(arrays, element_count(x.shape), [&](const Context& context) {
    (given.out.is_none() ? transpose_into_new : transpose_records)(x, call.permutation, out.view,
                                                                   call.x.bytes, context);
  });
  return result;
}

nb::object run_equalization(Arrays& arrays, const Call& given) {
  const EqualizationCall call(arrays, given);
  int64_t elements = element_count(call.x.shape);
  for (const ConstView& w : call.weights) elements = std::max(elements, element_count(w.shape));
  nb::object result = arrays.empty(call.result, {call.x.shape.back()}, {}, {}, {});
  const View out = arrays.output({given.name, "out"}, result);
  compute(arrays, elements, [&](const Context& context) {
    equalization_scale(call.x, call.weights, out, call.alpha, context);
  });
  return result;
}

nb::object run(Arrays& arrays, const Call& call) {
  if (call.name == kTranspose) return run_transpose(arrays, call);
  if (call.name == kEqualizationScale) return run_equalization(arrays, call);
  if (call.name == kReduceBackward) return run_backward(arrays, call);
  return run_reduction(arrays, call);
}

}  // namespace

void bind_functions(nb::module_& module) {
  module.def(
      "run",
      [](std::string_view name, nb::handle x, const Keywords& options, const Keywords& arrays) {
        return as_any(run(numpy_arrays(), {name, x, options, arrays}));
      },
      nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
  // run() for a call with no other options, which is spared its dicts.
  module.def(
      "run_plain",
      [](std::string_view name, nb::handle x, nb::handle axis, nb::handle out) {
        return as_any(run(numpy_arrays(), {name, x, axis, out, Call::Plain()}));
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none());
  nb::module_ cuda = module.def_submodule("cuda");
  bind_gpu_arrays(cuda).def("run", [](GpuArrays& self, std::string_view name, nb::handle x,
                                      const Keywords& options, const Keywords& arrays) {
    return as_any(run(self, {name, x, options, arrays}));
  });
}

}  // namespace axfold::python
