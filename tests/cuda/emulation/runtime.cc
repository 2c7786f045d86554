// Devices, memory, streams and events. Streams never wait for each other unless told to.
#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "emulation.h"

struct CUevent_st {
  cudaStream_t stream = nullptr;
  int64_t mark = 0;  // how much had been queued there
};

struct CUmemPoolHandle_st {
  int device;
};

namespace emulation {
namespace {

constexpr size_t kMostGarbageBytes = 16 << 20;  // the rest costs nothing until it is touched

struct Queue {
  std::deque<Work> work;
  int64_t done = 0;
  std::vector<Work>* captured = nullptr;
};

struct Allocation {
  size_t bytes;
  int device;
  bool is_in_graph;  // and so unknown to cudaPointerGetAttributes
};

// Never destroyed, since memory may be freed while the process ends.
struct Machine {
  std::recursive_mutex mutex;
  std::map<cudaStream_t, Queue> queues;
  std::map<std::byte*, Allocation> allocations;
  CUmemPoolHandle_st pools[kDevices] = {{0}, {1}};
  Counters counters = {};
  int running = 0;
};
Machine& machine = *new Machine;
using Lock = std::lock_guard<std::recursive_mutex>;

thread_local int current_device = 0;
thread_local cudaError_t last_error = cudaSuccess;

cudaError_t failure(cudaError_t status) { return last_error = status; }

// The handle 1 is another name for the legacy default stream.
Queue& queue_of(cudaStream_t stream) {
  return machine.queues[reinterpret_cast<uintptr_t>(stream) == 1 ? nullptr : stream];
}

int64_t mark_of(const Queue& queue) { return queue.done + std::ssize(queue.work); }

void run_until(Queue& queue, int64_t mark) {
  if (machine.running++ == 0) {
    for (const auto& [data, about] : machine.allocations) {
      ASAN_UNPOISON_MEMORY_REGION(data, about.bytes);
    }
  }
  while (queue.done < mark) {
    const Work work = std::move(queue.work.front());
    queue.work.pop_front();
    work();
    ++queue.done;
  }
  if (--machine.running == 0) {
    for (const auto& [data, about] : machine.allocations) {
      ASAN_POISON_MEMORY_REGION(data, about.bytes);
    }
  }
}

void free_now(std::byte* data) {
  const auto found = machine.allocations.find(data);
  if (found == machine.allocations.end()) fault("memory is freed that was not allocated");
  machine.counters.bytes_in_use -= found->second.bytes;
  machine.allocations.erase(found);
  std::free(data);
}

}  // namespace

Counters& counters() { return machine.counters; }

void enqueue(cudaStream_t stream, Work work) {
  const Lock lock(machine.mutex);
  Queue& queue = queue_of(stream);
  queue.captured != nullptr ? queue.captured->push_back(std::move(work))
                            : queue.work.push_back(std::move(work));
}

Work capture(cudaStream_t stream, const Work& queue) {
  const Lock lock(machine.mutex);
  std::vector<Work> graph;
  queue_of(stream).captured = &graph;
  const std::shared_ptr<void> ends(nullptr, [&](void*) { queue_of(stream).captured = nullptr; });
  queue();
  return [graph] {
    for (const Work& work : graph) work();
  };
}

cudaError_t launch(const cudaLaunchConfig_t& config, Work thread) {
  const dim3 grid = config.gridDim;
  const dim3 block = config.blockDim;
  if (grid.x == 0 || grid.y * grid.z * block.y * block.z != 1 || block.x == 0 || block.x > 1024 ||
      block.x % 32 != 0 || config.dynamicSmemBytes > 48 << 10) {
    return failure(cudaErrorInvalidConfiguration);
  }
  enqueue(config.stream, [config, thread = std::move(thread)] { run_grid(config, thread); });
  return cudaSuccess;
}

}  // namespace emulation

using namespace emulation;  // NOLINT(google-build-using-namespace): these are its interface

const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorStreamCaptureUnsupported ? "not permitted while capturing"
                                                     : "invalid argument";
}

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kDevices;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= kDevices) return failure(cudaErrorInvalidDevice);
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  *pool = &machine.pools[properties->location.id];
  return cudaSuccess;
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return cudaSuccess; }
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) { return cudaSuccess; }

cudaError_t cudaMallocFromPoolAsync(void** data, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  const Lock lock(machine.mutex);
  if (bytes > kMemoryBytes - counters().bytes_in_use || posix_memalign(data, 256, bytes) != 0) {
    return failure(cudaErrorMemoryAllocation);
  }
  std::memset(*data, 0xa5, std::min(bytes, kMostGarbageBytes));
  ASAN_POISON_MEMORY_REGION(*data, bytes);
  machine.allocations[static_cast<std::byte*>(*data)] = {bytes, pool->device,
                                                         queue_of(stream).captured != nullptr};
  counters().bytes_in_use += bytes;
  ++counters().allocations;
  return cudaSuccess;
}

cudaError_t cudaFreeAsync(void* data, cudaStream_t stream) {
  const Lock lock(machine.mutex);
  if (queue_of(stream).captured != nullptr) return cudaSuccess;  // the graph keeps it
  enqueue(stream, [data] { free_now(static_cast<std::byte*>(data)); });
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
  enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* found, const void* data) {
  const Lock lock(machine.mutex);
  auto* const address = static_cast<std::byte*>(const_cast<void*>(data));
  *found = {cudaMemoryTypeUnregistered, -2};
  if (auto after = machine.allocations.upper_bound(address); after != machine.allocations.begin()) {
    const auto& [start, about] = *--after;
    if (address < start + about.bytes && !about.is_in_graph) {
      *found = {cudaMemoryTypeDevice, about.device};
    }
  }
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const Lock lock(machine.mutex);
  Queue& queue = queue_of(stream);
  if (queue.captured != nullptr) return failure(cudaErrorStreamCaptureUnsupported);
  ++counters().synchronizations;
  run_until(queue, mark_of(queue));
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  const Lock lock(machine.mutex);
  const bool captures = queue_of(stream).captured != nullptr;
  *status = captures ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  enqueue(stream, [awaited = *event] { run_until(queue_of(awaited.stream), awaited.mark); });
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const Lock lock(machine.mutex);
  *event = {stream, mark_of(queue_of(stream))};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}
