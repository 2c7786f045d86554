#include "gpu_arrays.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <optional>

#include "cuda/device.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold::python {
namespace {

cuda::Stream as_stream(uintptr_t handle) {
  return reinterpret_cast<cuda::Stream>(handle);  // NOLINT(performance-no-int-to-ptr)
}

// A result for a library whose arrays cannot be written to. It is ready on every stream.
struct Result {
  nb::ndarray<> array;

  nb::ndarray<> exported(const nb::kwargs& /*unused*/) const { return array; }
  nb::tuple device() const { return nb::make_tuple(array.device_type(), array.device_id()); }
};

// A DeviceScope for a `with` statement.
struct OnDevice {
  explicit OnDevice(int device) : device(device) {}

  int device;
  std::optional<cuda::DeviceScope> scope;
};

// Where pip may have put cuDNN, which the loader would not find.
std::vector<std::string> pip_cudnn_folders() {
  std::vector<std::string> folders;
  for (const nb::handle entry : nb::module_::import_("sys").attr("path")) {
    std::string folder;
    if (nb::try_cast(entry, folder) && folder.starts_with('/')) {
      folders.push_back(folder + "/nvidia/cudnn/lib");
    }
  }
  return folders;
}

}  // namespace

GpuArrays::GpuArrays(int32_t device, uintptr_t stream, nb::callable to_dlpack, nb::object empty)
    : placement_{device, as_stream(stream)},
      to_dlpack_(std::move(to_dlpack)),
      empty_(std::move(empty)),
      temporaries_([this](size_t bytes) {
        return exported(call(empty_, std::vector{bytes}, name_of(DType::kUint8)));
      }) {}

nb::object GpuArrays::during(const std::function<nb::object()>& work) {
  const cuda::DeviceScope scope(placement_.gpu);
  nb::object result;
  try {
    result = work();
  } catch (...) {
    finish();
    throw;
  }
  finish();
  return result;
}

void GpuArrays::finish() {
  if (empty_.is_none()) {
    const ReleasedGil released;
    cuda::synchronize(placement_.stream);
  }
  held_.clear();
  temporaries_.clear();
}

nb::ndarray<> GpuArrays::exported(nb::handle array) const {
  return nb::cast<nb::ndarray<>>(call(to_dlpack_, array), /*convert=*/false);
}

nb::dlpack::dltensor GpuArrays::borrow(Argument argument, nb::handle array) {
  nb::ndarray<> borrowed = exported(array);
  const int type = borrowed.device_type();
  const bool is_gpu = type == nb::device::cuda::value || type == nb::device::cuda_managed::value;
  if (!is_gpu || borrowed.device_id() != placement_.gpu) {
    fail(argument.operation, ": ", argument.name, " is ",
         is_gpu ? text("on GPU ", borrowed.device_id()) : "in host memory", "; expected it on GPU ",
         placement_.gpu);
  }
  return description_of(held_.emplace_back(std::move(borrowed)));
}

nb::object GpuArrays::allocate(const Dims& shape, const Dims& /*order*/, nb::dlpack::dtype element,
                               std::optional<DType> dtype) {
  const std::vector<size_t> extents(shape.begin(), shape.end());
  if (!empty_.is_none())
    return call(empty_, extents, dtype ? nb::cast(name_of(*dtype)) : nb::none());

  // It may outlive the caller's stream, but not the default one.
  const int64_t bytes = std::max<int64_t>(element_count(shape) * (element.bits / 8), 1);
  auto* const memory = new cuda::Memory(cuda::allocate(bytes, nullptr));
  const nb::capsule owner(memory, [](void* p) noexcept { delete static_cast<cuda::Memory*>(p); });
  cuda::order(nullptr, placement_.stream);
  return nb::cast(Result{{memory->get(), extents.size(), extents.data(), owner, nullptr, element,
                          nb::device::cuda::value, placement_.gpu}});
}

nb::class_<GpuArrays> bind_gpu_arrays(nb::module_& module) {
  module.def("is_built", cuda::is_built);
  module.def("device_count", cuda::device_count);
  module.def("cudnn_version", cuda::cudnn_version);
  cuda::look_for_cudnn_in(pip_cudnn_folders());
  nb::class_<OnDevice>(module, "OnDevice")
      .def(nb::init<int>())
      .def("__enter__", [](OnDevice& self) { self.scope.emplace(self.device); })
      .def("__exit__", [](OnDevice& self, const nb::args& /*unused*/) { self.scope.reset(); });
  nb::class_<Result>(module, "Result")
      .def("__dlpack__", &Result::exported, nb::rv_policy::reference)
      .def("__dlpack_device__", &Result::device);
  return nb::class_<GpuArrays>(module, "Kernels")
      .def(nb::init<int32_t, uintptr_t, nb::callable, nb::object>(), nb::arg(), nb::arg(),
           nb::arg(), nb::arg().none());
}

}  // namespace axfold::python
