// The constants that change only speed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

namespace axfold::tuning {

inline int64_t knob(const char* name, int64_t fallback) {
  const char* text = getenv(name);
  return text ? atoll(text) : fallback;
}
#define KNOB(name, value) inline const int64_t name = knob(#name, value)

KNOB(kBytesPerWorker, 96 << 10);
KNOB(kTasksPerWorker, 4);
KNOB(kStateBytes, 16 << 10);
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
KNOB(kStreamingBytes, 4 << 20);
KNOB(kMapBlockBytes, 32 << 10);
KNOB(kLeastLineVectors, 2);
KNOB(kSlabBytes, 8 << 20);
KNOB(kLeastSlabOutputs, 4096);
KNOB(kMostSlabOutputs, 256 << 10);
KNOB(kSpinMicroseconds, 100);

inline int workers_for(int64_t bytes, int threads) {
  if (bytes < 2 * kBytesPerWorker) return 1;
  return static_cast<int>(std::min<int64_t>(bytes / kBytesPerWorker, threads));
}

}  // namespace axfold::tuning
