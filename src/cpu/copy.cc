#include "cpu/copy.h"

#include "cpu/dispatch.h"
#include "cpu/move.h"
#include "cpu/stream.h"
#include "cpu/tasks.h"
#include "plan/tuning.h"

namespace axfold::cpu {

Copy::Copy(const AxisList& axes, const Conversion& conversion, int threads)
    : conversion_(conversion),
      plan_(plan_copy(
          axes,
          {size_of(conversion.from.dtype), size_of(conversion.to.dtype), !conversion.is_plain()},
          threads)) {
  const int64_t elements = round_up(plan_.blocks.volume(), kCacheLine);
  if (plan_.stores == Stores::kBuffered) buffer_bytes_ = elements * size_of(conversion.to.dtype);
  worker_bytes_ = buffer_bytes_ + (conversion.is_plain() ? 0 : elements * kStagingBytes);
  if (plan_.stores == Stores::kTiles) worker_bytes_ = stream_tiles_scratch_bytes(plan_);
  plan_.workers = tuning::workers_within_budget(plan_.workers, worker_bytes_, volume_of(axes));
}

void Copy::run(const std::byte* from, std::byte* to, const Context& context) const {
  if (plan_.is_one_block && conversion_.is_plain()) {
    AxisList axes = plan_.axes;
    MoveAhead idle;
    return move_block(from + plan_.origin.from, to + plan_.origin.to, axes,
                      size_of(conversion_.to.dtype), idle);
  }
  const Scratch scratch(context, scratch_bytes());
  const int64_t block_bytes =
      plan_.blocks.volume() *
      (plan_.stores == Stores::kTiles ? kCacheLine : size_of(conversion_.to.dtype));
  for_each_block(context, plan_.workers, plan_.blocks.count(), block_bytes,
                 [&](int worker, int64_t block) {
                   copy_block(from + plan_.origin.from, to + plan_.origin.to, block,
                              scratch.data() + worker * worker_bytes_);
                 });
  if (plan_.stores != Stores::kCached) kernels().flush_streams();
}

void Copy::copy_block(const std::byte* from, std::byte* to, int64_t index,
                      std::byte* scratch) const {
  const int64_t bytes = size_of(conversion_.to.dtype);
  Box box = plan_.blocks.box(index);
  if (plan_.stores == Stores::kTiles) return stream_tiles(from, to, plan_, box, scratch);
  AxisList axes = plan_.axes;
  const Offsets corner = crop(axes, box);

  MoveAhead ahead;
  ahead.fetches_destination = !plan_.is_one_block && plan_.stores != Stores::kBuffered;
  if (plan_.fetches_source && plan_.blocks.advance(box)) {
    AxisList next = plan_.axes;
    const Offsets start = crop(next, box);
    ahead.source.aim_at_next(from + start.from, next, size_of(conversion_.from.dtype));
  }

  from += corner.from;
  to += corner.to;
  if (plan_.stores == Stores::kCached)
    return stage_block(from, to, axes, conversion_, scratch, ahead);
  if (plan_.stores == Stores::kRuns) return stream_runs(from, to, axes, bytes, ahead);
  AxisList gather = axes;
  make_dense(gather, &Axis::to, bytes);
  stage_block(from, scratch, gather, conversion_, scratch + buffer_bytes_, ahead);
  make_dense(axes, &Axis::from, bytes);
  stream_runs(scratch, to, axes, bytes, ahead);
}

}  // namespace axfold::cpu
