// NumPy's arrays as views, and back. Its C API costs a tenth of the buffer protocol.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string_view>

#include "axfold/view.h"

namespace axfold::python {

namespace nb = nanobind;

void import_numpy();

// The function that was called, and which of its arguments this is.
struct Argument {
  std::string_view operation;
  std::string_view name;
};

ConstView input_view(Argument argument, nb::handle array);
View output_view(Argument argument, nb::handle array);

// For arrays whose elements are only moved. The views' dtype is a word that divides an element.
struct Records {
  View view;
  int64_t bytes;
};
Records input_records(Argument argument, nb::handle array);
Records output_records(Argument argument, nb::handle array, nb::handle like);

// Anything that numpy.dtype() takes, as a NumPy dtype and as ours.
nb::object numpy_dtype(nb::handle description);
DType dtype_from(Argument argument, nb::handle numpy_dtype);
nb::handle dtype_of_array(nb::handle array);

// bfloat16 is not NumPy's own, so its dtype must come from `model`.
nb::object numpy_dtype(DType dtype, nb::handle model);

// Its axes lie in memory as those of `order` do, which has a stride for each; or else in C order.
nb::object new_array(nb::handle numpy_dtype, const Dims& shape, const Dims* order = nullptr);

// A 0-d array becomes a scalar, as NumPy's reductions return.
nb::object unwrap_scalar(nb::object array);

}  // namespace axfold::python
