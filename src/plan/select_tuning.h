// The numbers that change only the speed of quantiles and top-k. Figures are nanoseconds an element
// of float32, on one core of an AMD EPYC (Zen 3, with AVX2). A number with none is an estimate.
#pragma once

#include "plan/tuning.h"

namespace axfold::tuning {

struct SelectThresholds {
  // The keys of a band of short slices, which should fit L1.
  int64_t band_key_bytes = 24 * kKiB;
  // Columns are read in runs this long, even if their keys then lie in L2.
  int64_t column_run_bytes = 256;
  // Nine quantiles of columns: a network takes 1.7 at 1,000 and partitions 3.5 at 1,100. At 2,000
  // they are about level, and of float64 the network is the slower.
  int64_t most_sorted_steps = 1024;
  // For one quantile; it grows with their square. A median of 100 takes 0.84 by counting and 0.93
  // by a network; of 365, 0.67 and 1.14.
  int64_t least_counted_steps = 96;
  // Of 1,100, counting takes 0.87 and partitions 1.26. Longer racks leave L1.
  int64_t most_counted_steps = 2048;
  // The stretch of a long slice that is made into keys at once, and what is staged of several.
  int64_t block = 4096;
  int64_t staged_bytes = 128 * kKiB;
  // The keys of the whole slices that a worker holds, unless many quantiles are wanted. Medians of
  // 16,000 take 0.74 so and 0.94 by brackets, which take 0.47 at 33,000.
  int64_t packed_row_bytes = 128 * kKiB;
  int64_t packed_column_bytes = kMiB;
  // What a call may hold, beyond a 32nd of its input.
  int64_t scratch_bytes = kMostScratchBytes;
  // A bracket reaches this many standard deviations to each side. It misses one time in 2,000.
  double bracket_reach = 3.5;
  // Quantiles are taken in batches of this many.
  int64_t most_quantiles = 8192;
  int64_t most_bins = 64 * kKiB;
  // Floats are screened in blocks that fit L2. The top 10 of 10,000 take 0.22 so, and 0.33 as keys.
  int64_t screened_block = 32 * kKiB;
  // For more winners than this, no block is long enough to give a limit.
  int64_t most_dealt_winners = 1024;
};

// Only tests change these, as with `thresholds`.
inline constinit SelectThresholds select_thresholds;

// Quantiles.

// The results that are interpolated and converted at once.
inline constexpr int64_t kFinishedAtOnce = 1024;
// Where lanes want different steps, blending all is quicker than gathering, up to this many.
inline constexpr int64_t kMostBlendedSteps = 16;
inline constexpr int64_t kLeastPartitionedLane = 1024;
// Counting and brackets cost a pass for each quantile. A bracket takes 0.25, and a histogram 3.5.
inline constexpr int64_t kFewQuantiles = 3;
inline constexpr int64_t kMostBrackets = 12;

// Top-k.

// Insertion costs a slice its length times k. The top 8 of 256 take 1.3 so.
inline constexpr int64_t kMostInserted = 48;
inline constexpr int64_t kMostInsertedSteps = 512;
inline constexpr int64_t kMostInsertions = 2048;
// With fewer elements than this for each winner, screening spares few patches.
inline constexpr int64_t kScreenedPerWinner = 192;
// Without a sample, the top 100 of a long ascending row take 2.9 times as long as of a uniform one.
inline constexpr int64_t kLeastSampledWinners = 64;
// More winners are sorted by their digits.
inline constexpr int64_t kMostRankedWinners = 192;

}  // namespace axfold::tuning
