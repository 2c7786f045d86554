// What Python may know without any data: the rows of the table, and what a call will give.
#pragma once

#include <nanobind/nanobind.h>

namespace axfold::python {

void bind_specs(nanobind::module_& module);

}  // namespace axfold::python
