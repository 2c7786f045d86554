#include <nanobind/stl/string_view.h>

#include "api/axis_out_of_range.h"
#include "axfold/axfold.h"
#include "functions.h"
#include "interpreter.h"
#include "numpy_arrays.h"
#include "runtime.h"

namespace {

namespace nb = nanobind;

void translate_error(const std::exception_ptr& thrown, void* axis_error) {
  auto* const type = static_cast<PyObject*>(axis_error);
  try {
    std::rethrow_exception(thrown);
  } catch (const axfold::AxisOutOfRange& error) {
    PyErr_SetObject(type, axfold::python::call(type, error.what(), error.axis, error.rank).ptr());
  } catch (const axfold::ValueError& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const axfold::DTypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  }
}

}  // namespace

NB_MODULE(_native, module) {
  // A daemon thread keeps its objects beyond exit, so a report would often be false: -X dev has it.
  nb::set_leak_warnings(nb::cast<bool>(nb::module_::import_("sys").attr("flags").attr("dev_mode")));
  axfold::python::import_numpy();
  nb::object axis_error = nb::module_::import_("axfold._errors").attr("AxisError");
  nb::register_exception_translator(translate_error, axis_error.release().ptr());

  module.def("set_num_threads", axfold::set_num_threads);
  module.def("get_num_threads", axfold::get_num_threads);
  module.def("cpu_target", axfold::cpu_target);
  module.def("version", axfold::version);
  axfold::python::bind_functions(module);
  nb::module_ runtime = module.def_submodule("runtime");
  axfold::python::bind_runtime(runtime);
}
