// Strided views of memory that the caller owns.
#pragma once

#include <cstdint>
#include <type_traits>

#include "axfold/dims.h"
#include "axfold/dtype.h"

namespace axfold {

// The byte strides of a C-order array.
Dims dense_strides(const Dims& shape, DType dtype);

// Element (i, j, ...) lies at data + i * byte_strides[0] + j * byte_strides[1] + ...
// Strides may be negative or, for an input, zero. Nothing needs to be aligned.
template <class Void>
struct BasicView {
  Void* data;
  DType dtype;
  Dims shape;
  Dims byte_strides;
  bool byte_swapped = false;  // the elements are in the other byte order than this machine's

  BasicView(Void* data, DType dtype, const Dims& shape, const Dims& byte_strides)
      : data(data), dtype(dtype), shape(shape), byte_strides(byte_strides) {}

  // These two are in C order.
  BasicView(Void* data, DType dtype, const Dims& shape)
      : data(data), dtype(dtype), shape(shape), byte_strides(dense_strides(shape, dtype)) {}
  template <class T>
  BasicView(T* data, const Dims& shape) : BasicView(data, dtype_of<std::remove_cv_t<T>>(), shape) {}

  // A writable view serves wherever an input is wanted.
  template <class Other>
  requires(std::is_const_v<Void> && !std::is_const_v<Other>)
      BasicView(const BasicView<Other>& other)  // NOLINT(google-explicit-constructor)
      : data(other.data),
        dtype(other.dtype),
        shape(other.shape),
        byte_strides(other.byte_strides),
        byte_swapped(other.byte_swapped) {}

  int rank() const { return shape.size(); }
};

using View = BasicView<void>;
using ConstView = BasicView<const void>;

}  // namespace axfold
