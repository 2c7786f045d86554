// The part of the CUDA language that the kernels use.
#pragma once

#include <cstdint>
#include <cstring>

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's

#define __host__
#define __device__
#define __global__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)

struct dim3 {
  unsigned x, y, z;
};
extern dim3 threadIdx;
extern dim3 blockIdx;

namespace emulation {
void* shared_memory();
uint64_t shuffle_down(unsigned mask, uint64_t value, int distance);
}  // namespace emulation

int __syncthreads_or(int vote);
inline void __syncthreads() { __syncthreads_or(0); }

template <class T>
T __shfl_down_sync(unsigned mask, T value, int distance) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = emulation::shuffle_down(mask, bits, distance);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

// NOLINTEND(bugprone-reserved-identifier)
