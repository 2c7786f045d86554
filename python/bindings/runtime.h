// The operator runtime, for the caffe2 package.
#pragma once

#include <nanobind/nanobind.h>

namespace axfold::python {

void bind_runtime(nanobind::module_& module);

}  // namespace axfold::python
