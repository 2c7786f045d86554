// Argument checks. Each takes the operation's name and the argument's, for its message.
#pragma once

#include <string_view>

#include "axfold/view.h"
#include "plan/slices.h"

namespace axfold {

// Of the layout alone: a known dtype, a stride for each extent, and sizes that fit 63 bits.
void check_layout(std::string_view operation, std::string_view name, const ConstView& view);
void check_data(std::string_view operation, std::string_view name, const void* data,
                const Dims& shape);
void check_dtype(std::string_view operation, std::string_view name, DType dtype, DType expected);
void check_shape(std::string_view operation, std::string_view name, const Dims& shape,
                 const Dims& expected);

void check_broadcasts(std::string_view operation, std::string_view name, const ConstView& view,
                      const Dims& shape);
// That, and that it holds bools or integers.
void check_mask(std::string_view operation, std::string_view name, const ConstView& view,
                const Dims& shape);

// An output may not repeat an element, since threads would race for it.
void check_writable(std::string_view operation, std::string_view name, const View& view);

[[noreturn]] void refuse_void_slice(std::string_view operation);

// Counts from the front.
int resolve_axis(std::string_view operation, int64_t axis, const Dims& shape);
AxisSet resolve_axes(std::string_view operation, const Axes& axes, const Dims& shape);
Dims resolve_permutation(const Dims& permutation, const Dims& shape);

Dims shape_after(const Dims& shape, AxisSet reduced, bool keepdims);
int64_t slice_length(const Dims& shape, AxisSet reduced);

// The strides of a reduction's result along the kept axes, whether or not it keeps the others.
Dims kept_strides(std::string_view operation, std::string_view name, const ConstView& result,
                  const Dims& shape, AxisSet reduced);

}  // namespace axfold
