#include <nanobind/stl/string_view.h>

#include "api/axis_out_of_range.h"
#include "axfold/axfold.h"
#include "chunks.h"
#include "cpu/float_mode.h"
#include "cpu/pool.h"
#include "dlpack_arrays.h"
#include "functions.h"
#include "gpu_inventory.h"
#include "interpreter.h"
#include "numpy_arrays.h"
#include "runtime.h"
#include "specs.h"

namespace {

using namespace axfold::python;  // NOLINT(google-build-using-namespace)

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const axfold::AxisOutOfRange& error) {
    // Imported only now, so that the extension loads by itself when its stubs are generated.
    const nb::object type =
        checked(enter_python(PyImport_ImportModule, "axfold._errors")).attr("AxisError");
    PyErr_SetObject(type.ptr(), call(type, error.what(), error.axis, error.rank).ptr());
  } catch (const axfold::ValueError& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const axfold::DTypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  }
}

}  // namespace

// threadpoolctl tells this file from other packages' `_native` by an exported name.
extern "C" [[gnu::visibility("default")]] void axfold_has_thread_pool() {}

NB_MODULE(_native, module) {
  // A daemon thread keeps its objects beyond exit, so a report would often be false: -X dev has it.
  nb::set_leak_warnings(nb::cast<bool>(nb::module_::import_("sys").attr("flags").attr("dev_mode")));
  import_numpy();
  nb::register_exception_translator(translate_error);

  module.def("set_num_threads", axfold::set_num_threads);
  module.def("get_num_threads", axfold::get_num_threads);
  module.def("reset_num_threads", [] { axfold::cpu::resize_pool(0); });
  module.def("call_in_default_float_mode", [](const nb::callable& function) {
    const axfold::cpu::ExactArithmetic default_mode;
    call(function);
  });
  module.def("cpu_target", axfold::cpu_target);
  module.def("version", axfold::version);
  bind_functions(module);
  bind_gpu_inventory(module.def_submodule("cuda"));
  bind_dlpack_arrays(module);
  bind_specs(module);
  bind_chunks(module);
  nb::module_ runtime = module.def_submodule("runtime");
  bind_runtime(runtime);
}
