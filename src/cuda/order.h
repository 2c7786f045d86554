// What fixes the order of floating-point arithmetic on a GPU. Changing it changes users' bits.
//
// Along one axis a slice is cut into *groups* of 8. What is left of each run along that axis is an
// *end*, which is folded as up to two parts, of 4 and of the rest. A long slice's groups and ends
// are divided evenly among *chunks*. A chunk's groups, and then its ends, are dealt in turn to its
// *strands*, one thread each. The strands of all chunks merge as one balanced tree of neighbours,
// except that beyond kMostTreeLeaves chunks, runs of them first merge from left to right.
//
// All of it follows from the reduced axes alone, so neither the other slices, the address nor the
// GPU can change a result. A block may take any branch of the tree, which lets the planner suit the
// blocks to the batch.
#pragma once

#include <algorithm>
#include <bit>

#include "cuda/kernels.h"

namespace axfold::cuda {

struct Order {
  int strands = 1;
  int64_t chunks = 1;
  int64_t chunk_groups = 0;
  int64_t chunk_ends = 0;
};

// A strand has this much or up to twice it, until there are kMostChunks. That pays for its merges,
// and yet a megabyte has a warp for each multiprocessor.
inline constexpr int64_t kLeastStrandBytes = 112;
// A row has this many strands at half of that, so that they read whole sectors together.
inline constexpr int64_t kEagerStrands = 4;
inline constexpr int64_t kMostChunks = 2048;
inline constexpr int kMostTreeLeaves = 2 * kBlock;
// Beside an innermost axis this long, ends are too few to matter.
inline constexpr int64_t kLongAxis = 256;

// The axis of the groups: the innermost, unless another leaves less of the slice to the ends.
inline int axis_of_groups(const AxisList& reduced) {
  const auto left_over = [&](int i) {
    return static_cast<double>(reduced[i].extent % kGroup) / static_cast<double>(reduced[i].extent);
  };
  int best = reduced.size() - 1;
  if (reduced[best].extent >= kLongAxis) return best;
  for (int i = best - 1; i >= 0; --i) {
    if (left_over(i) < left_over(best)) best = i;
  }
  return best;
}

// What the order depends on, beside the axes. A mask changes none of it for a float.
struct OrderTraits {
  int64_t element_bytes;
  bool large_states;   // doubles the chunks of columns, to hold their states to 5% of the input
  bool merges_slowly;  // doubles a strand's bytes
};

inline Order order_of(const AxisList& reduced, const OrderTraits& traits) {
  const auto floor_power = [](int64_t n) {
    return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(n, 1))));
  };
  const int64_t count = volume_of(reduced);
  const int64_t share = kLeastStrandBytes / traits.element_bytes * (traits.merges_slowly ? 2 : 1);
  const int64_t shares = count / share;

  // Room is left in a block for the outputs that can lie between two elements.
  const int64_t step = reduced.back().from / traits.element_bytes;
  const int64_t between = std::clamp<int64_t>(step, 1, traits.large_states ? kWarp / 2 : kWarp);
  int64_t strands = std::min(floor_power(shares), floor_power(kBlock / between));
  if (between == 1)
    strands = std::max(strands, std::min(floor_power(2 * count / share), kEagerStrands));

  const int64_t extent = reduced[axis_of_groups(reduced)].extent;
  const int64_t groups = count / extent * (extent / kGroup);
  const int64_t ends = extent % kGroup == 0 ? 0 : count / extent;
  int64_t chunks = std::clamp<int64_t>(shares / strands, 1, kMostChunks);
  const int64_t chunk_groups = round_up(ceil_div(groups, chunks), strands);
  if (groups > 0) chunks = ceil_div(groups, chunk_groups);
  return {static_cast<int>(strands), chunks, chunk_groups, ceil_div(ends, chunks)};
}

// How many neighbours merge from left to right, before the tree. Two are a level of it.
inline int merged_run(int64_t leaves) {
  return static_cast<int>(std::max<int64_t>(ceil_div(leaves, kBlock), 2));
}

}  // namespace axfold::cuda
