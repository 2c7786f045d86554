#include "gpu_arrays.h"

#include <nanobind/stl/optional.h>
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

// A result for a library whose arrays cannot be written to.
struct Result {
  nb::ndarray<> array;
  graph::Placement placement;

  // DLPack's rules: None is the legacy default stream, and -1 asks for no ordering.
  nb::ndarray<> export_for(std::optional<intptr_t> stream, const nb::kwargs& /*unused*/) const {
    if (stream != -1) {
      const cuda::DeviceScope scope(placement.gpu);
      cuda::order(placement.stream, as_stream(stream.value_or(1)));
    }
    return array;
  }

  nb::tuple device() const { return nb::make_tuple(array.device_type(), array.device_id()); }
};

}  // namespace

GpuArrays::GpuArrays(int32_t device, uintptr_t stream, nb::callable to_dlpack, nb::object empty)
    : placement_{device, as_stream(stream)},
      to_dlpack_(std::move(to_dlpack)),
      empty_(std::move(empty)) {
  const cuda::DeviceScope exists(device);
}

nb::dlpack::dltensor GpuArrays::borrow(Argument argument, nb::handle array) {
  auto borrowed = nb::cast<nb::ndarray<>>(call(to_dlpack_, array), /*convert=*/false);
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

  const cuda::DeviceScope scope(placement_.gpu);
  const int64_t bytes = std::max<int64_t>(element_count(shape) * (element.bits / 8), 1);
  auto* const memory = new cuda::Memory(cuda::allocate(bytes, placement_.stream));
  const nb::capsule owner(memory, [](void* p) noexcept { delete static_cast<cuda::Memory*>(p); });
  return nb::cast(Result{{memory->get(), extents.size(), extents.data(), owner, nullptr, element,
                          nb::device::cuda::value, placement_.gpu},
                         placement_});
}

void GpuArrays::synchronize() const {
  const ReleasedGil released;
  const cuda::DeviceScope scope(placement_.gpu);
  cuda::synchronize(placement_.stream);
}

nb::class_<GpuArrays> bind_gpu_arrays(nb::module_& module) {
  module.def("is_built", cuda::is_built);
  module.def("device_count", cuda::device_count);
  module.def("cudnn_version", cuda::cudnn_version);
  nb::class_<Result>(module, "Result")
      .def("__dlpack__", &Result::export_for, nb::kw_only(), nb::arg("stream") = nb::none(),
           nb::arg("others"), nb::rv_policy::reference)
      .def("__dlpack_device__", &Result::device);
  return nb::class_<GpuArrays>(module, "Kernels")
      .def(nb::init<int32_t, uintptr_t, nb::callable, nb::object>(), nb::arg(), nb::arg(),
           nb::arg(), nb::arg().none())
      .def("synchronize", &GpuArrays::synchronize);
}

}  // namespace axfold::python
