// The array API on NumPy and CUDA arrays. python/axfold gives it its names, defaults and docs.
#pragma once

#include <nanobind/nanobind.h>

namespace axfold::python {

void bind_functions(nanobind::module_& module);

}  // namespace axfold::python
