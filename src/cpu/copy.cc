#include "cpu/copy.h"

#include "cpu/dispatch.h"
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
  plan_.workers =
      tuning::workers_within_budget(plan_.workers, worker_bytes_, volume_of(plan_.axes));
}

void Copy::run(const std::byte* from, std::byte* to, const Context& context) const {
  const Scratch scratch(context, scratch_bytes());
  const int64_t block_bytes = plan_.blocks.volume() * size_of(conversion_.to.dtype);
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
  AxisList axes = plan_.axes;
  const Offsets corner = crop(axes, box);
  const Span along = box.empty() ? Span{0, 1} : box.back();

  Lookaheads ahead;
  if (plan_.fetches_source && plan_.blocks.advance(box)) {
    AxisList next = plan_.axes;
    const Offsets start = crop(next, box);
    ahead.from = Lookahead(from + start.from, next, &Axis::from, size_of(conversion_.from.dtype));
    if (plan_.fetches_destination) ahead.to = Lookahead(to + start.to, next, &Axis::to, bytes);
  }

  from += corner.from;
  to += corner.to;
  switch (plan_.stores) {
    case Stores::kCached:
      return stage_block(from, to, axes, conversion_, scratch, ahead);
    case Stores::kRuns:
      return stream_runs(from, to, axes, bytes, ahead);
    case Stores::kTiles:
      return stream_tiles(from, to, axes, bytes, along.start == 0,
                          along.start + along.extent == plan_.axes.back().extent, ahead);
    case Stores::kBuffered: {
      AxisList gather = axes;
      make_dense(gather, &Axis::to, bytes);
      stage_block(from, scratch, gather, conversion_, scratch + buffer_bytes_, ahead);
      make_dense(axes, &Axis::from, bytes);
      return stream_runs(scratch, to, axes, bytes, ahead);
    }
  }
}

}  // namespace axfold::cpu
