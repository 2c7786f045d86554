// What `axfold info` says of CUDA and of each GPU.
#pragma once

#include <nanobind/nanobind.h>

namespace axfold::python {

void bind_gpu_inventory(nanobind::module_ module);

}  // namespace axfold::python
