// The numbers that change only speed. The evidence is from two cores, on float32 unless it says
// otherwise: of an AMD EPYC (Zen 4, with 32 KB of L1 and 1 MB of L2 a core, and 32 MB of L3), or
// where it names one, of Zen 5 or a Xeon (Skylake or Sapphire Rapids).
#pragma once

#include <algorithm>
#include <cstdint>

#include "plan/reach.h"

namespace axfold::tuning {

inline constexpr int64_t kKiB = 1024;
inline constexpr int64_t kMiB = 1024 * kKiB;

struct BlockShape {
  int64_t source_run;  // all in bytes
  int64_t destination_run;
  int64_t bytes;
};

// The sizes from which a path is taken, or at which work is cut.
struct Thresholds {
  // Threads.

  // A sum of 384 KB takes 7.7 us on one thread and 5.3 on two.
  int64_t bytes_per_worker = 96 * kKiB;
  // More tasks even out a slow core, but each costs about 0.5 us to set up.
  int64_t task_bytes = 256 * kKiB;

  // Fetching ahead.

  // Sapphire Rapids: rows of 49 reach 65% of the ceiling at 13 MB with it, and 47% without.
  int64_t near_bytes = 4 * kMiB;
  // Sapphire Rapids: from memory, eight streams read 26 GB/s and one 18. From L3 they are 8%
  // slower.
  int64_t far_bytes = 20 * kMiB;

  // Reductions.

  // A band's states, which should fit L1.
  int64_t state_bytes = 32 * kKiB;
  // Wide columns may have more, so as to be read a page at a time.
  int64_t column_run_bytes = 4 * kKiB;
  // 16 KB is level with this; 4 KB is twice as slow on short rows. Weights take as much again, and
  // on Zen 3 are 10% slower with 16 or 64 KB.
  int64_t staged_block_bytes = 32 * kKiB;
  // A strip of short rows and its copy both stay in L1. Sapphire Rapids: 3 and 12 KB are level.
  int64_t strip_bytes = 6 * kKiB;
  // It may be read out of order, so it and the next, which is being fetched, should fit L2.
  int64_t direct_block_bytes = 256 * kKiB;
  // Going down narrow columns this far at a time takes [2000000, 3] from 1,200 us to 630.
  int64_t pass_bytes = 8 * kKiB;

  // Copies.

  // Ordinary stores are level at 6 MB.
  int64_t streaming_bytes = 8 * kMiB;
  // Sapphire Rapids: a transpose of 6 MB takes 420 us with streamed tiles and 510 without, but one
  // of 2 MB twice as long. Zen 5: elements of under 4 bytes gain only from `streaming_bytes`.
  int64_t streamed_tiles_bytes = 4 * kMiB;
  // Each end of a streamed row shares a line with its neighbour, which costs a read.
  int64_t streamed_row_bytes = kKiB;
  // Zen 5: narrower matrices take up to twice as long streamed, because of their edges.
  int64_t streamed_width_bytes = 256;
  // Short rows wrap, which leaves the first and last to ordinary stores. Zen 5: 100 are too few.
  int64_t wrapped_columns = 256;
  // A pass through scratch pays later: nothing at 13 MB, 20% at 40 MB.
  int64_t buffering_bytes = 16 * kMiB;
  int64_t streamed_run_bytes = 512;
  // Sapphire Rapids: runs of 512 bytes on both sides are level, and long ones of the source slower.
  BlockShape cached_block{256, 1024, 64 * kKiB};
  // Long runs of the destination leave few partial lines, each of which costs a read.
  BlockShape buffered_block{kKiB, kKiB, 256 * kKiB};
  // Whole lines may go anywhere, so it is the source that needs long runs: with 512 bytes of it,
  // float64 [3000, 2000] takes 2,850 us and not 1,600. The destination's is in rows of the matrix.
  BlockShape streamed_block{4 * kKiB, 4 * kKiB, kMiB};

  // Gradients.

  int64_t staged_map_bytes = 32 * kKiB;
  int64_t direct_map_bytes = 256 * kKiB;
  // A slab is read twice, so it should fit L3.
  int64_t slab_bytes = 12 * kMiB;
  int64_t least_slab_outputs = 4096;
  // From here on, it is worth some planning to read x only once.
  int64_t large_gradient_bytes = kMiB;
  // Two of these, and the gradient of one, fit any L2.
  int64_t own_slab_bytes = 128 * kKiB;
  // Placing an extreme's gradient misses the cache, once for each slice.
  int64_t least_placed_slice = 512;

  // Scans and softmaxes.

  // Each of the blocks that a worker has staged, so that they fit L1. These four are not tuned.
  int64_t scan_block_bytes = 32 * kKiB;
  int64_t softmax_block_bytes = 16 * kKiB;
  // What a worker totals, and then scans while it is still in L2.
  int64_t scan_round_bytes = 256 * kKiB;
  // Exact sums hold 48 bytes for each.
  int64_t exact_slab_outputs = 8192;

  // Groups and segments.

  // The records that are finished together. They and two copies fit L1.
  int64_t batch_bytes = 12 * kKiB;
  // The tables that are folded before any is merged.
  int64_t wave_bytes = kMiB;
  // A thread that takes a range of the groups still reads every label.
  int64_t least_range_groups = 256;
};

// Only tests change these, between calls, so that small arrays take the paths of large ones.
inline constinit Thresholds thresholds;

// Threads.

inline constexpr int64_t kTasksPerWorker = 4;
// Not measured: long enough to span the gaps of a Python loop, short enough to share a core.
inline constexpr int64_t kSpinMicroseconds = 100;

// Caches. Rows a multiple of these apart crowd a few sets of L1, or of L2.

inline constexpr int64_t kL1AliasingBytes = 2 * kKiB;
inline constexpr int64_t kL2AliasingBytes = 32 * kKiB;

// Fetching ahead, on Sapphire Rapids unless they name Zen 4.

// Two pages and a little, so that the streams lie in different sets. 72 lines are about 3% slower,
// and 36 up to 30%.
inline constexpr int64_t kSegmentLines = 136;
// Into L1, only long runs that are read nearly in order.
inline constexpr int64_t kLeastNearLines = 256;
inline constexpr int64_t kMostNearDisorderBytes = 12 * kKiB;
// Rows this long are streams of their own. Zen 4: with 1,344 bytes, a variance down the columns
// takes twice as long unaided.
inline constexpr int64_t kLeastStreamRowBytes = 2560;
// Zen 4 needs no help with runs this long, if they are read in order.
inline constexpr int64_t kLeastFollowedBytes = 8 * kKiB;

// Reductions.

inline constexpr int64_t kMostStateBytes = 256 * kKiB;
// The rows whose strands are merged together. Their states take a few KB.
inline constexpr int64_t kBatchRows = 32;
// The steps between two visits to a cell's state. Sapphire Rapids: 8 to 32 are within 10%.
inline constexpr int64_t kPassSteps = 16;
// Widening a stint costs as much as eight steps. So a block has room for a whole one, and where
// lines take turns, each has a longer pass.
inline constexpr int64_t kStintPassSteps = 32;
inline constexpr int64_t kStintBlockSteps = 128;
// A block of one line is read in order, and so has room for a stint of a whole band. Zen 5: without
// it, wide columns of bytes take twice as long.
inline constexpr int64_t kOneLineBlockFactor = 4;
inline constexpr int64_t kLeastStintPassSteps = 5;
inline constexpr int64_t kLeastStintSteps = 16;
// Short columns are read whole up to this many steps, or more that do not alias. Argmax over 21
// planes reaches 95% of the ceiling so on Sapphire Rapids, and 82% in passes; over 30, on Zen 4, it
// takes 1.6 times as long so.
inline constexpr int64_t kMostStepsAtOnce = 16;
inline constexpr int64_t kMostUnaliasedSteps = 24;
inline constexpr int64_t kMostStripOutputs = 512;
// Lines that are narrower than a vector overrun it only if they are many, and not too short.
inline constexpr int64_t kLeastNarrowLines = 32;
inline constexpr int64_t kLeastNarrowLineBytes = 128;
// Zen 5: short slices that are staged 18 elements at a time take 2.7 times as long as in blocks.
inline constexpr int64_t kLeastStagedLine = 256;
inline constexpr int64_t kLongestBridgeBytes = kKiB;
// A slice that is done by itself takes about as long as this many together.
inline constexpr int64_t kOutputsPerLoneSlice = 32;
inline constexpr int64_t kMostSearchedChunks = 256;

// Where the order is free.

// Shorter rows are transposed, and get no strands. On Skylake that takes argmax over rows of 61
// from 2,280 us to 1,700, and over 100 bytes from 1,930 to 980; rows of 64 lose by it.
inline constexpr int64_t kFreeStepsForStrands = 4;
inline constexpr int64_t kFreeRowBytesForStrands = 128;
// The kernel for rows has no tail, so it starts sooner: at this many bytes of lanes of 4 or 8.
inline constexpr int64_t kLeastFreeRowBytes = 160;
// Narrow elements are cheap to turn, and have many lanes to merge. Zen 5: rows of 64 bytes take 3
// times as long in that kernel as turned.
inline constexpr int64_t kLeastNarrowRow = 128;
// An inner axis up to this long is taken whole, if each strand gets that many steps. Sapphire
// Rapids: bytes of [2658, 12, 699] then reach 65% of the ceiling and not 25%.
inline constexpr int64_t kMostFreeStrands = 2048;
inline constexpr int64_t kStepsForManyStrands = 512;

// Copies.

// Skylake: fetching the ends of runs this far ahead saves 3 to 15%, and 12 runs ahead is level.
inline constexpr int64_t kEdgeLeadRuns = 4;
// Two swaths of a streamed matrix of bytes then fit L2.
inline constexpr int64_t kMostStreamedColumns = 2048;
// Batches of small matrices, on Skylake. Through a buffer, 4 x 4 takes 1,800 us and not 4,500, but
// 16 x 16 takes 1,130 and not 740. Element by element, 3 x 3 takes 1,060 and not 1,900.
inline constexpr int64_t kSmallMatrixBytes = 256;
inline constexpr int64_t kTrivialMatrixElements = 9;
inline constexpr int64_t kLeastBatch = 32;  // not measured
// Skylake: a call to the tile kernel for each 13 x 2 is four times as slow as copying elements.
inline constexpr int64_t kLeastTiledElements = 64;
// Not measured: below these, choosing any kernel, or making a permutation's tables, outweighs it.
inline constexpr int64_t kFewElements = 48;
inline constexpr int64_t kLeastPermutedElements = 256;

// Gradients.

// A slab that turns out to have ties is done twice. Of uniform float32, 6% of the largest do.
inline constexpr int64_t kLeastUntiedSlabs = 4;
inline constexpr int64_t kMostUntiedSlabBytes = 4 * kMiB;

// Scans and softmaxes.

// Shorter rows are turned into columns.
inline constexpr int64_t kLeastScannedRow = 48;
// A vector of a softmax's columns stays in L1, with its output, up to this many steps, or if they
// share their sets, that many. Zen 3: 21 planes that do take 1.5 times as long unless staged.
inline constexpr int64_t kMostColumnSteps = 128;
inline constexpr int64_t kMostAliasedSteps = 4;

// Groups and segments.

inline constexpr int64_t kLeastVectorColumns = 4;
// Columns that lie apart are turned into vectors if they half fill one, or their runs are shorter.
inline constexpr int64_t kLeastLoneRun = 16;
inline constexpr int64_t kLeastBandBytes = 256;
// Zen 5: fetching records takes a table of 16 KB 30% longer, and one of 1.6 MB 11% less long.
inline constexpr int64_t kLeastFetchedTableBytes = 768 * kKiB;
// A round of labels whose rows fit L3 twice is fetched while the one before is folded.
inline constexpr int64_t kMostFetchedRoundBytes = 4 * kMiB;

// How many rows of this size to fetch ahead: about two pages, in whole groups.
inline int64_t rows_ahead(int64_t bytes) {
  return std::max<int64_t>(8 * kKiB / std::max<int64_t>(bytes, 8) & -8, 8);
}

// These keep a call within its memory budget of 16 MB and 5% of the input.

inline constexpr int64_t kMostScratchBytes = 8 * kMiB;
inline constexpr int64_t kMostPartialBytes = 4 * kMiB;
inline constexpr int64_t kMostSlabOutputs = 256 * kKiB;
// A GPU has no cache to fit, but must be kept busy.
inline constexpr int64_t kGpuSlabOutputs = 4 * kMiB;
// A thread's share of a slice this long pays for finding its place.
inline constexpr int64_t kLongGpuSlice = 512;
// From this length, a number for each slice is within the bound on memory.
inline constexpr int64_t kSliceOfSmallResult = 20;

inline Reach reach_for(int64_t bytes) {
  if (bytes < thresholds.near_bytes) return Reach::kAtHand;
  return bytes < thresholds.far_bytes ? Reach::kNear : Reach::kFar;
}

inline int workers_for(int64_t bytes, int threads) {
  if (bytes < 2 * thresholds.bytes_per_worker) return 1;
  return static_cast<int>(std::min<int64_t>(bytes / thresholds.bytes_per_worker, threads));
}

inline int64_t tasks_for(int64_t bytes, int workers) {
  if (workers == 1) return 1;
  return workers * std::clamp<int64_t>(bytes / workers / thresholds.task_bytes, 1, kTasksPerWorker);
}

inline int workers_within_budget(int workers, int64_t scratch_each, int64_t elements) {
  if (workers * scratch_each <= kMostScratchBytes) return workers;
  const int64_t allowed = kMostScratchBytes + elements / 32;
  return static_cast<int>(std::clamp<int64_t>(allowed / scratch_each, 1, workers));
}

}  // namespace axfold::tuning
