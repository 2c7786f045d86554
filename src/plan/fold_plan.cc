#include "plan/fold_plan.h"

#include <algorithm>
#include <bit>
#include <sstream>

#include "plan/order.h"
#include "plan/tuning.h"

namespace axfold {
namespace {

using tuning::thresholds;

// Whether neighbouring outputs lie closer together than the steps of one.
bool has_columns(const AxisList& kept, const AxisList& steps) {
  return !kept.empty() &&
         (steps.empty() || depth_in_source(kept.back()) < depth_in_source(steps.back()));
}

// Sorts the reduced axes into strands and steps. Unless the order is free, nothing of the kept axes
// or of the machine may count.
void deal_strands(FoldPlan& plan, const FoldTraits& traits) {
  const Slices& slices = plan.slices;
  Part& body = plan.body;
  body.origin = slices.reduced_origin;
  body.steps = slices.reduced;

  int64_t strands = order::strands(traits.element_bytes);
  // A row's strands are cheap to merge. Those between which other outputs lie are not.
  const bool is_row = !body.steps.empty() && body.steps.back().from == traits.in_bytes;
  int64_t least_steps = is_row ? order::kRowStepsForStrands : order::kStepsForStrands;
  if (traits.order_free) {
    const int64_t run = has_columns(slices.kept, slices.reduced) ? slices.kept.back().extent : 1;
    if (run * traits.element_bytes >= order::kWideStrideBytes) return;
    strands = std::max(strands, traits.vector_cells);
    if (is_row) {
      least_steps = std::max(tuning::kFreeStepsForStrands,
                             tuning::kFreeRowBytesForStrands / (strands * traits.element_bytes));
    }
  }

  int64_t remaining = slices.count;
  while (!body.steps.empty() && body.strand_count < strands) {
    Axis& inner = body.steps.back();
    const bool is_short = inner.extent <= order::kMostWholeStrands &&
                          inner.extent * body.strand_count <= order::kMostWholeStrands;
    if (is_short && inner.from <= order::kDenseStrideBytes * body.strand_count &&
        remaining >= inner.extent * order::kGroup) {
      remaining /= inner.extent;
      body.strand_count *= inner.extent;
      body.strands.push_back(take_innermost(body.steps));
      continue;
    }
    if (inner.from >= order::kWideStrideBytes || inner.extent < strands ||
        remaining < strands * least_steps) {
      return;
    }

    const int64_t steps = inner.extent / strands;
    if (const int64_t rest = inner.extent - steps * strands; rest > 0) {
      plan.has_tail = true;
      plan.tail = body;
      plan.tail.steps.back().extent = rest;
      plan.tail.origin.from += steps * strands * inner.from;
      plan.tail.origin.to += steps * strands * inner.to;
    }
    body.strands.push_back({strands, inner.from, inner.to});
    body.strand_count *= strands;
    inner = {steps, inner.from * strands, inner.to * strands};
  }
}

// Between two visits to its state, a cell takes the steps of the last axis. If those are few, and
// far enough apart to be read in separate passes, the longest axis goes last instead.
void lengthen_steps(AxisList& steps) {
  if (steps.size() < 2 || steps.back().extent > order::kFewSteps ||
      steps.back().from < order::kApartStrideBytes)
    return;
  Axis* const longest = std::ranges::max_element(steps, {}, &Axis::extent);
  if (longest->extent >= order::kGroup) std::rotate(longest, longest + 1, steps.end());
}

void cut_bands(FoldPlan& plan, int64_t outputs, int64_t granule) {
  plan.bands.clear();
  for (const Axis& axis : plan.slices.kept) plan.bands.add_axis(axis.extent);
  plan.bands.grow_outward(outputs, outputs >= granule ? granule : 1);
}

void cut_chunks(FoldPlan& plan, int64_t chunks) {
  const AxisList& steps = plan.body.steps;
  int64_t total = 1;
  for (int i = 0; i < steps.size(); ++i) {
    plan.chunks.add_axis(steps[i].extent, i == steps.size() - 1 ? order::kGroup : 1);
    total *= steps[i].extent;
  }
  const int64_t each = chunks == 1 ? total : round_up(ceil_div(total, chunks), order::kGroup);
  plan.chunks.grow_outward(each, order::kGroup);
}

// Bands are as large as the states' cache allows. When that leaves too few for the workers, the
// chunks become tasks; failing that, the bands shrink.
void cut_tasks(FoldPlan& plan, const FoldTraits& traits, int threads) {
  const Slices& slices = plan.slices;
  const int64_t strands = plan.body.strand_count;
  const bool columns = has_columns(slices.kept, plan.body.steps);
  const int64_t elements = slices.outputs * std::max<int64_t>(slices.count, 1);
  const int64_t bytes = std::min(elements, int64_t{1} << 40) * traits.in_bytes;
  plan.workers = tuning::workers_for(bytes, threads);
  plan.looks_ahead = bytes >= thresholds.lookahead_bytes;

  // States may outgrow L1 if that is what it takes to read columns in long runs.
  const int64_t output_bytes = strands * traits.state_bytes;
  int64_t outputs = slices.outputs;
  if (outputs > thresholds.state_bytes || outputs * output_bytes > thresholds.state_bytes) {
    const int64_t run =
        columns ? thresholds.column_run_bytes / std::max<int64_t>(slices.kept.back().from, 1) : 0;
    const int64_t wanted =
        std::max(thresholds.state_bytes, std::max(run, traits.vector_cells) * output_bytes);
    outputs = std::max<int64_t>(std::min(wanted, tuning::kMostStateBytes) / output_bytes, 1);
  }
  cut_bands(plan, outputs, traits.vector_cells);

  const int64_t bands = plan.bands.count();
  const int64_t wanted = tuning::tasks_for(bytes, plan.workers);
  if (!traits.order_free) {
    const AxisList& steps = plan.body.steps;
    const bool is_wide = !steps.empty() && order::is_wide(steps.back().from, strands);
    cut_chunks(plan, order::chunks(is_wide ? slices.count / strands : slices.count, is_wide));
  } else {
    // Rows are better shared out whole, and a chunk must be worth its merge.
    const bool enough_rows = !columns && slices.outputs >= wanted;
    const int64_t most = std::max<int64_t>(slices.count / (strands * 4 * order::kGroup), 1);
    cut_chunks(plan, enough_rows ? 1 : std::min(ceil_div(wanted, bands), most));
  }
  if (bands >= wanted) return;

  const int64_t chunks = plan.chunks.count();
  plan.split = chunks > 1 && (columns || slices.outputs < wanted) &&
               chunks * slices.outputs * traits.state_bytes <= tuning::kMostPartialBytes;
  const int64_t tasks_per_band = plan.split ? chunks : 1;
  if (bands * tasks_per_band >= wanted) return;
  // A narrower column band has shorter runs, so those are cut only until the shares are even.
  const int64_t tasks = columns ? round_up(bands * tasks_per_band, plan.workers) : wanted;
  const int64_t share = ceil_div(slices.outputs, ceil_div(tasks, tasks_per_band));
  const int64_t granule = columns ? traits.vector_cells : 1;
  cut_bands(plan, std::min(outputs, round_up(share, granule)), granule);
}

// Lists a task's axes as they lie in the input.
void interleave_axes(Part& part, const FoldPlan& plan, const Partition* chunks) {
  const auto add = [&](const AxisList& axes, Role role, const Partition* pieces) {
    for (int i = 0; i < axes.size(); ++i) {
      const int64_t extent = pieces != nullptr ? (*pieces)[i].piece : axes[i].extent;
      part.axes.push_back({{extent, axes[i].from, axes[i].to}, role, i, 1});
    }
  };
  add(part.steps, Role::kStep, nullptr);
  add(plan.slices.kept, Role::kKept, &plan.bands);
  add(part.strands, Role::kStrand, nullptr);
  // Steps keep their order even where a stride overlaps the next, as in a sliding window.
  uint64_t depth[kMaxRank];
  for (int i = part.steps.size() - 1; i >= 0; --i) {
    depth[i] = depth_in_source(part.steps[i]);
    if (i < part.steps.size() - 1) depth[i] = std::max(depth[i], depth[i + 1]);
    if (chunks != nullptr) part.axes[i].extent = (*chunks)[i].piece;
  }
  sort_descending(part.axes, [&](const FoldAxis& axis) {
    return axis.role == Role::kStep ? depth[axis.index] : depth_in_source(axis);
  });
}

// The kernel reads the input in place if its innermost cells fill a vector. If they are only a
// little short, staging packs them; if they are scattered, it transposes the longest cell axis in.
void order_cells(Part& part, const FoldTraits& traits) {
  PerAxis<int>& order = part.cell_order;
  for (int i = 0; i < part.axes.size(); ++i) {
    if (part.axes[i].role != Role::kStep) order.push_back(i);
  }
  int64_t run = 1;
  for (int i = order.size() - 1; i >= 0; --i) {
    if (part.axes[order[i]].from != run * traits.in_bytes) break;
    run *= part.axes[order[i]].extent;
  }
  part.staged = traits.converts || run < traits.vector_cells;
  const bool packs = run * traits.in_bytes >= 32 || run >= traits.vector_cells;
  if (packs || order.empty() || part.axes[order.back()].extent >= 4 * traits.vector_cells) return;
  int* const longest =
      std::ranges::max_element(order, {}, [&](int i) { return part.axes[i].extent; });
  std::rotate(longest, longest + 1, order.end());
}

// Short rows are transposed a strip at a time, so that a strip and its copy both stay in L1.
int64_t cut_strips(Part& part, const FoldTraits& traits) {
  if (!part.staged || traits.converts || part.cell_order.empty()) return 0;
  const int rows = part.cell_order.back();
  int64_t row = 1;
  for (int i = rows + 1; i < part.axes.size(); ++i) row *= part.axes[i].extent;
  const auto is_step = [](const FoldAxis& axis) { return axis.role == Role::kStep; };
  const bool holds_steps = std::any_of(part.axes.begin() + rows, part.axes.end(), is_step);
  if (!holds_steps || row * traits.vector_cells * traits.in_bytes > 2 * thresholds.strip_bytes)
    return 0;
  const int64_t strip =
      round_up(ceil_div(thresholds.strip_bytes, row * traits.in_bytes), traits.vector_cells);
  if (part.axes[rows].extent < 2 * strip) return 0;
  for (int i = 0; i < part.axes.size(); ++i) {
    part.axes[i].block = i < rows ? 1 : (i == rows ? strip : part.axes[i].extent);
  }
  part.in_strips = true;
  return strip * row;
}

// A block has at least a group of steps and a vector of cells, then grows as the input lies.
int64_t cut_blocks(Part& part, const FoldTraits& traits) {
  if (const int64_t strip = cut_strips(part, traits); strip > 0) return strip;
  const auto granule = [&](int i) -> int64_t {
    const FoldAxis& axis = part.axes[i];
    if (axis.role == Role::kStep) return axis.index == part.steps.size() - 1 ? order::kGroup : 1;
    return i == part.cell_order.back() ? traits.vector_cells : 1;
  };
  Partition blocks;
  for (int i = 0; i < part.axes.size(); ++i) blocks.add_axis(part.axes[i].extent, granule(i));
  const int64_t bytes = part.staged ? thresholds.staged_block_bytes : thresholds.direct_block_bytes;
  const int64_t budget =
      bytes >> std::countr_zero<uint64_t>(std::max(traits.in_bytes, traits.element_bytes));
  for (int i = part.axes.size() - 1; i >= 0 && blocks.grow(i, budget, granule(i));) --i;
  for (int i = 0; i < part.axes.size(); ++i) part.axes[i].block = blocks[i].piece;
  return blocks.volume();
}

void describe(std::ostream& text, const Part& part) {
  text << (part.staged ? "staged" : "in place") << (part.in_strips ? " in strips [" : " [");
  for (const FoldAxis& axis : part.axes) {
    constexpr const char* kRoles[] = {"kept", "strands", "steps"};
    text << (&axis == part.axes.begin() ? "" : ", ") << axis.extent << ' '
         << kRoles[static_cast<int>(axis.role)] << " @" << axis.from;
    if (axis.block < axis.extent) text << " by " << axis.block;
  }
  text << ']';
}

}  // namespace

FoldPlan plan_fold(const Slices& slices, const FoldTraits& traits, int threads) {
  FoldPlan plan;
  plan.slices = slices;
  deal_strands(plan, traits);
  if (!plan.has_tail) lengthen_steps(plan.body.steps);
  cut_tasks(plan, traits, threads);
  const auto complete = [&](Part& part, const Partition* chunks) {
    interleave_axes(part, plan, chunks);
    order_cells(part, traits);
    plan.block_elements = std::max(plan.block_elements, cut_blocks(part, traits));
  };
  complete(plan.body, &plan.chunks);
  if (plan.has_tail) complete(plan.tail, nullptr);
  return plan;
}

std::string describe(const FoldPlan& plan) {
  std::ostringstream text;
  text << plan.bands.count() << " bands x " << plan.chunks.count()
       << (plan.split ? " separate chunks on " : " chunks on ") << plan.workers << " workers, "
       << (plan.looks_ahead ? "fetching ahead, " : "");
  describe(text, plan.body);
  if (plan.has_tail) describe(text << ", tail ", plan.tail);
  return text.str();
}

}  // namespace axfold
