#include "dlpack_arrays.h"

#include <vector>

#include "tensor/dtypes.h"
#include "tensor/text.h"

namespace axfold::python {
namespace {

using Code = nb::dlpack::dtype_code;

nb::dlpack::dtype to_dlpack(DType dtype) {
  Code code = is_signed_integer(dtype) ? Code::Int : Code::UInt;
  if (is_float(dtype)) code = dtype == DType::kBFloat16 ? Code::Bfloat : Code::Float;
  if (dtype == DType::kBool) code = Code::Bool;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

std::optional<DType> from_dlpack(nb::dlpack::dtype given) {
  for (const DType dtype : kDTypes) {
    if (to_dlpack(dtype) == given) return dtype;
  }
  return std::nullopt;
}

std::string dtype_name(nb::handle array) {
  return str_of(checked(enter_python(PyObject_GetAttrString, array.ptr(), "dtype")));
}

View view_of(const nb::dlpack::dltensor& array, DType dtype) {
  View view(static_cast<std::byte*>(array.data) + array.byte_offset, dtype, {}, {});
  for (int i = 0; i < array.ndim; ++i) {
    view.shape.push_back(array.shape[i]);
    // CuPy divides a negative stride as unsigned, which a product that wraps undoes.
    const uint64_t stride = static_cast<uint64_t>(array.strides[i]) * (array.dtype.bits / 8);
    view.byte_strides.push_back(static_cast<int64_t>(stride));
  }
  return view;
}

// NumPy's own from_dlpack() lacks bfloat16. This gives a uint16 ndarray, or None for any other
// input.
nb::any bfloat16_bits(nb::handle producer) {
  nb::ndarray<nb::ro, nb::device::cpu> array;
  if (!nb::try_cast(producer, array, /*convert=*/false) ||
      array.dtype() != to_dlpack(DType::kBFloat16)) {
    return as_any(nb::none());
  }
  const std::vector<size_t> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
  const nb::capsule owner(new auto(array),
                          [](void* held) noexcept { delete static_cast<decltype(array)*>(held); });
  return as_any(nb::cast(nb::ndarray<nb::numpy, const uint16_t>(
      static_cast<const uint16_t*>(array.data()), shape.size(), shape.data(), owner,
      array.stride_ptr())));
}

}  // namespace

nb::dlpack::dltensor description_of(const nb::ndarray<>& array) {
  return {.data = array.data(),
          .device = {array.device_type(), array.device_id()},
          .ndim = static_cast<int32_t>(array.ndim()),
          .dtype = array.dtype(),
          .shape = const_cast<int64_t*>(array.shape_ptr()),
          .strides = const_cast<int64_t*>(array.stride_ptr())};
}

View DlpackArrays::output(Argument argument, nb::handle array) {
  const nb::dlpack::dltensor borrowed = borrow(argument, array);
  const std::optional<DType> dtype = from_dlpack(borrowed.dtype);
  if (!dtype) refuse_dtype(argument, dtype_name(array));
  return view_of(borrowed, *dtype);
}

Records DlpackArrays::input_records(Argument argument, nb::handle array) {
  const nb::dlpack::dltensor borrowed = borrow(argument, array);
  record_ = borrowed.dtype;
  if (record_.bits % 8 != 0 || record_.lanes != 1) {
    fail<DTypeError>(argument.operation, ": ", argument.name, " has dtype ", dtype_name(array),
                     "; expected one whose elements are whole bytes");
  }
  const int64_t bytes = record_.bits / 8;
  return {view_of(borrowed, word_of(bytes)), bytes};
}

Records DlpackArrays::output_records(Argument argument, nb::handle array, nb::handle x) {
  const nb::dlpack::dtype wanted = record_;
  Records records = input_records(argument, array);
  if (record_ != wanted) {
    fail<DTypeError>(argument.operation, ": ", argument.name, " has dtype ", dtype_name(array),
                     "; expected ", dtype_name(x));
  }
  return records;
}

nb::object DlpackArrays::empty(DType dtype, const Dims& shape, const Dims& order, nb::handle /*x*/,
                               nb::handle /*requested*/) {
  return allocate(shape, order, to_dlpack(dtype), dtype);
}

nb::object DlpackArrays::empty_records(const Dims& shape, nb::handle /*x*/) {
  return allocate(shape, {}, record_, std::nullopt);
}

void bind_dlpack_arrays(nb::module_& module) { module.def("bfloat16_bits", bfloat16_bits); }

}  // namespace axfold::python
