#include "gpu_inventory.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "cuda/inventory.h"

namespace axfold::python {

void bind_gpu_inventory(nanobind::module_ module) {
  module.def("describe_build", cuda::describe_build);
  module.def("count_gpus", cuda::count_gpus);
  module.def("describe_gpu", cuda::describe_gpu);
  module.def("check_kernels_load", cuda::check_kernels_load);
}

}  // namespace axfold::python
