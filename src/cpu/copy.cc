#include "cpu/copy.h"

#include "cpu/dispatch.h"
#include "cpu/move.h"
#include "cpu/tasks.h"

namespace axfold::cpu {

Copy::Copy(const AxisList& axes, const Conversion& conversion, int threads)
    : conversion_(conversion),
      plan_(plan_copy(
          axes,
          {size_of(conversion.from.dtype), size_of(conversion.to.dtype), !conversion.is_plain()},
          threads)) {
  const int64_t elements = round_up(plan_.blocks.volume(), kCacheLine);
  if (plan_.buffered) buffer_bytes_ = elements * size_of(conversion.to.dtype);
  worker_bytes_ = buffer_bytes_ + (conversion.is_plain() ? 0 : elements * kStagingBytes);
}

void Copy::run(const std::byte* from, std::byte* to, const Context& context) const {
  const Scratch scratch(context, scratch_bytes());
  for_each_task(context, plan_.workers, plan_.blocks.count(), [&](int worker, int64_t block) {
    copy_block(from + plan_.origin.from, to + plan_.origin.to, block,
               scratch.data() + worker * worker_bytes_);
  });
  if (plan_.streams) kernels().flush_streams();
}

void Copy::copy_block(const std::byte* from, std::byte* to, int64_t index,
                      std::byte* scratch) const {
  const int64_t bytes = size_of(conversion_.to.dtype);
  AxisList axes = plan_.axes;
  const Offsets corner = crop(axes, plan_.blocks.box(index));
  from += corner.from;
  to += corner.to;
  if (!plan_.streams) return stage_block(from, to, axes, conversion_, scratch);
  if (plan_.buffered) {
    AxisList gather = axes;
    make_dense(gather, &Axis::to, bytes);
    stage_block(from, scratch, gather, conversion_, scratch + buffer_bytes_);
    make_dense(axes, &Axis::from, bytes);
    from = scratch;
  }
  stream_block(from, to, axes, bytes);
}

}  // namespace axfold::cpu
