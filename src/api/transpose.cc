#include "axfold/transpose.h"

#include <optional>

#include "api/checks.h"
#include "api/copy.h"
#include "api/devices.h"
#include "cpu/copy.h"
#include "cpu/tasks.h"
#include "cuda/backend.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold {
namespace {

class PreparedCopy {
 public:
  // Axis i of `to` is axis source_axes[i] of `from`. Each element is `words` of the views' dtype.
  PreparedCopy(std::string_view operation, const ConstView& from, const Dims& source_axes,
               const View& to, int64_t words, const Context& context)
      : operation_(operation),
        conversion_{cpu::encoding_of(from), cpu::encoding_of(to)},
        from_footprint_(footprint_of(from)),
        to_footprint_(footprint_of(to)) {
    if (element_count(to.shape) == 0 || words == 0) return;
    const int64_t word = size_of(to.dtype);
    from_footprint_.end += (words - 1) * word;
    to_footprint_.end += (words - 1) * word;
    AxisList axes;
    for (int i = 0; i < to.rank(); ++i) {
      append_merged(axes, {to.shape[i], from.byte_strides[source_axes[i]], to.byte_strides[i]});
    }
    append_merged(axes, {words, word, word});
    if (is_gpu(context)) {
      on_gpu_ = cuda::plan_copy(axes, conversion_);
    } else {
      copy_.emplace(axes, conversion_, cpu::threads_of(context));
    }
  }

  void run(const void* from, void* to, const Context& context) const {
    if (!copy_ && !on_gpu_) return;
    check_planned_device(operation_, !copy_, context);
    if (from == nullptr || to == nullptr) {
      fail(operation_, ": the data of ", to == nullptr ? "out" : "x",
           " is null; expected its elements");
    }
    const bool overlaps = may_overlap(from, from_footprint_, to, to_footprint_);
    if (on_gpu_) {
      cuda::check_reachable(operation_, "x", from, context.stream);
      cuda::check_reachable(operation_, "out", to, context.stream);
      if (overlaps) return on_gpu_->run_aside(bytes_of(from), {bytes_of(to)}, context);
      return on_gpu_->run(bytes_of(from), {bytes_of(to)}, context);
    }
    if (!overlaps) return copy_->run(bytes_of(from), bytes_of(to), context);
    const CopyPlan& plan = copy_->plan();
    AxisList there = plan.axes;
    AxisList back = plan.axes;
    make_dense(back, &Axis::from, size_of(conversion_.to.dtype));
    const Buffer aside(make_dense(there, &Axis::to, size_of(conversion_.to.dtype)));
    const Context own_scratch{.executor = context.executor};
    cpu::Copy(there, conversion_, plan.workers)
        .run(bytes_of(from) + plan.origin.from, aside.data(), own_scratch);
    cpu::Copy(back, {conversion_.to, conversion_.to}, plan.workers)
        .run(aside.data(), bytes_of(to) + plan.origin.to, own_scratch);
  }

  size_t scratch_bytes() const {
    return copy_ ? cpu::Scratch::with_padding(copy_->scratch_bytes()) : 0;
  }
  std::string describe() const {
    if (on_gpu_) return text(operation_, ": ", on_gpu_->describe());
    return text(operation_, ": ", copy_ ? axfold::describe(copy_->plan()) : "no elements");
  }

 private:
  std::string_view operation_;
  cpu::Conversion conversion_;
  Footprint from_footprint_;
  Footprint to_footprint_;
  // One of these, or neither if there are no elements.
  std::optional<cpu::Copy> copy_;
  std::shared_ptr<const cuda::Task> on_gpu_;
};

Dims permuted(const Dims& shape, const Dims& source_axes) {
  Dims result;
  for (const int64_t axis : source_axes) result.push_back(shape[axis]);
  return result;
}

PreparedCopy prepare(const ConstView& x, const Dims& permutation, const View& out, int64_t words,
                     const Context& context) {
  check_layout("transpose", "x", x);
  const Dims source_axes = resolve_permutation(permutation, x.shape);
  check_dtype("transpose", "out", out.dtype, x.dtype);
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
  prepare(x, permutation, out, 1, context).run(x.data, out.data, context);
}

void transpose_records(const ConstView& x, const Dims& permutation, const View& out,
                       int64_t record_bytes, const Context& context) {
  prepare(x, permutation, out, record_bytes / size_of(x.dtype), context)
      .run(x.data, out.data, context);
}

void copy(const ConstView& from, const View& to, const Context& context) {
  check_layout("copy", "x", from);
  check_writable("copy", "out", to);
  check_shape("copy", "out", to.shape, from.shape);
  Dims same_axes;
  for (int i = 0; i < to.rank(); ++i) same_axes.push_back(i);
  PreparedCopy("copy", from, same_axes, to, 1, context).run(from.data, to.data, context);
}

struct TransposePlan::Impl {
  PreparedCopy prepared;
};

TransposePlan::TransposePlan(const ConstView& x, const Dims& permutation, const View& out,
                             const Context& context)
    : impl_(new Impl{prepare(x, permutation, out, 1, context)}) {}

void TransposePlan::run(const void* x, void* out, const Context& context) const {
  impl_->prepared.run(x, out, context);
}

size_t TransposePlan::scratch_bytes() const { return impl_->prepared.scratch_bytes(); }

std::string TransposePlan::describe() const { return impl_->prepared.describe(); }

}  // namespace axfold
