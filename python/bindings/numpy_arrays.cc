#include "numpy_arrays.h"

#define NPY_NO_DEPRECATED_API NPY_API_VERSION
#include <numpy/arrayobject.h>

#include <array>

#include "tensor/dtypes.h"
#include "tensor/text.h"

namespace axfold::python {
namespace {

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }
PyArray_Descr* as_descr(nb::handle dtype) { return reinterpret_cast<PyArray_Descr*>(dtype.ptr()); }
nb::handle dtype_of_array(nb::handle array) {
  return reinterpret_cast<PyObject*>(PyArray_DESCR(as_array(array)));
}

bool has_mask(nb::handle array) {
  const nb::object mask = nb::steal(enter_python(PyObject_GetAttrString, array.ptr(), "_mask"));
  PyErr_Clear();
  return mask.is_valid();
}

PyArrayObject* checked_array(Argument argument, nb::handle array) {
  if (!PyArray_CheckExact(array.ptr()) && (!PyArray_Check(array.ptr()) || has_mask(array))) {
    fail<DTypeError>(argument.operation, ": ", argument.name, " is of type ",
                     nb::inst_name(array).c_str(), "; expected a numpy.ndarray with no mask");
  }
  return as_array(array);
}

View view_of(PyArrayObject* array, DType dtype) {
  View view(PyArray_DATA(array), dtype, {}, {});
  for (int i = 0; i < PyArray_NDIM(array); ++i) {
    view.shape.push_back(PyArray_DIM(array, i));
    view.byte_strides.push_back(PyArray_STRIDE(array, i));
  }
  return view;
}

View typed_view(Argument argument, nb::handle object) {
  PyArrayObject* const array = checked_array(argument, object);
  View view = view_of(array, dtype_from(argument, dtype_of_array(object)));
  view.byte_swapped = PyArray_ISBYTESWAPPED(array);
  return view;
}

void check_writeable(Argument argument, nb::handle array) {
  if (!PyArray_ISWRITEABLE(checked_array(argument, array))) {
    fail(argument.operation, ": ", argument.name, " is read-only; expected a writeable array");
  }
}

// NumPy's number for each dtype, found by its name on import.
std::array<int, std::size(kDTypes)> type_numbers;

nb::object new_array(nb::handle numpy_dtype, const Dims& shape, const Dims& order) {
  const Dims strides = dense_strides(shape, order, PyDataType_ELSIZE(as_descr(numpy_dtype)));
  const auto numbers = [](const Dims& dims) {
    return reinterpret_cast<const npy_intp*>(dims.data());
  };
  return checked(PyArray_NewFromDescr(&PyArray_Type, as_descr(numpy_dtype.inc_ref()), shape.size(),
                                      numbers(shape), order.size() > 1 ? numbers(strides) : nullptr,
                                      nullptr, 0, nullptr));
}

class NumPyArrays final : public Arrays {
 public:
  graph::Placement placement() const override { return {}; }

  ConstView input(Argument argument, nb::handle array) override {
    return typed_view(argument, array);
  }

  View output(Argument argument, nb::handle array) override {
    check_writeable(argument, array);
    return typed_view(argument, array);
  }

  Records input_records(Argument argument, nb::handle object) override {
    PyArrayObject* const array = checked_array(argument, object);
    if (PyDataType_REFCHK(PyArray_DESCR(array))) {
      fail<DTypeError>(argument.operation, ": ", argument.name, " has dtype ",
                       str_of(dtype_of_array(object)),
                       "; expected a fixed-size dtype that holds no Python objects");
    }
    const int64_t bytes = PyArray_ITEMSIZE(array);
    return {view_of(array, word_of(bytes)), bytes};
  }

  Records output_records(Argument argument, nb::handle array, nb::handle x) override {
    check_writeable(argument, array);
    const nb::handle dtype = dtype_of_array(array);
    const nb::handle wanted = dtype_of_array(x);
    if (!dtype.is(wanted) && !dtype.equal(wanted)) {
      fail<DTypeError>(argument.operation, ": ", argument.name, " has dtype ", str_of(dtype),
                       "; expected ", str_of(wanted));
    }
    return input_records(argument, array);
  }

  nb::object empty(DType dtype, const Dims& shape, const Dims& order, nb::handle x,
                   nb::handle requested) override {
    return new_array(result_numpy_dtype(dtype, x, requested), shape, order);
  }

  nb::object empty_records(const Dims& shape, nb::handle x) override {
    return new_array(dtype_of_array(x), shape, {});
  }

  // A 0-d array becomes a scalar.
  nb::object reduced(nb::object array) override {
    return checked(PyArray_Return(as_array(array.release())));
  }
};

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
  for (const DType dtype : kDTypes) {
    if (dtype == DType::kBFloat16) continue;
    const nb::object found =
        numpy_dtype("import", nb::str(name_of(dtype).data(), name_of(dtype).size()));
    type_numbers[static_cast<size_t>(dtype)] = as_descr(found)->type_num;
  }
}

Arrays& numpy_arrays() {
  static NumPyArrays arrays;
  return arrays;
}

nb::object numpy_dtype(std::string_view operation, nb::handle description) {
  PyArray_Descr* descr = nullptr;
  if (enter_python(PyArray_DescrConverter, description.ptr(), &descr) == NPY_FAIL) {
    PyErr_Clear();
    fail<DTypeError>(operation, ": dtype is ", repr_of(description),
                     "; expected a NumPy dtype, or the name of one");
  }
  return checked(descr);
}

nb::object as_numpy_array(nb::handle values) {
  return checked(enter_python(PyArray_FromAny, values.ptr(), nullptr, 0, 0, 0, nullptr));
}

nb::object result_numpy_dtype(DType dtype, nb::handle x, nb::handle requested) {
  int number = type_numbers[static_cast<size_t>(dtype)];
  if (dtype == DType::kBFloat16) {
    number = as_descr(requested.is_valid() ? requested : dtype_of_array(x))->type_num;
  }
  return checked(PyArray_DescrFromType(number));
}

DType dtype_from(Argument argument, nb::handle numpy_dtype) {
  PyArray_Descr* const descr = as_descr(numpy_dtype);
  const int type = descr->type_num;
  if (type == NPY_FLOAT) return DType::kFloat32;
  if (type == NPY_DOUBLE) return DType::kFloat64;
  if (type == NPY_HALF) return DType::kFloat16;
  if (type == NPY_BOOL) return DType::kBool;
  if (PyTypeNum_ISINTEGER(type)) {
    return integer_dtype(PyTypeNum_ISSIGNED(type), PyDataType_ELSIZE(descr));
  }
  if (std::string_view(descr->typeobj->tp_name).ends_with("bfloat16")) return DType::kBFloat16;
  refuse_dtype(argument, str_of(numpy_dtype));
}

}  // namespace axfold::python
