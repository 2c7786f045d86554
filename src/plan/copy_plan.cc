#include "plan/copy_plan.h"

#include <algorithm>
#include <sstream>

#include "plan/tuning.h"

namespace axfold {
namespace {

// Grows blocks along the axes that lie innermost by `stride`, until they span `elements` of them.
void grow_run(CopyPlan& plan, int64_t Axis::*stride, int64_t elements, int64_t line) {
  PerAxis<int> order;
  for (int i = 0; i < plan.axes.size(); ++i) {
    if (plan.axes[i].*stride != 0) order.push_back(i);
  }
  sort_descending(order, [&](int i) { return -std::abs(plan.axes[i].*stride); });
  int64_t run = 1;
  for (const int axis : order) {
    if (!plan.blocks.lengthen(axis, ceil_div(elements, run), run == 1 ? line : 1)) return;
    run *= plan.axes[axis].extent;
  }
}

}  // namespace

void simplify_by_destination(AxisList& axes, Offsets& origin) {
  for (Axis& axis : axes) {
    if (axis.to < 0) reverse(axis, origin);
  }
  sort_descending(axes, [](const Axis& axis) { return axis.to; });
  merge_neighbours(axes);
}

CopyPlan plan_copy(const AxisList& axes, const CopyTraits& traits, int threads) {
  CopyPlan plan;
  plan.axes = axes;
  simplify_by_destination(plan.axes, plan.origin);
  const int64_t elements = volume_of(plan.axes);
  const int64_t bytes = std::max(traits.from_bytes, traits.to_bytes);
  if (elements * bytes <= tuning::kCopyBlockBytes) {
    for (const Axis& axis : plan.axes) plan.blocks.add_axis(axis.extent, axis.extent);
    return plan;
  }

  plan.workers = tuning::workers_for(elements * (traits.from_bytes + traits.to_bytes), threads);
  for (const Axis& axis : plan.axes) plan.blocks.add_axis(axis.extent);
  const int64_t line = ceil_div(64, bytes);
  grow_run(plan, &Axis::from, ceil_div(tuning::kSourceRunBytes, bytes), line);
  grow_run(plan, &Axis::to, ceil_div(tuning::kDestinationRunBytes, bytes), line);
  plan.blocks.grow_outward(tuning::kCopyBlockBytes / bytes, line);

  if (plan.axes.empty()) return plan;
  const Axis& inner = plan.axes.back();
  plan.streams =
      elements * traits.to_bytes >= tuning::kStreamingBytes && inner.to == traits.to_bytes;
  const bool has_long_runs =
      inner.from == inner.to && inner.extent * inner.to >= tuning::kDestinationRunBytes;
  plan.buffered = plan.streams && (traits.converts || !has_long_runs);
  return plan;
}

std::string describe(const CopyPlan& plan) {
  std::ostringstream text;
  text << plan.blocks.count() << " blocks on " << plan.workers << " workers"
       << (plan.buffered ? ", buffered" : "") << (plan.streams ? ", streamed [" : " [");
  for (int i = 0; i < plan.axes.size(); ++i) {
    const Axis& axis = plan.axes[i];
    text << (i > 0 ? ", " : "") << axis.extent << " @" << axis.from << '>' << axis.to;
    if (!plan.blocks.is_whole(i)) text << " by " << plan.blocks[i].piece;
  }
  text << ']';
  return text.str();
}

}  // namespace axfold
