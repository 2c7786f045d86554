#include "api/checks.h"

#include <algorithm>

#include "api/axis_out_of_range.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold {
namespace {

[[noreturn, gnu::noinline, gnu::cold]] void refuse_axis(std::string_view operation, int64_t axis,
                                                        const Dims& shape) {
  const int rank = shape.size();
  throw AxisOutOfRange(text(operation, ": axis ", axis, " is out of range for shape ", shape,
                            "; expected ", rank == 0 ? "no axis" : text(-rank, "..", rank - 1)),
                       axis, rank);
}

}  // namespace

void check_layout(std::string_view operation, std::string_view name, const ConstView& view) {
  if (!is_known(view.dtype)) {
    fail<DTypeError>(operation, ": ", name, " has dtype number ", static_cast<int>(view.dtype),
                     "; expected a member of DType");
  }
  bool valid = view.shape.size() == view.byte_strides.size();
  int64_t bytes = 2 * size_of(view.dtype);
  uint64_t span = 0;
  for (int i = 0; valid && i < view.rank(); ++i) {
    const int64_t steps = std::max<int64_t>(view.shape[i], 1) - 1;
    int64_t reach = 0;
    valid = view.shape[i] >= 0 && !__builtin_mul_overflow(bytes, steps + 1, &bytes) &&
            !__builtin_mul_overflow(steps, view.byte_strides[i], &reach);
    span += reach < 0 ? -static_cast<uint64_t>(reach) : reach;
    valid = valid && span < uint64_t{1} << 62;
  }
  if (!valid) {
    fail(operation, ": ", name, " has shape ", view.shape, " and strides ", view.byte_strides,
         "; expected a stride for each extent, no negative extent, and under 2^62 bytes");
  }
}

void check_data(std::string_view operation, std::string_view name, const void* data,
                const Dims& shape) {
  if (data == nullptr && element_count(shape) > 0) {
    fail(operation, ": the data of ", name, " is null; expected the elements of shape ", shape);
  }
}

void check_dtype(std::string_view operation, std::string_view name, DType dtype, DType expected) {
  if (dtype != expected) {
    fail<DTypeError>(operation, ": ", name, " has dtype ", dtype, "; expected ", expected);
  }
}

void check_shape(std::string_view operation, std::string_view name, const Dims& shape,
                 const Dims& expected) {
  if (shape != expected) fail(operation, ": ", name, " has shape ", shape, "; expected ", expected);
}

void check_broadcasts(std::string_view operation, std::string_view name, const ConstView& view,
                      const Dims& shape) {
  check_layout(operation, name, view);
  const int missing = shape.size() - view.rank();
  bool fits = missing >= 0;
  for (int i = 0; fits && i < view.rank(); ++i) {
    fits = view.shape[i] == 1 || view.shape[i] == shape[missing + i];
  }
  if (!fits) {
    fail(operation, ": ", name, " has shape ", view.shape, "; expected one that broadcasts to ",
         shape, ", the shape of x");
  }
}

void check_mask(std::string_view operation, std::string_view name, const ConstView& view,
                const Dims& shape) {
  check_broadcasts(operation, name, view, shape);
  if (is_float(view.dtype)) {
    fail<DTypeError>(operation, ": ", name, " has dtype ", view.dtype,
                     "; expected bool or an integer");
  }
}

void check_writable(std::string_view operation, std::string_view name, const View& view) {
  check_layout(operation, name, view);
  if (overlaps_itself(view)) {
    fail(operation, ": ", name, " has strides ", view.byte_strides,
         ", which make its elements overlap; expected each to have a place of its own");
  }
}

void refuse_void_slice(std::string_view operation) {
  fail(operation, ": a slice holds only NaN; expected at least one number in each");
}

int resolve_axis(std::string_view operation, int64_t axis, const Dims& shape) {
  const int rank = shape.size();
  if (axis < -rank || axis >= rank) refuse_axis(operation, axis, shape);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

AxisSet resolve_axes(std::string_view operation, const Axes& axes, const Dims& shape) {
  if (axes.is_all()) return ~AxisSet() >> (kMaxRank - shape.size());
  AxisSet set;
  for (const int64_t given : axes.list()) {
    const int axis = resolve_axis(operation, given, shape);
    if (set[axis]) {
      fail(operation, ": axes ", axes.list(), " name axis ", axis, " twice; expected each once");
    }
    set[axis] = true;
  }
  return set;
}

Dims resolve_permutation(const Dims& permutation, const Dims& shape) {
  Dims resolved;
  AxisSet seen;
  for (const int64_t given : permutation) {
    resolved.push_back(resolve_axis("transpose", given, shape));
    seen[resolved.back()] = true;
  }
  if (permutation.size() != shape.size() || seen != ~AxisSet() >> (kMaxRank - shape.size())) {
    fail("transpose: axes ", permutation, " are not a permutation; expected each of the ",
         shape.size(), " axes of shape ", shape, " once");
  }
  return resolved;
}

Dims shape_after(const Dims& shape, AxisSet reduced, bool keepdims) {
  Dims result;
  for (int i = 0; i < shape.size(); ++i) {
    if (!reduced[i] || keepdims) result.push_back(reduced[i] ? 1 : shape[i]);
  }
  return result;
}

int64_t slice_length(const Dims& shape, AxisSet reduced) {
  return element_count(shape_after(shape, ~reduced, false));
}

Dims kept_strides(std::string_view operation, std::string_view name, const ConstView& result,
                  const Dims& shape, AxisSet reduced) {
  const bool keepdims = result.rank() == shape.size();
  check_shape(operation, name, result.shape, shape_after(shape, reduced, keepdims));
  return keepdims ? shape_after(result.byte_strides, reduced, false) : result.byte_strides;
}

}  // namespace axfold
