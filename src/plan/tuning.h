// The numbers that change only speed. The evidence is from two cores of an AMD EPYC (Zen 4, with
// 32 KB of L1 and 1 MB of L2 a core, and 32 MB of L3), on float32 unless it says otherwise.
// Skylake means two cores of a Xeon of that family.
#pragma once

#include <algorithm>
#include <cstdint>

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

  // Fetching ahead costs up to 12% on 6 MB, and saves 30% on 24 MB and 55% on 32 MB of float16.
  int64_t lookahead_bytes = 4 * kMiB;

  // Reductions.

  // A band's states. Rows of 49 take 383 us with 8 KB, 317 with 16 KB and 269 with 32 KB.
  int64_t state_bytes = 32 * kKiB;
  // Wide columns may have more, so as to be read a page at a time.
  int64_t column_run_bytes = 4 * kKiB;
  // 16 KB is level with this; 4 KB is twice as slow on short rows.
  int64_t staged_block_bytes = 32 * kKiB;
  // Rows of 49 take 433 us in blocks of 32 KB, 361 in strips of 10 KB and 420 in strips of 4.
  int64_t strip_bytes = 10 * kKiB;
  // 1 MB is level with this.
  int64_t direct_block_bytes = 256 * kKiB;
  // Going down narrow columns this far at a time takes [2000000, 3] from 1,200 us to 630.
  int64_t pass_bytes = 8 * kKiB;

  // Copies.

  // Ordinary stores are level at 6 MB. Streamed tiles are 2.5 times as fast at 13 MB.
  int64_t streaming_bytes = 8 * kMiB;
  // A pass through scratch pays later: nothing at 13 MB, 20% at 40 MB.
  int64_t buffering_bytes = 16 * kMiB;
  int64_t streamed_run_bytes = 512;
  // Runs of 256 bytes are 15% slower, and of 1 KB level.
  BlockShape cached_block{512, 512, 64 * kKiB};
  // Long runs of the destination leave few partial lines, each of which costs a read.
  BlockShape buffered_block{kKiB, kKiB, 256 * kKiB};
  // Whole lines may go anywhere, so only the source needs long runs: with 512 bytes of it and 1 KB
  // of the destination, float64 [3000, 2000] takes 2,850 us and not 1,600.
  BlockShape streamed_block{4 * kKiB, 128, 128 * kKiB};

  // Gradients.

  int64_t staged_map_bytes = 32 * kKiB;
  int64_t direct_map_bytes = 256 * kKiB;
  // A slab is read twice, so it should fit L3, and still be large enough to stream.
  int64_t slab_bytes = 12 * kMiB;
  int64_t least_slab_outputs = 4096;
};

// Only tests change these, between calls, so that small arrays take the paths of large ones.
inline constinit Thresholds thresholds;

// Threads.

inline constexpr int64_t kTasksPerWorker = 4;
// Not measured: long enough to span the gaps of a Python loop, short enough to share a core.
inline constexpr int64_t kSpinMicroseconds = 100;

// A lead of 2 KB is up to twice as slow from memory, and one of 16 KB about level.
inline constexpr int64_t kLeadBytes = 8 * kKiB;

// Reductions.

inline constexpr int64_t kMostStateBytes = 256 * kKiB;
// Where the order is free, shorter rows are transposed and get no strands. On Skylake that takes
// argmax over rows of 61 from 2,280 us to 1,700, and over 100 bytes from 1,930 to 980; rows of 64
// lose by it.
inline constexpr int64_t kFreeStepsForStrands = 4;
inline constexpr int64_t kFreeRowBytesForStrands = 128;

// Copies.

// Skylake: fetching the ends of runs this far ahead saves 3 to 15%, and 12 runs ahead is level.
inline constexpr int64_t kEdgeLeadRuns = 4;
inline constexpr int64_t kWholeRowBytes = 512;
// Batches of small matrices, on Skylake. Through a buffer, 4 x 4 takes 1,800 us and not 4,500, but
// 16 x 16 takes 1,130 and not 740. Element by element, 3 x 3 takes 1,060 and not 1,900.
inline constexpr int64_t kSmallMatrixBytes = 256;
inline constexpr int64_t kTrivialMatrixElements = 9;
inline constexpr int64_t kLeastBatch = 32;  // not measured
// Skylake: a call to the tile kernel for each 13 x 2 is four times as slow as copying elements.
inline constexpr int64_t kLeastTiledElements = 64;

// Gradients.

inline constexpr int64_t kLeastLineVectors = 2;

// These keep a call within its memory budget of 16 MB and 5% of the input.

inline constexpr int64_t kMostScratchBytes = 8 * kMiB;
inline constexpr int64_t kMostPartialBytes = 4 * kMiB;
inline constexpr int64_t kMostSlabOutputs = 256 * kKiB;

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
