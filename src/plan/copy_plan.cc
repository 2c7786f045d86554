#include "plan/copy_plan.h"

#include <algorithm>
#include <bit>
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

// Takes a matrix from the axes, if the source is a few cache lines wide and few lines of the
// destination would be left partial. An axis that could extend either side goes to the shorter.
bool take_matrix(CopyPlan& plan, int64_t bytes) {
  AxisList axes = plan.axes;
  if (axes.back().from == bytes && axes.back().to == bytes) bytes *= take_innermost(axes).extent;
  if (bytes > 8 || !std::has_single_bit<uint64_t>(bytes)) return false;

  Matrix& matrix = plan.matrix;
  matrix.bytes = bytes;
  const auto next = [&](const AxisList& side, int64_t Axis::*dense) {
    return std::ranges::find(axes, volume_of(side) * bytes, dense);
  };
  const auto extend = [&](AxisList& side, int64_t Axis::*dense) {
    const Axis* const found = next(side, dense);
    if (found == axes.end() || volume_of(side) * bytes >= thresholds.streamed_block.source_run)
      return false;
    side.push_back(take(axes, static_cast<int>(found - axes.begin())));
    std::rotate(side.begin(), side.end() - 1, side.end());
    return true;
  };
  const auto extend_rows = [&] { return extend(matrix.rows, &Axis::to); };
  const auto extend_columns = [&] { return extend(matrix.columns, &Axis::from); };
  if (!extend_rows() || !extend_columns()) return false;
  while (volume_of(matrix.rows) <= 2 * volume_of(matrix.columns)
             ? extend_rows() || extend_columns()
             : extend_columns() || extend_rows()) {
  }

  const int64_t row_bytes = volume_of(matrix.rows) * bytes;
  matrix.wraps = row_bytes < thresholds.streamed_row_bytes;
  if (matrix.wraps) {
    while (matrix.columns.size() > 1) axes.push_back(take(matrix.columns, 0));
    const Axis& across = matrix.columns[0];
    // Rows that are ragged, or of one line, would turn more squares than they write.
    const bool has_whole_lines = row_bytes % 64 == 0 && row_bytes > 64;
    if (across.to != row_bytes || !has_whole_lines || bytes == 1 ||
        across.extent < thresholds.wrapped_columns) {
      return false;
    }
  }
  if (volume_of(matrix.columns) * bytes < thresholds.streamed_width_bytes) return false;
  plan.axes = axes;
  return true;
}

// Blocks that are cut along their rows end at a whole swath.
void cut_matrix(CopyPlan& plan, int64_t all_bytes) {
  const Matrix& matrix = plan.matrix;
  const tuning::BlockShape shape = thresholds.streamed_block;
  for (const Axis& axis : plan.axes) plan.blocks.add_axis(axis.extent);
  const int columns = plan.blocks.rank();
  plan.blocks.add_axis(matrix.streamed_columns() * matrix.bytes / 64);
  const int64_t rows = volume_of(matrix.rows);
  plan.blocks.add_axis(rows, matrix.wraps ? rows : 128 / matrix.bytes);
  const int64_t lines =
      std::min(shape.bytes, all_bytes / tuning::tasks_for(all_bytes, plan.workers)) / 64;
  const int64_t run = std::min(shape.source_run, tuning::kMostStreamedColumns * matrix.bytes);
  plan.blocks.lengthen(columns,
                       std::min(run / 64, ceil_div(lines, plan.blocks[columns + 1].piece)));
  plan.blocks.grow(columns + 1, std::min(lines, shape.destination_run * plan.blocks[columns].piece),
                   128 / matrix.bytes);
  for (int i = columns - 1; i >= 0 && plan.blocks.is_whole(i + 1) && plan.blocks.grow(i, lines);)
    --i;
}

Stores choose_stores(const AxisList& axes, const CopyTraits& traits) {
  const int64_t bytes = volume_of(axes) * traits.to_bytes;
  if (bytes < thresholds.streaming_bytes || axes.back().to != traits.to_bytes)
    return Stores::kCached;
  const Axis& inner = axes.back();
  if (!traits.converts && inner.from == inner.to &&
      inner.extent * inner.to >= thresholds.streamed_run_bytes) {
    return Stores::kRuns;
  }
  return bytes >= thresholds.buffering_bytes ? Stores::kBuffered : Stores::kCached;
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
    plan.is_one_block = true;
    return plan;
  }

  plan.workers = tuning::workers_for(elements * (traits.from_bytes + traits.to_bytes), threads);
  const int64_t least_streamed =
      bytes < 4 ? thresholds.streaming_bytes : thresholds.streamed_tiles_bytes;
  if (!traits.converts && elements * bytes >= least_streamed && take_matrix(plan, bytes)) {
    plan.stores = Stores::kTiles;
    cut_matrix(plan, elements * bytes);
    return plan;
  }
  for (const Axis& axis : plan.axes) plan.blocks.add_axis(axis.extent);
  plan.stores = choose_stores(plan.axes, traits);
  tuning::BlockShape shape =
      plan.stores == Stores::kCached ? thresholds.cached_block : thresholds.buffered_block;
  const int64_t line = 64 / bytes;
  // Where short runs move whole, a block is mostly their length, and has room for more of them.
  const Axis& inner = plan.axes.back();
  if (inner.from == traits.from_bytes && inner.extent * bytes >= 16)
    shape.source_run = shape.destination_run;
  grow_run(plan, &Axis::to, shape.destination_run / bytes, line);
  const int64_t source_run = grow_run(plan, &Axis::from, shape.source_run / bytes, line) * bytes;
  // Each block is planned anew, so a large copy that needs no scratch has larger ones.
  const int64_t roomy =
      traits.converts ? 0 : std::min(thresholds.task_bytes, elements * bytes / 16);
  plan.blocks.grow_outward(std::max(shape.bytes, roomy) / bytes, line);

  // Within the cache, the hardware does better alone unless tiles scatter the reads and writes.
  const bool is_large = elements * bytes >= thresholds.streaming_bytes;
  const bool has_tiles = source_run >= 256 && plan.axes.back().from >= 64;
  const bool fetches_tiles = has_tiles && elements * bytes >= thresholds.near_bytes;
  plan.fetches_source = is_large || fetches_tiles;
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
  if (plan.stores == Stores::kTiles) {
    text << " of " << volume_of(plan.matrix.rows) << " x " << volume_of(plan.matrix.columns)
         << (plan.matrix.wraps ? ", wrapping" : "");
  }
  return text.str();
}

}  // namespace axfold
