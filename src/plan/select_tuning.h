// The numbers that change only the speed of quantiles and top-k. The evidence is from two cores of
// an AMD EPYC (Zen 3, with AVX2), on float32.
#pragma once

#include "plan/tuning.h"

namespace axfold::tuning {

struct SelectThresholds {
  // The keys of a band of short slices, which should fit L1.
  int64_t band_key_bytes = 24 * kKiB;
  // Columns are read in runs this long, even if their keys then lie in L2.
  int64_t column_run_bytes = 256;
  int64_t most_sorted_steps = 1024;
  // For one quantile; it grows with their square.
  int64_t least_counted_steps = 96;
  int64_t most_counted_steps = 2048;
  // The stretch of a long slice that is made into keys at once, and what is staged of several.
  int64_t block = 4096;
  int64_t staged_bytes = 128 * kKiB;
  // The keys of the whole slices that a worker holds, unless many quantiles are wanted.
  int64_t packed_row_bytes = 128 * kKiB;
  int64_t packed_column_bytes = kMiB;
  // What a call may hold, beyond a 32nd of its input.
  int64_t scratch_bytes = kMostScratchBytes;
  // A bracket reaches this many standard deviations to each side. It misses one time in 2,000.
  double bracket_reach = 3.5;
  // Quantiles are taken in batches of this many.
  int64_t most_quantiles = 8192;
  int64_t most_bins = 64 * kKiB;
  // Floats are screened a patch at a time, in blocks that fit L2.
  int64_t screened_block = 32 * kKiB;
  // For more winners than this, the first limit comes from a sample.
  int64_t most_dealt_winners = 1024;
};

// Only tests change these, as with `thresholds`.
inline constinit SelectThresholds select_thresholds;

// The results that are interpolated and converted at once.
inline constexpr int64_t kFinishedAtOnce = 1024;
// Where lanes want different steps, blending all of them is quicker than gathering, up to this
// many.
inline constexpr int64_t kMostBlendedSteps = 16;
// Each bracket costs a pass over the keys, and a histogram about as much as this many.
inline constexpr int64_t kMostBrackets = 12;
inline constexpr int64_t kFewQuantiles = 3;

// Insertion into lanes costs a slice its length times k.
inline constexpr int64_t kMostInserted = 48;
inline constexpr int64_t kMostInsertions = 2048;
// With fewer elements than this for each winner, screening spares few patches.
inline constexpr int64_t kScreenedPerWinner = 192;
// More winners are sorted by their digits.
inline constexpr int64_t kMostRankedWinners = 192;

}  // namespace axfold::tuning
