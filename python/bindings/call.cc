#include "call.h"

#include <algorithm>

#include "api/checks.h"
#include "api/devices.h"
#include "cpu/tasks.h"
#include "from_python.h"
#include "numpy_arrays.h"

namespace axfold::python {
namespace {

struct Keyword {
  std::string_view name;
  nb::handle Call::*member;
};

constexpr Keyword kOptions[] = {{"axis", &Call::axis},
                                {"keepdims", &Call::keepdims},
                                {"dtype", &Call::dtype},
                                {"correction", &Call::correction},
                                {"alpha", &Call::alpha},
                                {"reduction", &Call::reduction},
                                {"serial", &Call::serial},
                                {"initial", &Call::initial},
                                {"exact", &Call::exact},
                                {"allows_void", &Call::allows_void},
                                {"holds_times", &Call::holds_times},
                                {"q", &Call::q},
                                {"method", &Call::method},
                                {"k", &Call::k},
                                {"largest", &Call::largest},
                                {"groups", &Call::groups},
                                {"fill_value", &Call::fill_value},
                                {"q_is_weak", &Call::q_is_weak},
                                {"of_weights", &Call::of_weights},
                                {"unread_shape", &Call::unread_shape}};
constexpr Keyword kArrays[] = {
    {"out", &Call::out},         {"w", &Call::w},           {"y", &Call::y},
    {"dy", &Call::dy},           {"where", &Call::where},   {"hidden", &Call::hidden},
    {"weights", &Call::weights}, {"q", &Call::q},           {"before", &Call::before},
    {"after", &Call::after},     {"labels", &Call::labels}, {"lengths", &Call::lengths},
    {"indices", &Call::indices}};

void take_keywords(Call& call, const nb::dict& given, std::span<const Keyword> known) {
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t place = 0; PyDict_Next(given.ptr(), &place, &key, &value) != 0;) {
    if (value == Py_None) continue;
    const auto name = from_python<std::string_view>(key);
    const auto found = std::ranges::find(known, name, &Keyword::name);
    if (found == known.end()) fail<DTypeError>(call.name, ": ", name, " is given; expected none");
    call.*found->member = value;
  }
}

bool is_list_like(nb::handle given) {
  PyObject* const object = given.ptr();
  if (PyLong_Check(object) || PyUnicode_Check(object) || PyBytes_Check(object)) return false;
  if (!PySequence_Check(object) && enter_python(PyObject_HasAttrString, object, "ndim") == 0)
    return false;
  if (enter_python(PyObject_Size, object) >= 0) return true;
  PyErr_Clear();  // a 0-d array claims to be a sequence, but has no size
  return false;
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

}  // namespace

int64_t integer_from(Argument argument, nb::handle given) {
  const Py_ssize_t integer = enter_python(PyNumber_AsSsize_t, given.ptr(), nullptr);
  if ((integer == -1 && PyErr_Occurred() != nullptr) || PyBool_Check(given.ptr())) {
    PyErr_Clear();
    fail<DTypeError>(argument.operation, ": ", argument.name, " is ", repr_of(given),
                     "; expected an integer");
  }
  return integer;
}

Call::Call(std::string_view name, nb::handle x, const nb::dict& options, const nb::dict& arrays)
    : name(name), x(x) {
  take_keywords(*this, options, kOptions);
  take_keywords(*this, arrays, kArrays);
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

double correction_from(std::string_view operation, nb::handle given) {
  return given.is_none() ? 0 : number_from({operation, "correction"}, given);
}

std::optional<Number> optional_number(Argument argument, nb::handle given) {
  if (given.is_none()) return std::nullopt;
  if (int64_t value = 0; PyLong_Check(given.ptr()) && nb::try_cast(given, value)) return value;
  if (uint64_t value = 0; PyLong_Check(given.ptr()) && nb::try_cast(given, value)) return value;
  return number_from(argument, given);
}

void take_input(Arrays& arrays, Argument argument, nb::handle array,
                std::optional<ConstView>& view) {
  if (!array.is_none()) view = arrays.input(argument, array);
}

TypedCall::TypedCall(Arrays& arrays, const Call& call)
    : model(call.x),
      x(arrays.input({call.name, "x"}, call.x)),
      executor(call.serial.ptr() == Py_True ? &cpu::calling_thread() : nullptr) {
  if (call.dtype.is_none()) return;
  bfloat16_model = numpy_dtype(call.name, call.dtype);
  dtype = dtype_from({call.name, "the requested result"}, bfloat16_model);
}

FoldCall::FoldCall(Arrays& arrays, const Call& call) : TypedCall(arrays, call) {
  options.correction = correction_from(call.name, call.correction);
  options.dtype = dtype;
  options.initial = optional_number({call.name, "initial"}, call.initial);
  options.exact = call.exact.ptr() == Py_True;
  take_input(arrays, {call.name, "where"}, call.where, options.where);
  take_input(arrays, {call.name, "weights"}, call.weights, options.weights);
  take_input(arrays, {call.name, "the mask"}, call.hidden, hidden);
  unwrapped = {hidden ? &*hidden : nullptr, call.allows_void.ptr() == Py_True,
               call.holds_times.ptr() == Py_True};
  if (!dtype && options.weights && options.weights->dtype == DType::kBFloat16) {
    bfloat16_model = checked(enter_python(PyObject_GetAttrString, call.weights.ptr(), "dtype"));
  }
}

ReductionCall::ReductionCall(Arrays& arrays, const Call& call)
    : FoldCall(arrays, call),
      reduction(reduction_named(call.name)),
      axes(axes_from(call.name, call.axis, x)),
      keepdims(truth(enter_python(PyObject_IsTrue, call.keepdims.ptr()))),
      spec(reduction_spec(reduction, x, axes, options, unwrapped)) {}

GroupedArguments grouped_arguments(Arrays& arrays, const Call& call, Reduction reduction,
                                   const ConstView& x) {
  const bool has_labels = !call.labels.is_none();
  const std::string_view operation = has_labels ? "group_reduce" : "segment_reduce";
  check_on_cpu(operation, arrays.placement().context());
  GroupedArguments given{operation, reduction, x, integer_from({operation, "axis"}, call.axis),
                         has_labels ? arrays.input({operation, "labels"}, call.labels)
                                    : arrays.input({operation, "lengths"}, call.lengths)};
  if (has_labels) {
    given.groups = call.groups.is_none() ? 0 : integer_from({operation, "groups"}, call.groups);
  }
  take_input(arrays, {operation, "indices"}, call.indices, given.indices);
  given.fill_value = optional_number({operation, "fill_value"}, call.fill_value);
  return given;
}

ScanCall::ScanCall(Arrays& arrays, const Call& call) : TypedCall(arrays, call) {
  std::optional<int64_t> axis;
  if (!call.axis.is_none()) {
    const Dims axes = integers_from(call.name, call.axis);
    if (axes.size() != 1) {
      fail<DTypeError>(call.name, ": the axes are ", axes, "; expected None or one integer");
    }
    axis = axes[0];
  }
  spec = scan_spec(call.name, x, axis, dtype);
}

SoftmaxCall::SoftmaxCall(Arrays& arrays, const Call& call)
    : TypedCall(arrays, call), axes(axes_from(call.name, call.axis, x)) {
  take_input(arrays, {call.name, "where"}, call.where, options.where);
  spec = softmax_spec(call.name, x, axes, dtype, options.where);
}

QuantileCall::QuantileCall(Arrays& arrays, const Call& call, const QuantileForm& form)
    : TypedCall(arrays, call),
      q_array(form.whole == 0 ? nb::object() : as_numpy_array(call.q)),
      q(form.whole == 0 ? one_half() : numpy_arrays().input({form.name, "q"}, q_array)),
      axes(axes_from(form.name, call.axis, x)),
      keepdims(call.keepdims.ptr() == Py_True),
      arguments{form, x, q, axes, options, nullptr, call.allows_void.ptr() == Py_True} {
  if (!call.method.is_none()) {
    options.method = quantile_method_named(form.name, str_of(call.method));
  }
  take_input(arrays, {form.name, "where"}, call.where, options.where);
  take_input(arrays, {form.name, "the mask"}, call.hidden, hidden);
  if (hidden) arguments.hidden = &*hidden;
  reduced = check_quantile(arguments);
  result = quantile_dtype(arguments, call.q_is_weak.ptr() == Py_True ||
                                         PyFloat_CheckExact(call.q.ptr()) ||
                                         PyLong_CheckExact(call.q.ptr()));
  if (q.dtype == DType::kBFloat16) {
    bfloat16_model = checked(enter_python(PyObject_GetAttrString, q_array.ptr(), "dtype"));
  }
}

TopkCall::TopkCall(Arrays& arrays, const Call& call)
    : TypedCall(arrays, call),
      k(integer_from({kTopk, "k"}, call.k)),
      axis(check_topk(x, k, integer_from({kTopk, "axis"}, call.axis))) {}

TransposeCall::TransposeCall(Arrays& arrays, const Call& call)
    : x(arrays.input_records({call.name, "x"}, call.x)) {
  if (!call.axis.is_none()) {
    permutation = resolve_permutation(integers_from(call.name, call.axis), x.view.shape);
    return;
  }
  for (int i = x.view.rank() - 1; i >= 0; --i) permutation.push_back(i);
}

EqualizationCall::EqualizationCall(Arrays& arrays, const Call& call)
    : x(arrays.input({call.name, "x"}, call.x)),
      alpha(number_from({call.name, "alpha"}, call.alpha)) {
  for_each_item(call.w, [&](nb::handle w) {
    weights.push_back(arrays.input({call.name, "w"}, w));
  });
  result = equalization_spec(x, weights, alpha);
}

}  // namespace axfold::python
