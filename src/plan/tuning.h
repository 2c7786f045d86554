// The constants that change only speed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

namespace axfold::tuning {

#define KNOB(name, value)                                                \
  extern "C" {                                                           \
  [[gnu::visibility("default"), gnu::used]] inline int64_t name = value; \
  }
KNOB(kBytesPerWorker, 96 << 10);
KNOB(kTasksPerWorker, 4);
KNOB(kStateBytes, 32 << 10);
KNOB(kMostStateBytes, 256 << 10);
KNOB(kStagedBlockBytes, 32 << 10);
KNOB(kDirectBlockBytes, 256 << 10);
KNOB(kMostPartialBytes, 4 << 20);
KNOB(kMostScratchBytes, 8 << 20);
KNOB(kFreeStepsForLanes, 4);
KNOB(kWideRunBytes, 512);
KNOB(kCopyBlockBytes, 64 << 10);
KNOB(kSourceRunBytes, 512);
KNOB(kDestinationRunBytes, 512);
KNOB(kStreamingBytes, 8 << 20);
KNOB(kBufferingBytes, 16 << 20);
KNOB(kStreamedRunBytes, 512);
KNOB(kWholeRowBytes, 512);
KNOB(kBSrc, 1024);
KNOB(kBDst, 1024);
KNOB(kBBlk, 256 << 10);
KNOB(kTSrc, 4096);
KNOB(kTDst, 128);
KNOB(kTBlk, 128 << 10);
struct BlockShape {
  int64_t source_run, destination_run, bytes;
};
KNOB(kMapBlockBytes, 32 << 10);
KNOB(kLeastLineVectors, 2);
KNOB(kSlabBytes, 8 << 20);
KNOB(kLeastSlabOutputs, 4096);
KNOB(kMostSlabOutputs, 256 << 10);
KNOB(kLookaheadBytes, 2 << 20);
KNOB(kLeadBytes, 8192);
KNOB(kPassBytes, 8192);

KNOB(kX, 0);
KNOB(kRowSteps,4);
KNOB(kColumnRunBytes,4096);
KNOB(kTaskBytes,256<<10);

KNOB(kSpinMicroseconds, 100);

inline int workers_for(int64_t bytes, int threads) {
  if (bytes < 2 * kBytesPerWorker) return 1;
  return static_cast<int>(std::min<int64_t>(bytes / kBytesPerWorker, threads));
}

inline int64_t tasks_for(int64_t bytes, int workers) {
  return workers == 1 ? 1 : workers * std::clamp<int64_t>(bytes / workers / kTaskBytes, 1, kTasksPerWorker);
}

// As many of them as the memory budget allows: a constant, and a small share of the array.
inline int workers_within_budget(int workers, int64_t scratch_each, int64_t elements) {
  if (workers * scratch_each <= kMostScratchBytes) return workers;
  return static_cast<int>(
      std::clamp<int64_t>((kMostScratchBytes + elements / 32) / scratch_each, 1, workers));
}

}  // namespace axfold::tuning
