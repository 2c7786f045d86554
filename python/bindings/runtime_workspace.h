// Workspaces and created nets, for the caffe2 package.
#pragma once

#include <nanobind/nanobind.h>

#include "shared_workspace.h"

namespace axfold::python {

void bind_workspace(nanobind::module_& module);

}  // namespace axfold::python
