#include "plan/short_plan.h"

#include <sstream>

#include "plan/order.h"
#include "plan/tuning.h"

namespace axfold {
namespace {

using tuning::thresholds;

// Whether narrow lines fill enough of a vector, and are so close that it reads only what lies
// between.
bool may_overrun(const Axis& lines, const Axis& outputs, const Axis& steps,
                 const FoldTraits& traits) {
  const int64_t bytes = traits.in_bytes;
  const int64_t span = steps.extent * steps.from;
  return traits.folds_whole && !traits.converts && outputs.from == bytes &&
         4 * outputs.extent > traits.vector_cells && lines.extent >= tuning::kLeastNarrowLines &&
         steps.from >= outputs.extent * bytes && steps.from <= 64 &&
         span >= tuning::kLeastNarrowLineBytes && lines.from >= span && lines.from <= span + 64;
}

std::optional<Feed> choose_feed(const AxisList& kept, const Axis& outputs, const Axis& steps,
                                const FoldTraits& traits) {
  const int64_t bytes = traits.in_bytes;
  if (outputs.extent < traits.vector_cells) {
    if (kept.size() <= 1) return Feed::kStaged;
    if (may_overrun(kept[kept.size() - 2], outputs, steps, traits)) return Feed::kOverrun;
    return std::nullopt;
  }
  if (outputs.from == bytes) {
    // More steps than this are read in passes, with states in between.
    const bool reads_more = steps.from % tuning::kL1AliasingBytes != 0 && !traits.has_stints;
    const bool is_one_pass =
        steps.extent <= (reads_more ? tuning::kMostUnaliasedSteps : tuning::kMostStepsAtOnce) ||
        (steps.extent * steps.from <= thresholds.pass_bytes && !traits.has_stints);
    if (!is_one_pass) return std::nullopt;
    return traits.converts ? Feed::kStaged : Feed::kInPlace;
  }
  if (steps.from > outputs.from && steps.extent > tuning::kMostStepsAtOnce) return std::nullopt;
  if (steps.from != bytes || outputs.extent * bytes < traits.register_bytes) {
    return Feed::kStaged;
  }
  const int64_t row_bytes = steps.extent * bytes;
  const bool is_direct = traits.folds_whole && !traits.converts && steps.to >= 0;
  if (is_direct && traits.folds_turned && steps.extent > 4) return Feed::kFusedRows;
  if (steps.extent <= 4 && outputs.from == row_bytes) {
    return is_direct && traits.folds_channels ? Feed::kFusedChannels : Feed::kDeinterleaved;
  }
  // A tile reads past a shorter row, which is safe only on the way to one that is near.
  const bool is_packed = outputs.from >= row_bytes && outputs.from <= 64;
  return row_bytes >= 16 || is_packed ? Feed::kTransposed : Feed::kStaged;
}

}  // namespace

std::optional<ShortPlan> plan_short(const Slices& slices, const FoldTraits& traits,
                                    int64_t result_bytes, int threads) {
  std::optional<ShortPlan> found;
  const Axis steps = slices.reduced.empty() ? kUnitAxis : slices.reduced.back();
  const Axis outputs = slices.kept.empty() ? kUnitAxis : slices.kept.back();
  const bool has_strands = steps.from == traits.in_bytes && steps.extent >= least_dealt_row(traits);
  if (steps.extent != slices.count || slices.count >= order::kLeastLongSlice || has_strands ||
      !is_dense(slices.kept, &Axis::to, result_bytes)) {
    return found;
  }
  const std::optional<Feed> feed = choose_feed(slices.kept, outputs, steps, traits);
  if (!feed) return found;
  // This plan would stage one line at a time, where a FoldPlan stages a block of them.
  if (*feed == Feed::kStaged && slices.kept.size() > 1 &&
      outputs.extent * steps.extent < tuning::kLeastStagedLine) {
    return found;
  }

  ShortPlan& plan = found.emplace();
  plan.kept = slices.kept;
  if (plan.kept.empty()) plan.kept.push_back(kUnitAxis);
  make_dense(plan.kept, &Axis::to, 1);
  plan.steps = steps;
  plan.origin = {slices.kept_origin.from + slices.reduced_origin.from, slices.kept_origin.to};
  plan.first_index = slices.reduced_origin.to;
  plan.feed = *feed;

  const int64_t output_bytes = steps.extent * traits.in_bytes + result_bytes;
  const int64_t bytes = std::min(slices.outputs, int64_t{1} << 40) * output_bytes;
  plan.workers = tuning::workers_for(bytes, threads);
  plan.reach = tuning::reach_for(bytes);
  const int64_t granule = std::max(traits.vector_cells, traits.register_bytes / traits.in_bytes);
  plan.strip = granule;
  if (outputs.extent > granule) {
    const int64_t strip_bytes =
        *feed == Feed::kStaged ? thresholds.staged_block_bytes / 2 : thresholds.strip_bytes;
    const int64_t wanted = strip_bytes / (steps.extent * traits.element_bytes);
    plan.strip = round_up(std::clamp<int64_t>(wanted, 1, tuning::kMostStripOutputs), granule);
  }

  for (const Axis& axis : plan.kept)
    plan.tasks.add_axis(axis.extent, plan.workers > 1 ? 1 : axis.extent);
  if (plan.workers > 1) {
    const int64_t share = ceil_div(slices.outputs, tuning::tasks_for(bytes, plan.workers));
    plan.tasks.grow_outward(round_up(share, granule), granule);
  }
  return found;
}

std::string describe(const ShortPlan& plan) {
  constexpr const char* kFeeds[] = {"in place",   "overrun",    "fused channels", "deinterleaved",
                                    "fused rows", "transposed", "staged"};
  std::ostringstream text;
  text << plan.tasks.count() << " tasks on " << plan.workers << " workers, " << describe(plan.reach)
       << "short slices " << kFeeds[static_cast<int>(plan.feed)] << " [";
  for (const Axis& axis : plan.kept) text << axis.extent << " kept @" << axis.from << ", ";
  text << plan.steps.extent << " steps @" << plan.steps.from << "] in strips of " << plan.strip;
  return text.str();
}

}  // namespace axfold
