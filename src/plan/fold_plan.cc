#include "plan/fold_plan.h"

#include <algorithm>
#include <numeric>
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

// Whether the kernel for rows takes these slices.
bool are_plain_rows(const Slices& slices, const FoldTraits& traits) {
  if (slices.reduced.size() != 1) return false;
  const Axis& row = slices.reduced[0];
  if (row.from != traits.in_bytes || row.extent < least_dealt_row(traits)) return false;
  if (!traits.order_free) return row.extent <= order::kLongestPlainRow;
  return traits.row_cells > 0 && !traits.converts && row.to >= 0;
}

// Sorts the reduced axes into strands and steps. Unless the order is free, nothing of the kept axes
// or of the machine may count.
void deal_strands(FoldPlan& plan, const FoldTraits& traits) {
  const Slices& slices = plan.slices;
  Part& body = plan.body;
  body.origin = slices.reduced_origin;
  body.steps = slices.reduced;
  plan.in_rows = are_plain_rows(slices, traits);
  if (plan.in_rows) return;

  int64_t strands = order::strands(traits.element_bytes);
  // A row's strands are cheap to merge. Those between which other outputs lie are not.
  const bool is_row = !body.steps.empty() && body.steps.back().from == traits.in_bytes;
  int64_t least_steps = is_row ? order::kRowStepsForStrands : order::kStepsForStrands;
  if (traits.order_free) {
    const int64_t run = has_columns(slices.kept, slices.reduced) ? slices.kept.back().extent : 1;
    if (run * traits.element_bytes >= order::kWideStrideBytes) return;
    // Outputs that lie packed between the steps fill part of a register already.
    const bool is_packed = !body.steps.empty() && body.steps.back().from == run * traits.in_bytes;
    const int64_t for_stints =
        traits.stint_cells / std::gcd(traits.stint_cells, is_packed ? run : 1);
    const bool fills_stints = slices.count >= tuning::kLeastStintSteps * for_stints;
    strands = std::max(strands, fills_stints ? for_stints : traits.vector_cells);
    if (is_row) {
      least_steps = std::max(tuning::kFreeStepsForStrands,
                             tuning::kFreeRowBytesForStrands / (strands * traits.element_bytes));
    }
  }

  int64_t remaining = slices.count;
  while (!body.steps.empty() && body.strand_count < strands) {
    Axis& inner = body.steps.back();
    // More strands cost more to merge, but spare each run its tail.
    const bool is_amortized =
        traits.order_free && remaining / inner.extent >= tuning::kStepsForManyStrands;
    const int64_t most = is_amortized ? tuning::kMostFreeStrands : order::kMostWholeStrands;
    const bool is_short = inner.extent <= most && inner.extent * body.strand_count <= most;
    if (is_short && inner.from <= order::kDenseStrideBytes * body.strand_count &&
        remaining >= inner.extent * order::kGroup) {
      remaining /= inner.extent;
      body.strand_count *= inner.extent;
      body.strands.push_back(take_innermost(body.steps));
      continue;
    }
    const int64_t least_run = inner.from > order::kDenseStrideBytes ? order::kSparseRunSteps : 1;
    if (inner.from >= order::kWideStrideBytes || inner.extent < strands * least_run ||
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
  plan.reach = tuning::reach_for(bytes);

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
  cut_bands(plan, outputs, traits.stint_cells);

  const int64_t bands = plan.bands.count();
  const int64_t wanted = tuning::tasks_for(bytes, plan.workers);
  const bool searches = plan.in_rows && traits.may_settle;
  if (!traits.order_free) {
    const AxisList& steps = plan.body.steps;
    const bool is_wide = !steps.empty() && order::is_wide(steps.back().from, strands);
    cut_chunks(plan, order::chunks(is_wide ? slices.count / strands : slices.count, is_wide));
  } else if (searches && slices.outputs == 1 && wanted > 1) {
    // Short chunks leave little to be searched in vain.
    plan.stops_early = true;
    cut_chunks(plan,
               std::clamp<int64_t>(bytes / thresholds.task_bytes, 1, tuning::kMostSearchedChunks));
  } else {
    // Rows are better shared out whole, and a chunk must be worth its merge.
    const bool enough_rows = !columns && slices.outputs >= (searches ? plan.workers : wanted);
    const int64_t step = plan.in_rows ? traits.row_cells : strands;
    const int64_t most = std::max<int64_t>(slices.count / (step * 4 * order::kGroup), 1);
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
  const int64_t granule = columns ? traits.stint_cells : 1;
  cut_bands(plan, std::min(outputs, round_up(share, granule)), granule);
}

// Any rows may be staged, if only for a rescue, and then a block holds at least one.
void complete_rows(FoldPlan& plan, const FoldTraits& traits) {
  Part& body = plan.body;
  list_axes(body, plan.slices.kept, plan.bands, &plan.chunks);
  for (int i = 0; i < body.axes.size(); ++i) {
    body.axes[i].block = body.axes[i].extent;
    if (body.axes[i].role == Role::kKept) body.cell_order.push_back(i);
  }
  body.staged = traits.converts;
  if (traits.order_free) return;
  plan.block_elements =
      std::max(plan.slices.count, thresholds.staged_block_bytes / 2 / traits.element_bytes);
}

}  // namespace

int64_t least_dealt_row(const FoldTraits& traits) {
  if (!traits.order_free) return order::kRowStepsForStrands * order::strands(traits.element_bytes);
  if (traits.row_cells > 0) {
    if (traits.element_bytes < 4) return tuning::kLeastNarrowRow;
    return std::max(traits.row_cells, tuning::kLeastFreeRowBytes / traits.element_bytes);
  }
  return std::max(tuning::kFreeStepsForStrands * traits.vector_cells,
                  tuning::kFreeRowBytesForStrands / traits.element_bytes);
}

FoldPlan plan_fold(const Slices& slices, const FoldTraits& traits, int threads) {
  FoldPlan plan;
  plan.slices = slices;
  deal_strands(plan, traits);
  if (!plan.has_tail) lengthen_steps(plan.body.steps);
  cut_tasks(plan, traits, threads);
  const auto complete = [&](Part& part, const Partition* chunks) {
    list_axes(part, plan.slices.kept, plan.bands, chunks);
    plan.block_elements = std::max(plan.block_elements, lay_out_cells(part, traits));
  };
  plan.in_rows ? complete_rows(plan, traits) : complete(plan.body, &plan.chunks);
  if (plan.has_tail) complete(plan.tail, nullptr);
  return plan;
}

std::string describe(const FoldPlan& plan) {
  std::ostringstream text;
  text << plan.bands.count() << " bands x " << plan.chunks.count()
       << (plan.split ? " separate chunks on " : " chunks on ") << plan.workers << " workers, "
       << describe(plan.reach) << (plan.stops_early ? "stopping early, " : "")
       << (plan.in_rows ? "rows " : "");
  describe(text, plan.body);
  if (plan.has_tail) describe(text << ", tail ", plan.tail);
  return text.str();
}

}  // namespace axfold
