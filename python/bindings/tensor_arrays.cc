#include "tensor_arrays.h"

#include <algorithm>

#include "cpu/pool.h"
#include "cpu/tasks.h"
#include "host_result.h"
#include "plan/axis.h"
#include "tensor/text.h"

namespace axfold::python {

TensorLibrary::TensorLibrary(nb::handle exchange_capsule, nb::callable to_dlpack,
                             nb::callable from_dlpack, nb::callable get_num_threads)
    : to_dlpack(std::move(to_dlpack)),
      from_dlpack(std::move(from_dlpack)),
      get_num_threads(std::move(get_num_threads)) {
  using exchange::Table;
  if (!PyCapsule_IsValid(exchange_capsule.ptr(), Table::kCapsuleName)) return;
  table = static_cast<Table*>(PyCapsule_GetPointer(exchange_capsule.ptr(), Table::kCapsuleName));
  while (table != nullptr && table->version.major != exchange::Version().major)
    table = table->older;
  if (table != nullptr && table->describe == nullptr) table = nullptr;
}

void TensorArrays::PartOfPool::parallel_for(int count, Job job, void* argument) {
  cpu::pool().parallel_for(count, job, argument);
}

// PyTorch's count is each thread's own, and is 1 in a DataLoader's worker.
Executor* TensorArrays::executor(bool is_tiny) {
  if (is_tiny) return &cpu::calling_thread();
  if (cpu::is_pool_size_chosen()) return nullptr;
  const nb::object count =
      checked(enter_python(PyObject_CallNoArgs, library_.get_num_threads.ptr()));
  part_of_pool_.threads = std::min(nb::cast<int>(count), cpu::pool_size());
  return &part_of_pool_;
}

nb::dlpack::dltensor TensorArrays::describe(nb::handle tensor) {
  if (library_.table == nullptr) {
    const nb::object capsule = call(library_.to_dlpack, tensor);
    return description_of(held_.emplace_back(nb::cast<nb::ndarray<>>(capsule, /*convert=*/false)));
  }
  nb::dlpack::dltensor description;
  if (library_.table->describe(tensor.ptr(), &description) != 0) throw nb::python_error();
  return description;
}

nb::dlpack::dltensor TensorArrays::borrow(Argument argument, nb::handle array) {
  std::string cause;
  try {
    const nb::dlpack::dltensor tensor = describe(array);
    const bool has_memory =
        tensor.data != nullptr || std::count(tensor.shape, tensor.shape + tensor.ndim, 0) > 0;
    if (tensor.device.device_type == nb::device::cpu::value && has_memory) return tensor;
    cause = "it has no memory on the host";
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) throw;
    cause = str_of(error.value());
    cause.resize(std::min(cause.size(), cause.find('\n')));  // a backtrace may follow
  }
  fail<UnreadableError>(argument.operation, ": ", argument.name, " cannot be read (", cause,
                        "); expected a dense tensor of numbers");
}

nb::object TensorArrays::allocate(const Dims& shape, const Dims& order, nb::dlpack::dtype element,
                                  std::optional<DType> /*dtype*/) {
  Dims strides = dense_strides(shape, layout_ == Layout::kContiguous ? Dims() : order, 1);
  if (layout_ == Layout::kRowsAsInput && order.size() > 1) {
    if (strides.back() == 1) {
      strides = dense_strides(shape, {}, 1);
    } else {
      turned_rank_ = shape.size();
    }
  }
  HostResult* const result = HostResult::make(shape, strides, element);
  if (library_.table != nullptr) {
    void* tensor = nullptr;
    enter_python(library_.table->adopt, result, &tensor);
    return checked(tensor);
  }
  const nb::capsule owner(
      result, [](void* held) noexcept { HostResult::drop(static_cast<HostResult*>(held)); });
  const std::vector<size_t> extents(shape.begin(), shape.end());
  const nb::dlpack::dltensor& made = result->description;
  return call(library_.from_dlpack, nb::ndarray<>(made.data, extents.size(), extents.data(), owner,
                                                  made.strides, element, nb::device::cpu::value));
}

nb::class_<TensorLibrary> bind_tensor_arrays(nb::module_& module) {
  const nb::exception<UnreadableError> bound(module, "UnreadableError", PyExc_TypeError);
  return nb::class_<TensorLibrary>(module, "TensorKernels")
      .def(nb::init<nb::handle, nb::callable, nb::callable, nb::callable>(), nb::arg().none(),
           nb::arg(), nb::arg(), nb::arg());
}

}  // namespace axfold::python
