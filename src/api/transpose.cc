#include "axfold/transpose.h"

#include <optional>

#include "api/checks.h"
#include "api/copy.h"
#include "api/device_copy.h"
#include "cpu/move.h"
#include "plan/tuning.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold {
namespace {

// Axis i of `to` is axis source_axes[i] of `from`.
void append_axes(AxisList& axes, const ConstView& from, const Dims& source_axes, const View& to) {
  for (int i = 0; i < to.rank(); ++i) {
    append_merged(axes, {to.shape[i], from.byte_strides[source_axes[i]], to.byte_strides[i]});
  }
}

class PreparedCopy {
 public:
  // Each element is `words` of the views' dtype.
  PreparedCopy(std::string_view operation, const ConstView& from, const Dims& source_axes,
               const View& to, int64_t words, const Context& context)
      : operation_(operation),
        conversion_{encoding_of(from), encoding_of(to)},
        from_footprint_(footprint_of(from)),
        to_footprint_(footprint_of(to)) {
    if (element_count(to.shape) == 0 || words == 0) return;
    const int64_t word = size_of(to.dtype);
    from_footprint_.end += (words - 1) * word;
    to_footprint_.end += (words - 1) * word;
    append_axes(axes_, from, source_axes, to);
    append_merged(axes_, {words, word, word});
    copy_.emplace(axes_, conversion_, context);
  }

  void run(const void* from, void* to, const Context& context) const {
    if (!copy_) return;
    check_planned_device(operation_, copy_->is_on_gpu(), context);
    if (from == nullptr || to == nullptr) {
      fail(operation_, ": the data of ", to == nullptr ? "out" : "x",
           " is null; expected its elements");
    }
    if (is_gpu(context)) {
      cuda::check_reachable(operation_, "x", from, context.stream);
      cuda::check_reachable(operation_, "out", to, context.stream);
    }
    if (!may_overlap(from, from_footprint_, to, to_footprint_)) {
      return copy_->run(bytes_of(from), bytes_of(to), context);
    }
    AxisList axes = axes_;
    const Detour detour(axes, conversion_.to, 1, context);
    DeviceCopy(axes, conversion_, context).run(bytes_of(from), detour.data(0), detour.context());
    detour.deliver(0, bytes_of(to));
  }

  size_t scratch_bytes() const { return copy_ ? copy_->scratch_bytes() : 0; }
  std::string describe() const {
    return text(operation_, ": ", copy_ ? copy_->describe() : "no elements");
  }

 private:
  std::string_view operation_;
  Conversion conversion_;
  Footprint from_footprint_;
  Footprint to_footprint_;
  AxisList axes_;
  std::optional<DeviceCopy> copy_;  // none if there are no elements
};

Dims permuted(const Dims& shape, const Dims& source_axes) {
  Dims result;
  for (const int64_t axis : source_axes) result.push_back(shape[axis]);
  return result;
}

PreparedCopy prepare(const ConstView& x, const Dims& permutation, DType dtype, const View& out,
                     int64_t words, const Context& context) {
  check_layout("transpose", "x", x);
  const Dims source_axes = resolve_permutation(permutation, x.shape);
  check_dtype("transpose", "out", out.dtype, dtype);
  check_shape("transpose", "out", out.shape, permuted(x.shape, source_axes));
  if (words > 0) check_writable("transpose", "out", out);
  return {"transpose", x, source_axes, out, words, context};
}

}  // namespace

Dims transposed_shape(const Dims& shape, const Dims& permutation) {
  return permuted(shape, resolve_permutation(permutation, shape));
}

void transpose(const ConstView& x, const Dims& permutation, const View& out,
               const Context& context) {
  prepare(x, permutation, x.dtype, out, 1, context).run(x.data, out.data, context);
}

void transpose(const ConstView& x, const Dims& permutation, DType dtype, const View& out,
               const Context& context) {
  prepare(x, permutation, dtype, out, 1, context).run(x.data, out.data, context);
}

void transpose_records(const ConstView& x, const Dims& permutation, const View& out,
                       int64_t record_bytes, const Context& context) {
  prepare(x, permutation, x.dtype, out, record_bytes / size_of(x.dtype), context)
      .run(x.data, out.data, context);
}

void transpose_into_new(const ConstView& x, const Dims& source_axes, const View& out,
                        int64_t record_bytes, const Context& context) {
  const int64_t bytes = element_count(out.shape) * record_bytes;
  // Up to that size, a plan would be one block on one thread.
  if (is_gpu(context) || bytes == 0 || bytes > tuning::thresholds.cached_block.bytes ||
      x.byte_swapped != out.byte_swapped) {
    return transpose_records(x, source_axes, out, record_bytes, context);
  }
  AxisList axes;
  append_axes(axes, x, source_axes, out);
  cpu::MoveAhead idle;
  cpu::move_block(bytes_of(x.data), bytes_of(out.data), axes, record_bytes, idle);
}

void copy(const ConstView& from, const View& to, const Context& context) {
  check_layout("copy", "x", from);
  check_writable("copy", "out", to);
  check_shape("copy", "out", to.shape, from.shape);
  Dims same_axes;
  for (int i = 0; i < to.rank(); ++i) same_axes.push_back(i);
  PreparedCopy("copy", from, same_axes, to, 1, context).run(from.data, to.data, context);
}

bool copy_with_cudnn(const ConstView& from, const View& to, const Context& context) {
  return cuda::copy_with_cudnn(from, to, context);
}

struct TransposePlan::Impl {
  PreparedCopy prepared;
};

TransposePlan::TransposePlan(const ConstView& x, const Dims& permutation, const View& out,
                             const Context& context)
    : impl_(new Impl{prepare(x, permutation, x.dtype, out, 1, context)}) {}

void TransposePlan::run(const void* x, void* out, const Context& context) const {
  impl_->prepared.run(x, out, context);
}

size_t TransposePlan::scratch_bytes() const { return impl_->prepared.scratch_bytes(); }

std::string TransposePlan::describe() const { return impl_->prepared.describe(); }

}  // namespace axfold
