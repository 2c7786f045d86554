#include "axfold/topk.h"

#include <cstring>

#include "api/copy.h"
#include "api/quantile_spec.h"
#include "api/selection.h"
#include "cpu/float_mode.h"
#include "cpu/select/reader.h"
#include "cpu/select/topk.h"

namespace axfold {
namespace {

// Calls visit(the offsets of a place in the three, its index).
void for_each_index(const cpu::SelectViews& views, const auto& visit) {
  const ConstView& indices = *views[cpu::kX];
  const cpu::Window all{shared_axes(views), {}, element_count(indices.shape)};
  all.for_each([&](int64_t /*place*/, const cpu::SelectOffsets& at) {
    uint64_t bits = 0;
    std::memcpy(&bits, bytes_of(indices.data) + at[cpu::kX], sizeof bits);
    visit(at, static_cast<int64_t>(indices.byte_swapped ? __builtin_bswap64(bits) : bits));
  });
}

}  // namespace

void topk(const ConstView& x, int64_t k, int64_t axis, const View& values, const View& indices,
          const TopkOptions& options, const Context& given) {
  constexpr std::string_view kOperation = "topk";
  check_on_cpu(kOperation, given);
  const int along = check_topk(x, k, axis);
  check_placed(kOperation, "x", x, given);
  Dims shape = x.shape;
  shape[along] = k;
  const auto check_output = [&](std::string_view name, const View& out, DType dtype) {
    check_writable(kOperation, name, out);
    check_shape(kOperation, name, out.shape, shape);
    check_dtype(kOperation, name, out.dtype, dtype);
    check_placed(kOperation, name, out, given);
  };
  check_output("values", values, x.dtype);
  check_output("indices", indices, DType::kInt64);
  if (element_count(shape) == 0) return;

  const cpu::ExactComparisons subnormals_count(true);
  const Context context = without_scratch(given);
  write_apart(values, may_overlap(x, values), context, [&](const View& own_values) {
    write_apart(indices, may_overlap(x, indices), context, [&](const View& own_indices) {
      cpu::find_topk({x, along, k, options.largest, own_values, own_indices}, context);
    });
  });
}

void topk_backward(const ConstView& indices, int64_t axis, const ConstView& dy, const View& dx,
                   const Context& given) {
  constexpr std::string_view kOperation = "topk_backward";
  check_on_cpu(kOperation, given);
  check_layout(kOperation, "indices", indices);
  check_layout(kOperation, "dy", dy);
  check_writable(kOperation, "dx", dx);
  const int along = resolve_axis(kOperation, axis, dx.shape);
  Dims shape = dx.shape;
  if (dy.rank() == dx.rank()) shape[along] = dy.shape[along];
  check_shape(kOperation, "dy", dy.shape, shape);
  check_shape(kOperation, "indices", indices.shape, shape);
  check_dtype(kOperation, "indices", indices.dtype, DType::kInt64);
  check_dtype(kOperation, "dy", dy.dtype, dx.dtype);
  if (!is_float(dx.dtype)) {
    fail<DTypeError>(kOperation, ": dx has dtype ", dx.dtype, "; expected a float type");
  }
  check_placed(kOperation, "indices", indices, given);
  check_placed(kOperation, "dy", dy, given);
  check_placed(kOperation, "dx", dx, given);
  const int64_t length = dx.shape[along];
  for_each_index({nullptr, nullptr, nullptr, nullptr, &indices},
                 [&](const auto& /*at*/, int64_t index) {
                   if (index < 0 || index >= length) {
                     fail(kOperation, ": an index is ", index, "; expected 0 to ", length - 1);
                   }
                 });
  if (element_count(dx.shape) == 0) return;

  const Context context = without_scratch(given);
  write_apart(
      dx, may_overlap(indices, dx) || may_overlap(dy, dx), context, [&](const View& target) {
        fill(target, 0, context);
        ConstView starts = target;
        starts.byte_strides[along] = 0;
        const int64_t bytes = size_of(dx.dtype);
        for_each_index(
            {&starts, &dy, nullptr, nullptr, &indices}, [&](const auto& at, int64_t index) {
              std::byte* const to =
                  bytes_of(target.data) + at[cpu::kOut] + index * target.byte_strides[along];
              std::memcpy(to, bytes_of(dy.data) + at[cpu::kSecond], bytes);
              if (dy.byte_swapped != target.byte_swapped) std::reverse(to, to + bytes);
            });
      });
}

std::string describe_topk(const ConstView& x, int64_t k, int64_t axis, const Context& context) {
  const int along = check_topk(x, k, axis);
  if (element_count(x.shape) == 0 || k == 0) return "nothing to select";
  const cpu::SliceReader reader({nullptr, nullptr, nullptr, nullptr, &x}, AxisSet().set(along),
                                x.dtype);
  return plan_topk(reader.shape(cpu::threads_of(context)), k).describe();
}

}  // namespace axfold
