#include "functions.h"

#include <nanobind/stl/string_view.h>

#include <vector>

#include "api/checks.h"
#include "api/copy.h"
#include "axfold/axfold.h"
#include "numpy_arrays.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold::python {
namespace {

// Below this many elements a call is over in microseconds, and handing the GIL on would cost more.
constexpr int64_t kElementsWorthReleasing = 4096;

void without_gil(int64_t elements, const auto& work) {
  if (elements < kElementsWorthReleasing) return work();
  const nb::gil_scoped_release released;
  work();
}

Reduction reduction_named(std::string_view name) {
  for (int i = 0; i <= static_cast<int>(Reduction::kNanArgMax); ++i) {
    if (name_of(static_cast<Reduction>(i)) == name) return static_cast<Reduction>(i);
  }
  fail("reduce: the reduction is '", name, "'; expected the name of one of axfold's");
}

bool is_list_like(nb::handle given) {
  PyObject* const object = given.ptr();
  if (!PySequence_Check(object) || PyUnicode_Check(object) || PyBytes_Check(object)) return false;
  if (PySequence_Size(object) >= 0) return true;
  PyErr_Clear();  // a 0-d array claims to be a sequence, but has no size
  return false;
}

Dims integers_from(std::string_view operation, nb::handle given) {
  Dims integers;
  const auto append = [&](nb::handle item) {
    const Py_ssize_t integer = PyNumber_AsSsize_t(item.ptr(), nullptr);
    if ((integer == -1 && PyErr_Occurred() != nullptr) || PyBool_Check(item.ptr())) {
      PyErr_Clear();
      fail<DTypeError>(operation, ": the axes are ", nb::repr(given).c_str(),
                       "; expected None, an integer or a tuple of integers");
    }
    integers.push_back(integer);
  };
  if (PyTuple_Check(given.ptr())) {
    for (const nb::handle item : nb::borrow<nb::tuple>(given)) append(item);
  } else if (is_list_like(given)) {
    for (const nb::handle item : given) append(item);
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
  double number = 0;
  if (!nb::try_cast(given, number)) {
    fail<DTypeError>(argument.operation, ": ", argument.name, " is ", nb::repr(given).c_str(),
                     "; expected a number");
  }
  return number;
}

// What every reduction's call has in common.
struct Call {
  std::string_view operation;
  ConstView x;
  Axes axes;
  AxisSet reduced;
  bool keepdims;
  Dims shape;

  Call(std::string_view operation, nb::handle array, nb::handle axis, nb::handle keep)
      : operation(operation),
        x(input_view({operation, "x"}, array)),
        axes(axes_from(operation, axis, x)),
        reduced(resolve_axes(operation, axes, x.shape)),
        keepdims(static_cast<bool>(nb::bool_(keep))),
        shape(shape_after(x.shape, reduced, keepdims)) {}

  // As NumPy's, the result lies in memory in the input's order.
  nb::object new_result(DType dtype, nb::handle model) const {
    if (shape.size() < 2) return new_array(numpy_dtype(dtype, model), shape);
    const Dims order = shape_after(x.byte_strides, reduced, keepdims);
    return new_array(numpy_dtype(dtype, model), shape, &order);
  }

  int64_t elements() const { return std::max(element_count(x.shape), element_count(shape)); }
};

nb::object reduce_array(std::string_view name, nb::handle x, nb::handle axis, nb::handle keepdims,
                        nb::handle out, nb::handle dtype, nb::handle correction) {
  const Reduction reduction = reduction_named(name);
  const Call call(name, x, axis, keepdims);
  ReduceOptions options;
  if (!correction.is_none()) options.correction = number_from({name, "correction"}, correction);
  const nb::object model = dtype.is_none() ? nb::borrow(dtype_of_array(x)) : numpy_dtype(dtype);
  if (!dtype.is_none()) options.dtype = dtype_from({name, "the requested result"}, model);

  nb::object result = out.is_none()
                          ? call.new_result(result_dtype(reduction, call.x.dtype, options), model)
                          : nb::borrow(out);
  const View view = output_view({name, "out"}, result);
  check_shape(name, "out", view.shape, call.shape);
  without_gil(call.elements(), [&] { reduce(reduction, call.x, call.axes, view, options); });
  return out.is_none() ? unwrap_scalar(std::move(result)) : result;
}

nb::tuple reduce_twice(std::string_view name, nb::handle x, nb::handle axis, nb::handle keepdims) {
  const bool is_minmax = name == "minmax";
  const Call call(name, x, axis, keepdims);
  const DType dtype = result_dtype(is_minmax ? Reduction::kMin : Reduction::kVar, call.x.dtype);
  nb::object first = call.new_result(dtype, dtype_of_array(x));
  nb::object second = call.new_result(dtype, dtype_of_array(x));
  const View first_view = output_view({name, "out"}, first);
  const View second_view = output_view({name, "out"}, second);
  without_gil(call.elements(), [&] {
    (is_minmax ? minmax : moments)(call.x, call.axes, first_view, second_view, {});
  });
  return nb::make_tuple(unwrap_scalar(std::move(first)), unwrap_scalar(std::move(second)));
}

nb::object differentiate(std::string_view name, nb::handle x, nb::handle axis, nb::handle y,
                         nb::handle dy, nb::handle correction, nb::handle out) {
  const ConstView input = input_view({name, "x"}, x);
  const Axes axes = axes_from(name, axis, input);
  const ConstView result = input_view({name, "y"}, y);
  const ConstView gradient = input_view({name, "dy"}, dy);
  BackwardOptions options;
  if (!correction.is_none()) options.correction = number_from({name, "correction"}, correction);
  nb::object dx = out.is_none() ? new_array(numpy_dtype(input.dtype, dtype_of_array(x)),
                                            input.shape, &input.byte_strides)
                                : nb::borrow(out);
  const View view = output_view({name, "out"}, dx);
  const Reduction reduction = reduction_named(name);
  without_gil(element_count(input.shape),
              [&] { reduce_backward(reduction, input, axes, result, gradient, view, options); });
  return dx;
}

nb::object transpose_array(nb::handle x, nb::handle axes, nb::handle out) {
  const Records input = input_records({"transpose", "x"}, x);
  Dims permutation;
  if (axes.is_none()) {
    for (int i = input.view.rank() - 1; i >= 0; --i) permutation.push_back(i);
  } else {
    permutation = integers_from("transpose", axes);
  }
  nb::object result =
      out.is_none() ? new_array(dtype_of_array(x), transposed_shape(input.view.shape, permutation))
                    : nb::borrow(out);
  const Records output = output_records({"transpose", "out"}, result, x);
  without_gil(element_count(input.view.shape),
              [&] { transpose_records(input.view, permutation, output.view, input.bytes); });
  return result;
}

nb::object scale_arrays(nb::handle x, const nb::tuple& weights, nb::handle given_alpha) {
  constexpr std::string_view kOperation = "equalization_scale";
  const ConstView activations = input_view({kOperation, "x"}, x);
  const double alpha = number_from({kOperation, "alpha"}, given_alpha);
  bool is_wide = activations.dtype == DType::kFloat64;
  int64_t elements = element_count(activations.shape);
  std::vector<ConstView> views;
  for (const nb::handle w : weights) {
    views.push_back(input_view({kOperation, "w"}, w));
    is_wide |= views.back().dtype == DType::kFloat64;
    elements = std::max(elements, element_count(views.back().shape));
  }
  const int64_t channels = activations.rank() > 0 ? activations.shape.back() : 0;
  nb::object result =
      new_array(numpy_dtype(is_wide ? DType::kFloat64 : DType::kFloat32, {}), {channels});
  const View view = output_view({kOperation, "out"}, result);
  without_gil(elements, [&] { equalization_scale(activations, views, view, alpha); });
  return result;
}

}  // namespace

void bind_functions(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("reduce", reduce_array, nb::arg(), any, any, any, any, any, any);
  module.def("reduce_twice", reduce_twice, nb::arg(), any, any, any);
  module.def("reduce_backward", differentiate, nb::arg(), any, any, any, any, any, any);
  module.def("transpose", transpose_array, any, any, any);
  module.def("equalization_scale", scale_arrays, any, nb::arg(), any);
}

}  // namespace axfold::python
