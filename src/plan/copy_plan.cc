#include "plan/copy_plan.h"

#include <algorithm>
#include <sstream>

#include "plan/tuning.h"

namespace axfold {
namespace {

using tuning::thresholds;

// Grows blocks along the axes that lie innermost by `stride`, until they span `elements` of them.
// Returns how many they do span.
int64_t grow_run(CopyPlan& plan, int64_t Axis::*stride, int64_t elements, int64_t line) {
  PerAxis<int> order;
  for (int i = 0; i < plan.axes.size(); ++i) {
    if (plan.axes[i].*stride != 0) order.push_back(i);
  }
  sort_descending(order, [&](int i) { return -std::abs(plan.axes[i].*stride); });
  int64_t run = 1;
  for (const int axis : order) {
    if (!plan.blocks.lengthen(axis, ceil_div(elements, run), run == 1 ? line : 1))
      return run * plan.blocks[axis].piece;
    run *= plan.axes[axis].extent;
  }
  return run;
}

// Whether a transpose can write whole cache lines, each from its own tile.
bool has_even_rows(const AxisList& axes, int64_t bytes) {
  const Axis& along = axes.back();
  const auto is_across = [&](const Axis& axis) {
    return axis.from == bytes && axis.extent * bytes >= 64;
  };
  const auto is_even = [](const Axis& axis) { return axis.to % 64 == 0; };
  return along.extent * bytes % 64 == 0 && std::any_of(axes.begin(), axes.end() - 1, is_across) &&
         std::all_of(axes.begin(), axes.end() - 1, is_even);
}

Stores choose_stores(const AxisList& axes, const CopyTraits& traits) {
  const int64_t bytes = volume_of(axes) * traits.to_bytes;
  if (bytes < thresholds.streaming_bytes || axes.back().to != traits.to_bytes)
    return Stores::kCached;
  const Axis& inner = axes.back();
  if (!traits.converts) {
    if (inner.from == inner.to && inner.extent * inner.to >= thresholds.streamed_run_bytes)
      return Stores::kRuns;
    if (inner.from != inner.to && has_even_rows(axes, traits.to_bytes)) return Stores::kTiles;
  }
  return bytes >= thresholds.buffering_bytes ? Stores::kBuffered : Stores::kCached;
}

tuning::BlockShape shape_for(const CopyPlan& plan) {
  if (plan.stores == Stores::kCached) return thresholds.cached_block;
  if (plan.stores != Stores::kTiles) return thresholds.buffered_block;
  // Short rows are kept whole, so that the lines which neighbours share can be streamed too.
  const int64_t row = plan.axes.back().extent * plan.axes.back().to;
  if (row > tuning::kWholeRowBytes) return thresholds.streamed_block;
  return {thresholds.streamed_block.bytes / row, row, thresholds.streamed_block.bytes};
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
  if (elements * bytes <= thresholds.cached_block.bytes) {
    for (const Axis& axis : plan.axes) plan.blocks.add_axis(axis.extent, axis.extent);
    return plan;
  }

  plan.workers = tuning::workers_for(elements * (traits.from_bytes + traits.to_bytes), threads);
  for (const Axis& axis : plan.axes) plan.blocks.add_axis(axis.extent);
  plan.stores = choose_stores(plan.axes, traits);
  const tuning::BlockShape shape = shape_for(plan);
  const int64_t line = 64 / bytes;
  grow_run(plan, &Axis::to, shape.destination_run / bytes, line);
  const int64_t source_run = grow_run(plan, &Axis::from, shape.source_run / bytes, line) * bytes;
  plan.blocks.grow_outward(shape.bytes / bytes, line);

  // Within the cache, the hardware does better alone unless tiles scatter the reads and writes.
  const bool is_large = elements * bytes >= thresholds.streaming_bytes;
  const bool has_tiles = source_run >= 256 && plan.axes.back().from >= 64;
  const bool fetches_tiles = has_tiles && elements * bytes >= thresholds.lookahead_bytes;
  plan.fetches_source = is_large || fetches_tiles;
  plan.fetches_destination = fetches_tiles && plan.stores == Stores::kCached;
  return plan;
}

std::string describe(const CopyPlan& plan) {
  constexpr const char* kStores[] = {"", ", streamed in runs", ", streamed in tiles", ", buffered"};
  std::ostringstream text;
  text << plan.blocks.count() << " blocks on " << plan.workers << " workers"
       << kStores[static_cast<int>(plan.stores)]
       << (plan.fetches_source ? ", fetching ahead [" : " [");
  for (int i = 0; i < plan.axes.size(); ++i) {
    const Axis& axis = plan.axes[i];
    text << (i > 0 ? ", " : "") << axis.extent << " @" << axis.from << '>' << axis.to;
    if (!plan.blocks.is_whole(i)) text << " by " << plan.blocks[i].piece;
  }
  text << ']';
  return text.str();
}

}  // namespace axfold
