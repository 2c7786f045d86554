// ChunkedReduction on NumPy's arrays, for Dask. A partial result is an array of bytes.
#pragma once

#include <nanobind/nanobind.h>

namespace axfold::python {

void bind_chunks(nanobind::module_& module);

}  // namespace axfold::python
