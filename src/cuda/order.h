// What fixes the order of floating-point arithmetic on a GPU. Changing it changes users' bits.
//
// Along its innermost axis a slice is cut into *groups* of 8, and the groups into *chunks*. Within
// a chunk they are dealt in turn to *strands*, one thread each, which merge by halving; the chunks'
// states merge in the same way in a second pass. All of it follows from the reduced axes alone, so
// neither the other slices, the address nor the number of multiprocessors can change a result.
//
//   rows of up to 16          a thread each
//   rows of up to 8,192       2 to 32 strands of a warp
//   longer rows               a block for each chunk
//   columns                   8 strands under 32 neighbours, or more strands if fewer can lie
//   between
#pragma once

#include <algorithm>

#include "cuda/launch.h"

namespace axfold::cuda {

struct Order {
  int strands = 1;
  int64_t chunk_groups = 0;
  int64_t chunks = 1;
};

inline constexpr int64_t kMostGroupsForAWarp = 1024;
inline constexpr int64_t kLeastGroupsInAStrand = 8;  // of a chunk, so that its state costs little
inline constexpr int64_t kMostChunks = 4096;

// `step` is the innermost reduced stride, in elements.
inline Order order_of(int64_t groups, int64_t step) {
  if (groups == 0) return {};
  if (step <= 1 && groups <= kMostGroupsForAWarp) {
    const auto strands = std::min<int64_t>(ceil_power_of_two(ceil_div(groups, 2)), kWarp);
    return {static_cast<int>(strands), groups, 1};
  }
  const int64_t neighbours = ceil_power_of_two(std::clamp<int64_t>(step, 1, kWarp));
  const int64_t strands =
      std::clamp<int64_t>(floor_power_of_two(groups / 4), 1, kBlock / neighbours);
  const int64_t chunks =
      std::clamp<int64_t>(groups / (strands * kLeastGroupsInAStrand), 1, kMostChunks);
  const int64_t chunk_groups = round_up(ceil_div(groups, chunks), strands);
  return {static_cast<int>(strands), chunk_groups, ceil_div(groups, chunk_groups)};
}

inline int merging_strands(int64_t chunks) {
  return static_cast<int>(std::clamp<int64_t>(floor_power_of_two(chunks / 4), 1, kBlock));
}

}  // namespace axfold::cuda
