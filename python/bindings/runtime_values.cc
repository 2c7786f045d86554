#include "runtime_values.h"

#include <nanobind/stl/vector.h>

#include <span>
#include <string>

#include "api/copy.h"
#include "cuda/device.h"
#include "from_python.h"
#include "numpy_arrays.h"
#include "stack.h"

namespace axfold::python {
namespace {

using graph::Floats;
using graph::Ints;
using graph::Strings;
using Value = graph::Argument::Value;

std::string to_string(nb::handle value) {
  const auto bytes = nb::cast<nb::bytes>(value);
  return {bytes.c_str(), bytes.size()};
}

Strings to_strings(nb::handle values) {
  Strings strings;
  for_each_item(values, [&](nb::handle value) { strings.push_back(to_string(value)); });
  return strings;
}

nb::object from_string(const std::string& string) {
  return checked(PyBytes_FromStringAndSize(string.data(), std::ssize(string)));
}

nb::list from_strings(std::span<const std::string> strings) {
  nb::list list;
  for (const std::string& string : strings) list.append(from_string(string));
  return list;
}

nb::object from_tensor(const graph::Tensor& tensor) {
  if (tensor.dtype() == graph::DataType::kString) {
    return nb::make_tuple(from_tensor_type(tensor.type()).second,
                          from_strings(tensor.elements<std::string>()));
  }
  const ConstView values = tensor.view();
  nb::object array = numpy_arrays().empty(values.dtype, values.shape, {}, {}, {});
  const View target = numpy_arrays().output({"fetch", "the result"}, array);
  with_enough_stack([&] {
    const graph::Placement& placement = tensor.placement();
    if (!placement.is_gpu()) return copy(values, target);
    const cuda::DeviceScope scope(placement.gpu);
    cuda::transfer(target.data, values.data, tensor.size() * size_of(values.dtype),
                   placement.stream);
  });
  return array;
}

}  // namespace

Value to_argument_value(nb::handle value) {
  if (value.is_none()) return {};
  const bool is_list = nb::isinstance<nb::list>(value);
  const nb::object item = is_list ? nb::object(value[0]) : nb::borrow(value);
  if (nb::isinstance<nb::int_>(item)) {
    return is_list ? Value(from_python<Ints>(value)) : Value(nb::cast<int64_t>(value));
  }
  if (nb::isinstance<nb::float_>(item)) {
    return is_list ? Value(from_python<Floats>(value)) : Value(nb::cast<double>(value));
  }
  if (nb::isinstance<nb::bytes>(item)) {
    return is_list ? Value(to_strings(value)) : Value(to_string(value));
  }
  return graph::Argument::Opaque();
}

nb::object from_argument_value(const Value& value) {
  const auto convert = []<class T>(const T& held) -> nb::object {
    if constexpr (std::is_same_v<T, std::monostate>) {
      return nb::none();
    } else if constexpr (std::is_same_v<T, graph::Argument::Opaque>) {
      return nb::ellipsis();
    } else if constexpr (std::is_same_v<T, std::string>) {
      return from_string(held);
    } else if constexpr (std::is_same_v<T, Strings>) {
      return from_strings(held);
    } else {
      return nb::cast(held);
    }
  };
  return std::visit(convert, value);
}

graph::Blob to_blob(nb::handle value, const graph::Placement& placement) {
  if (nb::isinstance<nb::bytes>(value)) return to_string(value);
  if (nb::isinstance<nb::tuple>(value)) {
    return graph::Tensor(Dims(from_python<Ints>(value[0])), to_strings(value[1]));
  }
  const ConstView values = numpy_arrays().input({"feed", "the value"}, value);
  graph::Tensor tensor;
  with_enough_stack([&] {
    tensor = graph::Tensor(values);
    if (placement.is_gpu()) tensor = tensor.copied_to(placement);
  });
  return tensor;
}

nb::object from_blob(const graph::Blob& blob) {
  if (const auto* tensor = std::get_if<graph::Tensor>(&blob)) return from_tensor(*tensor);
  if (const std::string* string = std::get_if<std::string>(&blob)) return from_string(*string);
  return nb::none();
}

graph::TensorType to_tensor_type(const TypePair& pair) {
  return {static_cast<graph::DataType>(pair.first), Dims(pair.second)};
}

TypePair from_tensor_type(const graph::TensorType& type) {
  return {static_cast<uint8_t>(type.dtype), {type.shape.begin(), type.shape.end()}};
}

}  // namespace axfold::python
