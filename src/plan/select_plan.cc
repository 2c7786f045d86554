#include "plan/select_plan.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "plan/axis.h"
#include "plan/select_tuning.h"
#include "tensor/buffer.h"
#include "tensor/text.h"

namespace axfold {
namespace {

using enum SelectMethod;

const tuning::SelectThresholds& limits = tuning::select_thresholds;

// Finding a key's place takes as long as reading several.
int workers_for(const SelectShape& shape) {
  return tuning::workers_for(
      4 * shape.length * shape.slices * std::max<int64_t>(shape.element_bytes, 2), shape.threads);
}

int64_t column_run(const SelectShape& shape) {
  return std::min(ceil_div(limits.column_run_bytes, shape.element_bytes), shape.slices);
}

int64_t line_of_columns(const SelectShape& shape) {
  return std::min(kCacheLine / shape.element_bytes, shape.slices);
}

// A rack's lanes hold counts and indices too.
int64_t rack_key_bytes(const SelectShape& shape) {
  return std::max<int64_t>(shape.element_bytes, shape.length <= INT8_MAX ? 1 : 2);
}

bool fills_lanes(const SelectShape& shape) {
  return shape.length <= 32 || 2 * shape.slices * rack_key_bytes(shape) > shape.vector_bytes;
}

SelectPlan plan_racks(SelectMethod method, const SelectShape& shape) {
  SelectPlan plan{method, rack_key_bytes(shape)};
  const int64_t lanes = shape.vector_bytes / plan.key_bytes;
  int64_t band = limits.band_key_bytes / (shape.length * plan.key_bytes);
  if (!shape.in_rows) band = std::max(band, column_run(shape));
  plan.workers = workers_for(shape);
  band = std::min({band, tuning::kFinishedAtOnce, ceil_div(shape.slices, plan.workers)});
  plan.band = round_up(std::max<int64_t>(band, 1), lanes);
  plan.block = shape.length;
  return plan;
}

// Rows go one at a time, unless they are short. Columns are turned into rows.
SelectPlan plan_rows(SelectMethod method, const SelectShape& shape, int64_t widest_band) {
  SelectPlan plan{method, std::max<int64_t>(shape.element_bytes, 4)};
  plan.workers = workers_for(shape);
  const int64_t few_rows = std::min(limits.block / shape.length, shape.slices / plan.workers);
  plan.band = std::max(few_rows, shape.in_rows ? 1 : column_run(shape));
  plan.band = std::clamp<int64_t>(widest_band, 1, plan.band);
  const int64_t staged = limits.staged_bytes / (plan.band * shape.element_bytes);
  plan.block = std::min({shape.length, limits.block, std::max<int64_t>(staged, 16)});
  return plan;
}

// Few bands would leave some worker idle, or waiting for the last. But only one worker can begin
// and end a slice, so they share only a wide band, or very long slices.
void share_if_few(SelectPlan& plan, const SelectShape& shape) {
  const int64_t bands = ceil_div(shape.slices, plan.band);
  const bool is_worth_it =
      plan.band >= plan.workers
          ? bands < tuning::kTasksPerWorker * plan.workers
          : bands < plan.workers && bands <= ceil_div(shape.length, 64 * limits.block);
  plan.shares_bands = is_worth_it && plan.workers > 1 && 4 * plan.block <= shape.length;
}

// A team holds its band, and each worker a spare row. Columns that are read less than a cache line
// at a time are read several times over, so then the workers pool their memory.
std::optional<SelectPlan> plan_partition(const SelectShape& shape, int64_t quantiles) {
  const int64_t row_bytes = shape.length * std::max<int64_t>(shape.element_bytes, 4);
  const int64_t workers = std::min<int64_t>(workers_for(shape), shape.slices);
  const int64_t rows = shape.budget_bytes() * 15 / 16 / row_bytes;
  if (rows < 2) return std::nullopt;
  const bool pools = !shape.in_rows && rows / workers - 1 < line_of_columns(shape);
  const int64_t held = pools ? std::max(rows - workers, rows / 2)
                             : std::min(rows / workers - 1, ceil_div(shape.slices, workers));
  const int64_t cached = std::max(limits.packed_column_bytes / row_bytes,
                                  pools ? column_run(shape) : line_of_columns(shape));
  SelectPlan plan =
      plan_rows(kPartition, shape, std::min({held, cached, 2 * limits.most_quantiles / quantiles}));
  plan.shares_bands = pools;
  plan.capacity = shape.length;
  return plan;
}

// A larger sample gives narrower brackets. It starts at the size where the two costs balance, and
// grows until what they hold fits the budget. Failing that, bands narrow, and then workers go.
std::optional<SelectPlan> plan_brackets(const SelectShape& shape, int64_t quantiles) {
  const auto length = static_cast<double>(shape.length);
  const int64_t balanced = std::llround(std::cbrt(length * length / 16));
  for (int64_t band = column_run(shape); band > 0; band /= 2) {
    SelectPlan plan = plan_rows(kBrackets, shape, band);
    share_if_few(plan, shape);
    for (int64_t sample = balanced; sample <= std::max(balanced, shape.length / 32); sample *= 2) {
      const int64_t stretch = shape.length / sample;
      plan.sample = shape.length / stretch;
      // Between two keys of the sample lie a stretch of the slice's, give or take as many.
      const double span = (limits.bracket_reach * std::sqrt(plan.sample) + 6) * quantiles;
      plan.capacity = std::max<int64_t>((span + 4 * std::sqrt(span) + 1) * stretch, plan.sample);
      const int64_t held_slices =
          std::min(plan.band * (plan.shares_bands ? 1 : plan.workers), shape.slices);
      const int64_t rows = held_slices + std::min<int64_t>(held_slices, plan.workers);
      if (rows * plan.capacity * plan.key_bytes <= shape.budget_bytes() * 7 / 8) return plan;
    }
  }
  SelectShape narrower = shape;
  narrower.threads = workers_for(shape) / 2;
  return narrower.threads > 0 ? plan_brackets(narrower, quantiles) : std::nullopt;
}

}  // namespace

int64_t SelectShape::budget_bytes() const { return limits.scratch_bytes + bytes() / 32; }

SelectPlan plan_quantiles(const SelectShape& shape, int64_t quantiles) {
  if (fills_lanes(shape)) {
    const int64_t least_counted = limits.least_counted_steps / (shape.element_bytes == 8 ? 2 : 1);
    if (quantiles <= tuning::kFewQuantiles &&
        shape.length >= least_counted * quantiles * quantiles &&
        shape.length <= limits.most_counted_steps) {
      return plan_racks(kCounting, shape);
    }
    if (shape.length <= limits.most_sorted_steps) return plan_racks(kNetwork, shape);
  }
  const int64_t row_bytes = shape.length * std::max<int64_t>(shape.element_bytes, 4);
  const bool is_cached =
      row_bytes <= limits.packed_row_bytes &&
      (shape.in_rows || line_of_columns(shape) * row_bytes <= limits.packed_column_bytes);
  const bool are_many = quantiles > tuning::kFewQuantiles;
  // One pass counts every key of a narrow type.
  const bool is_counted_at_once =
      shape.element_bytes <= 2 && shape.in_rows && shape.length >= 4 * limits.most_bins;
  if (are_many && is_counted_at_once) return plan_histogram(shape);
  std::optional<SelectPlan> plan;
  if (is_cached || are_many) plan = plan_partition(shape, quantiles);
  const bool rereads = plan && plan->shares_bands && 2 * plan->band < line_of_columns(shape);
  if ((!plan || rereads) && quantiles <= tuning::kMostBrackets) {
    const std::optional<SelectPlan> brackets = plan_brackets(shape, quantiles);
    if (brackets && (!plan || brackets->band > plan->band)) plan = brackets;
  }
  return plan ? *plan : plan_histogram(shape);
}

SelectPlan plan_histogram(const SelectShape& shape) {
  SelectShape one = shape;
  one.slices = 1;
  SelectPlan plan = plan_rows(kHistogram, one, 1);
  plan.shares_bands = true;
  plan.capacity = std::clamp<int64_t>(shape.budget_bytes() / 4 / plan.key_bytes, 1, shape.length);
  return plan;
}

SelectPlan plan_topk(const SelectShape& shape, int64_t k) {
  if (k <= tuning::kMostInserted && shape.length * k <= tuning::kMostInsertions &&
      shape.length <= tuning::kMostInsertedSteps && fills_lanes(shape)) {
    return plan_racks(kInsertion, shape);
  }
  // There is room for two of each winner: as an entry, and twice more as a key.
  const int64_t winner_bytes = 2 * (8 + 3 * std::max<int64_t>(shape.element_bytes, 4));
  const int64_t winners = shape.budget_bytes() * 3 / 4 / winner_bytes;
  const bool is_dealt = k <= limits.most_dealt_winners;
  // A block is long enough to pay for the limit that its strands give.
  const int64_t least_block = std::min(is_dealt ? 32 * k : 0, shape.length);
  const int64_t staged =
      4 * limits.staged_bytes / shape.element_bytes / std::max<int64_t>(least_block, 1);
  SelectPlan plan = plan_rows(kFilter, shape, std::min(staged, winners / k / workers_for(shape)));
  plan.block = std::max(plan.block, least_block);
  if (shape.has_plain_floats && plan.band == 1 &&
      k * tuning::kScreenedPerWinner <= limits.screened_block) {
    plan.block = std::clamp(limits.screened_block, plan.block, shape.length);
  }
  if (plan.band * k * plan.workers <= winners && 16 * k * plan.workers <= shape.length) {
    share_if_few(plan, shape);
  }
  if (!plan.shares_bands) {
    // Each round reads the whole slice, so they may not be many.
    const int64_t least_round = std::min(k, ceil_div(shape.length, 64));
    plan.workers = static_cast<int>(std::clamp<int64_t>(
        std::min(winners / least_round, ceil_div(shape.slices, plan.band)), 1, plan.workers));
  }
  plan.capacity = std::clamp<int64_t>(winners / plan.workers / plan.band, 1, k);
  // A sample spares a long slice whose keys keep improving most of its new limits.
  const bool is_long = k >= tuning::kLeastSampledWinners && shape.length >= 256 * k;
  if (!is_dealt || is_long || plan.capacity < k) {
    plan.sample = std::min(2 * plan.capacity, shape.length / 16);
  }
  return plan;
}

SelectPlan plan_reading(const SelectShape& shape, int64_t widest_band) {
  SelectPlan plan = plan_rows(kReading, shape, widest_band);
  share_if_few(plan, shape);
  return plan;
}

std::string SelectPlan::describe() const {
  constexpr const char* kNames[] = {"network",  "counting",  "insertion", "partition",
                                    "brackets", "histogram", "filter",    "reading"};
  std::string words = text(kNames[static_cast<int>(method)], " on keys of ", key_bytes,
                           " bytes: ", band, " slices and ", block, " steps at a time");
  if (sample > 0) words += text(", a sample of ", sample);
  if (capacity > 0) words += text(", room for ", capacity);
  return text(words, "; up to ", workers, shares_bands ? " workers together" : " workers");
}

}  // namespace axfold
