// The numbers of a GPU that kernels and their planners share.
#pragma once

#include <cstdint>

namespace axfold::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kBlock = 256;       // the most threads in a block
inline constexpr int kPackBytes = 16;    // the widest load
inline constexpr int kSectorBytes = 32;  // the least that is fetched

// Those of an H100; the largest GPUs have up to half as many again. Work is cut finer until each
// has a block.
inline constexpr int kMultiprocessors = 132;

// What a block passes through shared memory at a time. Several such blocks fit a multiprocessor.
inline constexpr int kTileBytes = 16384;

}  // namespace axfold::cuda
