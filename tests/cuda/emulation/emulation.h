// What tests may ask of the emulation, beyond CUDA's own interface.
#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <vector>

namespace emulation {

inline constexpr int kDevices = 3;
inline constexpr int kDeviceWithoutPools = 2;
inline constexpr size_t kMemoryBytes = size_t{1} << 30;

using Work = std::function<void()>;

// The work runs with its own device's memory within reach.
void enqueue(cudaStream_t stream, Work work);

// Runs every block, on the calling thread.
void run_grid(const cudaLaunchConfig_t& config, const Work& thread);

struct Counters {
  int64_t synchronizations;
  int64_t allocations;
  int64_t cudnn_transforms;
  size_t bytes_in_use;       // freed only once the stream has come that far
  int64_t allocation_nodes;  // a graph that has any cannot be cloned
  int64_t launches;
  int64_t memsets;
  int64_t context_requests[kDevices];  // the first makes the device's context
};
Counters& counters();

// Whether the calling thread has a current context. A new thread has none.
bool has_context();

// As a CUDA graph would: what `queue` puts on the stream is kept, to be enqueued any number of
// times. Waiting for the stream meanwhile is an error.
Work capture(cudaStream_t stream, const Work& queue);

[[noreturn]] void fault(const char* what);

}  // namespace emulation
