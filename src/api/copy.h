// The internal entry to the copy kernels, for code that must broadcast, pack or convert.
#pragma once

#include "api/devices.h"
#include "axfold/context.h"
#include "axfold/view.h"

namespace axfold {

// Copies between two views of one shape, which may overlap. Zero strides in `from` broadcast.
// Between dtypes, floats round to nearest, integers wrap, a float is truncated to 64 bits first
// (saturating beyond them, and NaN to 0), and anything but zero is true.
void copy(const ConstView& from, const View& to, const Context& context = {});

inline void fill(const View& out, double value, const Context& context) {
  ConstView values(&value, DType::kFloat64, out.shape, out.byte_strides);
  for (int64_t& stride : values.byte_strides) stride = 0;
  copy(values, out, without_scratch(context));
}

// Calls write(a view like `out`). If `out` overlaps an input, that is a temporary, copied to it
// after.
void write_apart(const View& out, bool overlaps, const Context& context, const auto& write) {
  if (!overlaps) return write(out);
  const Temporary aside(element_count(out.shape) * size_of(out.dtype), context);
  const View held(aside.data(), out.dtype, out.shape);
  write(held);
  copy(held, out, context);
}

// On a GPU, between views of one dtype that do not overlap. Returns false, having done nothing, if
// cuDNN is not installed or cannot take them.
bool copy_with_cudnn(const ConstView& from, const View& to, const Context& context);

// transpose() for elements of any size. The views' dtype is any whose size divides that one.
void transpose_records(const ConstView& x, const Dims& permutation, const View& out,
                       int64_t record_bytes, const Context& context = {});

// The same, for a resolved permutation and an `out` that was just made for it. A small one then
// needs neither checks nor a plan.
void transpose_into_new(const ConstView& x, const Dims& source_axes, const View& out,
                        int64_t record_bytes, const Context& context);

}  // namespace axfold
