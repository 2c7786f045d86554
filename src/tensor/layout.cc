#include "tensor/layout.h"

#include "tensor/text.h"

namespace axfold {

Dims dense_strides(const Dims& shape, DType dtype) {
  Dims strides = shape;
  int64_t stride = size_of(dtype);
  for (int i = shape.size() - 1; i >= 0; --i) {
    strides[i] = stride;
    if (shape[i] < 0 || __builtin_mul_overflow(stride, std::max<int64_t>(shape[i], 1), &stride)) {
      fail("dense_strides: shape ", shape, " of ", dtype,
           " is not valid; expected extents of 0 or more, and under 2^63 bytes in all");
    }
  }
  return strides;
}

}  // namespace axfold
