// How threads share the items of a copy or a map, so that each finds its place only once.
//
// One of the two innermost axes is cut into equal parts, and a thread takes the same position in
// each: a *step* further is a constant stride further. Neighbouring threads stay neighbours.
#pragma once

#include "cuda/gpu.h"
#include "cuda/walk.h"
#include "plan/axis.h"

namespace axfold::cuda {

inline constexpr int kSweepBlock = 128;

// A count that depends on a position, and has two values.
struct Cutoff {
  int64_t position;
  int before;
  int after;

  __device__ __forceinline__ int at(int64_t here) const { return here < position ? before : after; }
};

// How many of p, p + stride, p + 2 stride... lie below `end`, for any p below `stride`.
inline Cutoff steps_below(int64_t end, int64_t stride) {
  const auto whole = static_cast<int>(end / stride);
  return {end % stride, whole + 1, whole};
}

template <size_t kArrays>
struct Sweep {
  using Place = typename Walk<kArrays>::Place;

  int64_t blocks() const { return ceil_div(threads.volume, kSweepBlock); }

  __device__ __forceinline__ int steps_from(const Place& place) const {
    return steps.at(depth == 0 ? place.position[0] : place.position[1]);
  }

  Walk<kArrays> walk;
  Span threads;
  typename Walk<kArrays>::Strides step;
  int64_t part;  // the items along the cut axis from one step to the next
  Cutoff steps;
  int depth;  // of the cut axis: 0 for the innermost, or 1
};

}  // namespace axfold::cuda
