// Data that is hard to rank, and limits that send small arrays down every path of selection.
#pragma once

#include <algorithm>
#include <cmath>

#include "companions.h"
#include "plan/select_tuning.h"

namespace axfold::test {

enum class Pattern : uint8_t {
  kUniform,
  kAscending,
  kDescending,
  kConstant,
  kTwoValued,
  kFewValues,
  kHeavyTailed,
  kSomeNan,
  kNearlyAllNan,
  kPeriodic,
  kEnds,
  kSpecial,
  kCount
};

// In C order, an array of any shape has the pattern along each axis.
inline Array patterned(Random& random, DType dtype, const Dims& shape, const Layout& layout) {
  using enum Pattern;
  const auto pattern = static_cast<Pattern>(random.below(static_cast<int>(kCount)));
  Array x = random.array(dtype, shape, pattern == kSpecial ? Content::kSpecial : Content::kSpread,
                         layout);
  Values values = x.values();
  if (values.empty() || pattern == kUniform || pattern == kSpecial) return x;
  const Values drawn = values;
  const auto one_of_first = [&](int64_t count) {
    return drawn[random.below(count) % drawn.size()];
  };
  const int64_t period = 2 + random.below(70);
  if (pattern == kAscending || pattern == kDescending) std::ranges::sort(values);
  if (pattern == kDescending) std::ranges::reverse(values);
  for (size_t i = 0; i < values.size(); ++i) {
    Real& value = values[i];
    if (pattern == kConstant) value = drawn[0];
    if (pattern == kTwoValued) value = one_of_first(2);
    if (pattern == kFewValues && !random.one_in(4)) value = one_of_first(period);
    if (pattern == kPeriodic) value = drawn[i % period];
    if (pattern == kEnds)
      value = random.pick({lowest(dtype), highest(dtype), Real{0}, -Real{0}, value});
    if (!is_float(dtype)) continue;
    if (pattern == kHeavyTailed) value = std::tan((random.unit() - 0.5) * 3.14159);
    if (pattern == kSomeNan && random.one_in(5)) value = random.one_in(2) ? kNan : -kNan;
    if (pattern == kNearlyAllNan && !random.one_in(50)) value = kNan;
  }
  x.set_values(values);
  return x;
}

// For a scope. Each is drawn by itself, so that the borders between methods move.
class AnySelectLimits {
 public:
  explicit AnySelectLimits(Random& random) : paths_(random) {
    tuning::SelectThresholds& limits = tuning::select_thresholds;
    const auto draw = [&](auto& limit, auto... lower) {
      limit = random.pick<std::remove_reference_t<decltype(limit)>>({limit, lower...});
    };
    draw(limits.band_key_bytes, 512);
    draw(limits.column_run_bytes, 24);
    draw(limits.most_sorted_steps, 4, 40);
    draw(limits.least_counted_steps, 32);
    draw(limits.most_counted_steps, 4, 200);
    draw(limits.screened_block, 1024);
    draw(limits.block, 50, 256);
    draw(limits.staged_bytes, 2048);
    draw(limits.packed_row_bytes, 256, 256);
    draw(limits.scratch_bytes, 512, 8192, 65'536);
    draw(limits.bracket_reach, 0.25);
    draw(limits.most_quantiles, 7);
    draw(limits.most_bins, 256);
    draw(limits.most_dealt_winners, 8);
  }
  AnySelectLimits(const AnySelectLimits&) = delete;
  AnySelectLimits& operator=(const AnySelectLimits&) = delete;
  ~AnySelectLimits() { tuning::select_thresholds = {}; }

 private:
  AnyPaths paths_;
};

inline Fence any_fence(Random& random) { return random.pick({Fence::kBefore, Fence::kAfter}); }

// Dense half the time, and always beside a protected page.
inline Layout fenced_layout(Random& random, int rank, bool is_input) {
  Layout layout;
  if (random.one_in(2)) layout = is_input ? random.input_layout(rank) : random.output_layout(rank);
  layout.fence = any_fence(random);
  return layout;
}

// The name that begins a plan's description.
inline std::string method_in(const std::string& plan) { return plan.substr(0, plan.find(' ')); }

}  // namespace axfold::test
