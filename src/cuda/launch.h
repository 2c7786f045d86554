// What the code that plans and launches kernels has in common.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "cuda/backend.h"
#include "cuda/device.h"
#include "cuda/kernels.h"
#include "plan/shared_axes.h"

namespace axfold::cuda {

// `action` completes "could not ...".
void check(cudaError_t status, std::string_view action);

int current_device();

struct Grid {
  int64_t blocks;
  int threads = kBlock;
  int64_t shared_bytes = 0;
};

template <class Job>
void launch(Kernel<Job> kernel, const Job& job, const Grid& grid, Stream stream) {
  if (grid.blocks > INT32_MAX) refuse_size();
  cudaLaunchConfig_t config{};
  config.gridDim.x = static_cast<unsigned>(grid.blocks);
  config.blockDim.x = grid.threads;
  config.gridDim.y = config.gridDim.z = config.blockDim.y = config.blockDim.z = 1;
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = stream;
  check(cudaLaunchKernelEx(&config, kernel, job), "launch a kernel");
}

// The greatest power of two, up to a pack, that divides an address and some strides.
class Alignment {
 public:
  explicit Alignment(const void* data) : bits_(reinterpret_cast<uintptr_t>(data) | kPackBytes) {}

  Alignment& add(int64_t stride) {
    bits_ |= static_cast<uint64_t>(stride);
    return *this;
  }
  Alignment& add(const AxisList& axes, int64_t Axis::*side) {
    for (const Axis& axis : axes) add(axis.*side);
    return *this;
  }
  int64_t bytes() const { return int64_t{1} << std::countr_zero(bits_); }

 private:
  uint64_t bits_;
};

// For runs of `length` elements `stride` apart, which start with the given alignment.
inline Format format_of(Encoding encoding, Alignment starts, int64_t stride = 0, int length = 1) {
  const int64_t size = size_of(encoding.dtype);
  Access access = Access::kScalar;
  if (encoding.swapped || Alignment(starts).add(stride).bytes() < size) {
    access = Access::kBytewise;
  } else if (stride == size && starts.bytes() >= std::min<int64_t>(size * length, kPackBytes)) {
    access = Access::kPacked;
  }
  return {encoding.dtype, encoding.dtype, static_cast<uint8_t>(size), encoding.swapped, access};
}

inline Span add_span(Walk<2>& walk, AxisList axes) {
  const Axis inner = take_innermost(axes);
  Span span = walk.start(inner.extent, {inner.from, inner.to});
  for (int i = axes.size() - 1; i >= 0; --i) {
    walk.extend(span, axes[i].extent, {axes[i].from, axes[i].to});
  }
  return span;
}

// A thread takes at most `most_steps`, and fewer if there would be too few blocks. At least `lanes`
// threads lie side by side, if the axes have that many items.
template <size_t kArrays>
Sweep<kArrays> sweep_of(PerAxis<SharedAxis<kArrays>> axes, int depth, int most_steps, int lanes) {
  int64_t items = 1;
  for (const auto& axis : axes) items *= axis.extent;
  const int64_t steps = std::clamp<int64_t>(items / kSweepBlock / kMultiprocessors, 1, most_steps);
  const int64_t unit = ceil_div(lanes, depth == 0 ? 1 : axes.back().extent);
  auto& cut = axes[axes.size() - 1 - depth];

  Sweep<kArrays> sweep{};
  sweep.depth = depth;
  sweep.part = std::min(round_up(ceil_div(cut.extent, steps), unit), cut.extent);
  sweep.steps = steps_below(cut.extent, sweep.part);
  for (size_t a = 0; a < kArrays; ++a) sweep.step[a] = cut.strides[a] * sweep.part;
  cut.extent = sweep.part;
  sweep.threads = sweep.walk.start(axes.back().extent, axes.back().strides);
  for (int i = axes.size() - 2; i >= 0; --i) {
    sweep.walk.extend(sweep.threads, axes[i].extent, axes[i].strides);
  }
  return sweep;
}

// What a block moves through shared memory: less than a full tile, if there would be too few.
inline int64_t tile_bytes_for(int64_t total_bytes) {
  return std::clamp<int64_t>(total_bytes / kMultiprocessors, kBlock * kPackBytes, kTileBytes);
}

inline int ceil_log2(int64_t n) { return std::bit_width(static_cast<uint64_t>(n - 1)); }
inline int floor_log2(int64_t n) { return std::bit_width(static_cast<uint64_t>(n)) - 1; }

}  // namespace axfold::cuda
