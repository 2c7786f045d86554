// NumPy's arrays as views, and back. Its C API costs a tenth of the buffer protocol.
#pragma once

#include "arrays.h"

namespace axfold::python {

void import_numpy();

Arrays& numpy_arrays();

// As numpy.asarray() would.
nb::object as_numpy_array(nb::handle values);

// Anything that numpy.dtype() takes, as a NumPy dtype and as ours.
nb::object numpy_dtype(std::string_view operation, nb::handle description);
DType dtype_from(Argument argument, nb::handle numpy_dtype);

// bfloat16 is not NumPy's own, so it comes from the dtype `requested`, or else from the array `x`.
nb::object result_numpy_dtype(DType dtype, nb::handle x, nb::handle requested);

}  // namespace axfold::python
