// What the array API needs of a kind of array.
#pragma once

#include <string_view>

#include "axfold/context.h"
#include "axfold/graph/tensor.h"
#include "axfold/view.h"
#include "interpreter.h"
#include "tensor/text.h"

namespace axfold::python {

// The function that was called, and which of its arguments this is.
struct Argument {
  std::string_view operation;
  std::string_view name;
};

[[noreturn]] inline void refuse_dtype(Argument argument, std::string_view dtype) {
  fail<DTypeError>(argument.operation, ": ", argument.name, " has dtype ", dtype,
                   "; expected bool, an integer, float16, bfloat16, float32 or float64");
}

// For arrays whose elements are only moved. The view's dtype is a word that divides an element.
struct Records {
  View view;
  int64_t bytes;
};

// The widest unsigned type that divides a record.
inline DType word_of(int64_t bytes) {
  if (bytes % 8 == 0) return DType::kUint64;
  if (bytes % 4 == 0) return DType::kUint32;
  return bytes % 2 == 0 ? DType::kUint16 : DType::kUint8;
}

// With no gaps, and with the axes as they lie in `order`, which has a stride for each or is empty.
Dims dense_strides(const Dims& shape, const Dims& order, int64_t element_stride);

class Arrays {
 public:
  virtual ~Arrays() = default;

  virtual graph::Placement placement() const = 0;
  // Null for all of axfold's pool.
  virtual Executor* executor(bool /*is_tiny*/) { return nullptr; }
  // Null for axfold's own memory. It may call Python.
  virtual Allocator* allocator() { return nullptr; }

  virtual ConstView input(Argument argument, nb::handle array) = 0;
  virtual View output(Argument argument, nb::handle array) = 0;
  virtual Records input_records(Argument argument, nb::handle array) = 0;
  virtual Records output_records(Argument argument, nb::handle array, nb::handle x) = 0;

  // Its axes may lie in memory as those of `order` do, which has a stride for each or is empty.
  // A bfloat16 result needs the input `x` or the NumPy dtype `requested`; either may be null.
  virtual nb::object empty(DType dtype, const Dims& shape, const Dims& order, nb::handle x,
                           nb::handle requested) = 0;
  // In C order, with the dtype of `x`.
  virtual nb::object empty_records(const Dims& shape, nb::handle x) = 0;

  // What a reduction returns for an array that it made.
  virtual nb::object reduced(nb::object array) { return array; }
};

}  // namespace axfold::python
