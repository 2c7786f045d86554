#include "functions.h"

#include <nanobind/stl/string_view.h>

#include <optional>
#include <vector>

#include "api/checks.h"
#include "api/copy.h"
#include "axfold/axfold.h"
#include "cuda/device.h"
#include "gpu_arrays.h"
#include "numpy_arrays.h"
#include "reducers/table.h"
#include "stack.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold::python {
namespace {

// Below this many elements a call is over in microseconds, and handing the GIL on would cost more.
constexpr int64_t kElementsWorthReleasing = 4096;

void run(const Arrays& arrays, int64_t elements, const auto& work) {
  const graph::Placement placement = arrays.placement();
  std::optional<ReleasedGil> released;
  if (elements >= kElementsWorthReleasing) released.emplace();
  with_enough_stack([&] {
    std::optional<cuda::DeviceScope> scope;
    if (placement.is_gpu()) scope.emplace(placement.gpu);
    work(placement.context());
  });
}

bool is_list_like(nb::handle given) {
  PyObject* const object = given.ptr();
  if (!PySequence_Check(object) || PyUnicode_Check(object) || PyBytes_Check(object)) return false;
  if (enter_python(PySequence_Size, object) >= 0) return true;
  PyErr_Clear();  // a 0-d array claims to be a sequence, but has no size
  return false;
}

Dims integers_from(std::string_view operation, nb::handle given) {
  Dims integers;
  const auto append = [&](nb::handle item) {
    const Py_ssize_t integer = enter_python(PyNumber_AsSsize_t, item.ptr(), nullptr);
    if ((integer == -1 && PyErr_Occurred() != nullptr) || PyBool_Check(item.ptr())) {
      PyErr_Clear();
      fail<DTypeError>(operation, ": the axes are ", repr_of(given),
                       "; expected None, an integer or a tuple of integers");
    }
    integers.push_back(integer);
  };
  if (PyTuple_Check(given.ptr())) {
    for (const nb::handle item : nb::borrow<nb::tuple>(given)) append(item);
  } else if (is_list_like(given)) {
    for_each_item(given, append);
  } else {
    append(given);
  }
  return integers;
}

Axes axes_from(std::string_view operation, nb::handle axis, const ConstView& x) {
  if (axis.is_none()) return Axes::all();
  const Dims axes = integers_from(operation, axis);
  const bool names_scalar = x.rank() == 0 && !is_list_like(axis) && (axes[0] == 0 || axes[0] == -1);
  return names_scalar ? Axes::all() : Axes(axes);
}

double number_from(Argument argument, nb::handle given) {
  const double number = enter_python(PyFloat_AsDouble, given.ptr());
  if (number == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    fail<DTypeError>(argument.operation, ": ", argument.name, " is ", repr_of(given),
                     "; expected a number");
  }
  return number;
}

// What every reduction's call has in common.
struct Call {
  Arrays& arrays;
  nb::handle array;
  ConstView x;
  Axes axes;
  AxisSet reduced;
  bool keepdims;
  Dims shape;

  Call(Arrays& arrays, std::string_view operation, nb::handle array, nb::handle axis,
       nb::handle keep)
      : arrays(arrays),
        array(array),
        x(arrays.input({operation, "x"}, array)),
        axes(axes_from(operation, axis, x)),
        reduced(resolve_axes(operation, axes, x.shape)),
        keepdims(truth(enter_python(PyObject_IsTrue, keep.ptr()))),
        shape(shape_after(x.shape, reduced, keepdims)) {}

  // As NumPy's, the result lies in memory in the input's order.
  nb::object new_result(DType dtype, nb::handle requested = {}) const {
    return arrays.empty(dtype, shape, shape_after(x.byte_strides, reduced, keepdims), array,
                        requested);
  }

  int64_t elements() const { return std::max(element_count(x.shape), element_count(shape)); }
};

nb::object reduce_array(Arrays& arrays, std::string_view name, nb::handle x, nb::handle axis,
                        nb::handle keepdims, nb::handle out, nb::handle dtype,
                        nb::handle correction) {
  const Reduction reduction = reduction_named(name);
  const Call call(arrays, name, x, axis, keepdims);
  ReduceOptions options;
  if (!correction.is_none()) options.correction = number_from({name, "correction"}, correction);
  const nb::object requested = dtype.is_none() ? nb::object() : numpy_dtype(name, dtype);
  if (!dtype.is_none()) options.dtype = dtype_from({name, "the requested result"}, requested);

  nb::object result =
      out.is_none() ? call.new_result(result_dtype(reduction, call.x.dtype, options), requested)
                    : nb::borrow(out);
  const View view = arrays.output({name, "out"}, result);
  check_shape(name, "out", view.shape, call.shape);
  run(arrays, call.elements(), [&](const Context& context) {
    reduce(reduction, call.x, call.axes, view, options, context);
  });
  return out.is_none() ? arrays.reduced(std::move(result)) : result;
}

nb::tuple reduce_twice(Arrays& arrays, std::string_view name, nb::handle x, nb::handle axis,
                       nb::handle keepdims) {
  const bool is_minmax = name == "minmax";
  const Call call(arrays, name, x, axis, keepdims);
  const DType dtype = result_dtype(is_minmax ? Reduction::kMin : Reduction::kVar, call.x.dtype);
  nb::object first = call.new_result(dtype);
  nb::object second = call.new_result(dtype);
  const View first_view = arrays.output({name, "out"}, first);
  const View second_view = arrays.output({name, "out"}, second);
  run(arrays, call.elements(), [&](const Context& context) {
    (is_minmax ? minmax : moments)(call.x, call.axes, first_view, second_view, context);
  });
  return nb::make_tuple(arrays.reduced(std::move(first)), arrays.reduced(std::move(second)));
}

nb::object differentiate(Arrays& arrays, std::string_view name, nb::handle x, nb::handle axis,
                         nb::handle y, nb::handle dy, nb::handle correction, nb::handle out) {
  const ConstView input = arrays.input({name, "x"}, x);
  const Axes axes = axes_from(name, axis, input);
  const ConstView result = arrays.input({name, "y"}, y);
  const ConstView gradient = arrays.input({name, "dy"}, dy);
  BackwardOptions options;
  if (!correction.is_none()) options.correction = number_from({name, "correction"}, correction);
  nb::object dx = out.is_none() ? arrays.empty(input.dtype, input.shape, input.byte_strides, x, {})
                                : nb::borrow(out);
  const View view = arrays.output({name, "out"}, dx);
  const Reduction reduction = reduction_named(name);
  run(arrays, element_count(input.shape), [&](const Context& context) {
    reduce_backward(reduction, input, axes, result, gradient, view, options, context);
  });
  return dx;
}

nb::object transpose_array(Arrays& arrays, nb::handle x, nb::handle axes, nb::handle out) {
  const Records input = arrays.input_records({"transpose", "x"}, x);
  Dims permutation;
  if (axes.is_none()) {
    for (int i = input.view.rank() - 1; i >= 0; --i) permutation.push_back(i);
  } else {
    permutation = integers_from("transpose", axes);
  }
  nb::object result = out.is_none()
                          ? arrays.empty_records(transposed_shape(input.view.shape, permutation), x)
                          : nb::borrow(out);
  const Records output = arrays.output_records({"transpose", "out"}, result, x);
  run(arrays, element_count(input.view.shape), [&](const Context& context) {
    transpose_records(input.view, permutation, output.view, input.bytes, context);
  });
  return result;
}

nb::object scale_arrays(Arrays& arrays, nb::handle x, const nb::tuple& weights,
                        nb::handle given_alpha) {
  constexpr std::string_view kOperation = "equalization_scale";
  const ConstView activations = arrays.input({kOperation, "x"}, x);
  const double alpha = number_from({kOperation, "alpha"}, given_alpha);
  bool is_wide = activations.dtype == DType::kFloat64;
  int64_t elements = element_count(activations.shape);
  std::vector<ConstView> views;
  for (const nb::handle w : weights) {
    views.push_back(arrays.input({kOperation, "w"}, w));
    is_wide |= views.back().dtype == DType::kFloat64;
    elements = std::max(elements, element_count(views.back().shape));
  }
  const int64_t channels = activations.rank() > 0 ? activations.shape.back() : 0;
  nb::object result =
      arrays.empty(is_wide ? DType::kFloat64 : DType::kFloat32, {channels}, {}, {}, {});
  const View view = arrays.output({kOperation, "out"}, result);
  run(arrays, elements, [&](const Context& context) {
    equalization_scale(activations, views, view, alpha, context);
  });
  return result;
}

// `adapt` fills in a function's first parameter.
void define_functions(auto& scope, auto adapt) {
  const auto any = nb::arg().none();
  scope.def("reduce", adapt(reduce_array), nb::arg(), any, any, any, any, any, any);
  scope.def("reduce_twice", adapt(reduce_twice), nb::arg(), any, any, any);
  scope.def("reduce_backward", adapt(differentiate), nb::arg(), any, any, any, any, any, any);
  scope.def("transpose", adapt(transpose_array), any, any, any);
  scope.def("equalization_scale", adapt(scale_arrays), any, nb::arg(), any);
}

}  // namespace

void bind_functions(nb::module_& module) {
  define_functions(module, []<class Result, class... Rest>(Result (*function)(Arrays&, Rest...)) {
    return [function](Rest... rest) { return function(numpy_arrays(), rest...); };
  });
  nb::module_ cuda = module.def_submodule("cuda");
  nb::class_<GpuArrays> kernels = bind_gpu_arrays(cuda);
  define_functions(kernels, []<class Result, class... Rest>(Result (*function)(Arrays&, Rest...)) {
    return [function](GpuArrays& self, Rest... rest) { return function(self, rest...); };
  });
}

}  // namespace axfold::python
