// Device memory comes from the caller's allocator, else from our pool, else from cudaMalloc.
#include <map>
#include <mutex>

#include "cuda/launch.h"
#include "cuda/status.h"
#include "tensor/text.h"

namespace axfold::cuda {
namespace {

// What our pool keeps when idle. The default pool keeps nothing, and maps memory anew after every
// synchronisation.
constexpr uint64_t kIdlePoolBytes = uint64_t{256} << 20;

constexpr uintptr_t kAllocatorAlignment = 16;

// Null if the device has none, as a virtual GPU may not.
cudaMemPool_t new_pool(int device) {
  int has_pools = 0;
  check(cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, device),
        "ask for memory pools");
  if (has_pools == 0) return nullptr;

  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  uint64_t threshold = kIdlePoolBytes;
  cudaMemPool_t pool = nullptr;

  // The first call may come while a graph is being captured, and this is no part of the graph.
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  check(cudaThreadExchangeStreamCaptureMode(&mode), "set the capture mode");
  cudaError_t status = cudaMemPoolCreate(&pool, &properties);
  if (status == cudaSuccess) {
    status = cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold);
  }
  check(cudaThreadExchangeStreamCaptureMode(&mode), "restore the capture mode");
  check(status, "create a memory pool");
  return pool;
}

cudaMemPool_t pool_of(int device) {
  static std::mutex mutex;
  static auto& pools = *new std::map<int, cudaMemPool_t>;  // a thread may call as the process exits
  const std::lock_guard lock(mutex);
  const auto found = pools.find(device);
  return found != pools.end() ? found->second : pools[device] = new_pool(device);
}

bool is_capturing(Stream stream) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream, &capture), "look up a stream");
  return capture != cudaStreamCaptureStatusNone;
}

cudaPointerAttributes attributes_of(const void* data) {
  cudaPointerAttributes found{};
  check(cudaPointerGetAttributes(&found, data), "look up a pointer");
  return found;
}

// A release cannot throw. It fails only once the context is broken, which the next call reports,
// or gone, which has freed everything.
void release(std::byte* data, int device, Stream stream, bool is_pooled) noexcept {
  try {
    const DeviceScope scope(device);
    if (is_pooled) {
      succeeded(cudaFreeAsync(data, stream));
    } else if (succeeded(cudaStreamSynchronize(stream))) {
      succeeded(cudaFree(data));
    }
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace

Memory allocate(int64_t bytes, Stream stream) {
  const int device = current_device();
  if (bytes == 0) return nullptr;
  cudaMemPool_t pool = pool_of(device);
  const bool is_pooled = pool != nullptr;
  if (!is_pooled && is_capturing(stream)) {
    fail<DeviceError>("could not allocate ", bytes, " bytes in a capture, as GPU ", device,
                      " has no memory pools; expected a context with an allocator");
  }
  void* data = nullptr;
  const cudaError_t status =
      is_pooled ? cudaMallocFromPoolAsync(&data, bytes, pool, stream) : cudaMalloc(&data, bytes);
  if (status != cudaSuccess) check(status, text("allocate ", bytes, " bytes"));
  return {static_cast<std::byte*>(data),
          [=](std::byte* held) { release(held, device, stream, is_pooled); }};
}

Memory allocate(int64_t bytes, const Context& context) {
  Allocator* const allocator = context.allocator;
  Stream stream = context.stream;
  if (allocator == nullptr || bytes == 0) return allocate(bytes, stream);
  void* const data = allocator->allocate(bytes, stream);
  if (data == nullptr) throw std::bad_alloc();
  Memory memory(static_cast<std::byte*>(data),
                [=](std::byte* held) { allocator->deallocate(held, bytes, stream); });
  if (const uintptr_t excess = reinterpret_cast<uintptr_t>(data) % kAllocatorAlignment) {
    fail("the context's allocator gave an address that is ", excess, " past a multiple of ",
         kAllocatorAlignment, "; expected a multiple");
  }
  return memory;
}

void zero(void* data, int64_t bytes, Stream stream) {
  if (bytes > 0) check(cudaMemsetAsync(data, 0, bytes, stream), "clear memory");
}

void transfer(void* to, const void* from, int64_t bytes, Stream stream) {
  if (bytes > 0) {
    const cudaPointerAttributes target = attributes_of(to);
    const cudaPointerAttributes source = attributes_of(from);
    // A plain copy cannot reach another GPU's pool.
    const bool is_between_gpus = target.type == cudaMemoryTypeDevice &&
                                 source.type == cudaMemoryTypeDevice &&
                                 target.device != source.device;
    check(is_between_gpus
              ? cudaMemcpyPeerAsync(to, target.device, from, source.device, bytes, stream)
              : cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream),
          "copy memory");
  }
  synchronize(stream);
}

void check_reachable(std::string_view operation, std::string_view name, const void* data,
                     Stream stream) {
  const int device = current_device();
  const cudaPointerAttributes found = attributes_of(data);
  // Memory that was allocated during a capture is not mapped until the graph runs.
  if (found.type == cudaMemoryTypeUnregistered && !is_capturing(stream)) {
    fail(operation, ": ", name, " is in host memory; expected it on GPU ", device);
  }
  if (found.type == cudaMemoryTypeDevice && found.device != device) {
    fail(operation, ": ", name, " is on GPU ", found.device, "; expected it on GPU ", device);
  }
}

}  // namespace axfold::cuda
