#include "plan/scan_plan.h"

#include "plan/order.h"
#include "plan/tuning.h"

namespace axfold {
namespace {

using order::kLegSteps;
using tuning::thresholds;

// A band that is read in place is one line of the innermost kept axis, which must be worth a call.
bool is_worth_a_call(const ScanPlan& plan, int64_t bytes) {
  return plan.kept.size() == 1 ||
         plan.kept.back().extent * plan.along.extent * bytes >= thresholds.scan_block_bytes / 8;
}

void cut_bands(ScanPlan& plan, int64_t cells, int64_t granule) {
  plan.bands.clear();
  for (const auto& axis : plan.kept) plan.bands.add_axis(axis.extent);
  if (plan.staged) return plan.bands.grow_outward(cells, cells >= granule ? granule : 1);
  plan.bands.lengthen(plan.kept.size() - 1, std::max(cells, granule), granule);
}

}  // namespace

int64_t ScanPlan::block_steps() const { return std::min(block_legs * kLegSteps, along.extent); }

ScanPlan plan_scan(const ScanAxes& kept, const Axis& along, const ScanTraits& traits, int threads) {
  ScanPlan plan{.kept = kept, .along = along, .bands = {}};
  const int64_t bytes = traits.element_bytes;
  const int64_t lanes = traits.vector_cells;
  const SharedAxis<kScanArrays>& line = kept.back();
  const int64_t slices = volume_of(axes_in(kept, kScanX));
  const int64_t legs = ceil_div(along.extent, kLegSteps);
  const int64_t budget = thresholds.scan_block_bytes / bytes;
  const bool steps_are_inner = slices == 1 || std::abs(along.from) < std::abs(line.strides[kScanX]);
  const int64_t all_bytes = std::min(slices * along.extent, int64_t{1} << 40) * bytes;
  plan.reach = tuning::reach_for(2 * all_bytes);
  plan.workers = tuning::workers_for(2 * all_bytes, threads);

  plan.in_rows = traits.has_rows && steps_are_inner &&
                 (along.extent >= tuning::kLeastScannedRow || slices < lanes);
  const bool is_dense = plan.in_rows ? along.from == bytes && along.to == bytes
                                     : line.strides[kScanX] == bytes &&
                                           line.strides[kScanOut] == bytes && line.extent >= lanes;
  plan.staged = traits.converts || !is_dense || !is_worth_a_call(plan, bytes);

  const int64_t most_legs = std::max<int64_t>(budget / kLegSteps, 1);
  if (plan.in_rows || (steps_are_inner && legs >= lanes)) {
    plan.block_legs = std::min(legs, most_legs);
  } else if (plan.staged && slices < lanes) {
    plan.block_legs =
        std::clamp<int64_t>(most_legs / slices / lanes * lanes, lanes, std::max(legs, lanes));
    plan.block_legs = std::min(plan.block_legs, legs);
  }
  const int64_t granule = plan.in_rows || (steps_are_inner && plan.block_legs > 1) ? 1 : lanes;
  int64_t cells = std::max(budget / plan.block_steps(), granule);
  if (!plan.staged && !plan.in_rows) {
    const int64_t share = ceil_div(line.extent, ceil_div(plan.workers, slices / line.extent));
    cells = std::clamp(round_up(share, lanes), thresholds.column_run_bytes / 4 / bytes,
                       thresholds.column_run_bytes / bytes);
  }
  cut_bands(plan, cells, granule);

  const int64_t bands = plan.bands.count();
  const bool is_uneven = bands < 4 * plan.workers && bands % plan.workers != 0;
  if (plan.workers > 1 && is_uneven && plan.blocks() >= 2 * plan.workers) {
    const int64_t block_bytes = plan.bands.volume() * plan.block_steps() * bytes;
    plan.round_blocks = plan.workers * ceil_div(thresholds.scan_round_bytes, block_bytes);
  }
  return plan;
}

}  // namespace axfold
