#include "cuda/device.h"

#include <map>
#include <mutex>

#include "cuda/launch.h"
#include "tensor/text.h"

namespace axfold::cuda {
namespace {

// What our pool keeps when idle. The default pool keeps nothing, and maps memory anew after every
// synchronisation.
constexpr uint64_t kIdlePoolBytes = uint64_t{256} << 20;

class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(std::string_view action)
      : message_(text("could not ", action, ": the GPU is out of memory")) {}
  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // copying it cannot throw
};

// Takes a failure off the thread's record, where another library would find it.
bool succeeded(cudaError_t status) noexcept {
  if (status != cudaSuccess) static_cast<void>(cudaGetLastError());
  return status == cudaSuccess;
}

cudaMemPool_t new_pool(int device) {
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
  cudaMemPool_t& pool = pools[device];
  if (pool == nullptr) pool = new_pool(device);
  return pool;
}

// A release cannot throw. It fails only once the context is broken, which the next call reports,
// or gone, which has freed everything.
void release(std::byte* data, int device, Stream stream) noexcept {
  int current = device;
  if (!succeeded(cudaGetDevice(&current))) return;
  if (current != device && !succeeded(cudaSetDevice(device))) return;
  succeeded(cudaFreeAsync(data, stream));
  if (current != device) succeeded(cudaSetDevice(current));
}

}  // namespace

void check(cudaError_t status, std::string_view action) {
  if (succeeded(status)) return;
  switch (status) {
    case cudaErrorMemoryAllocation:
      throw OutOfMemory(action);
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
      fail<DeviceError>("a GPU was asked for, but the NVIDIA driver is missing or too old; ",
                        "expected one for CUDA ", CUDART_VERSION / 1000, " or later");
    case cudaErrorNoDevice:
      fail<DeviceError>("a GPU was asked for, but the driver finds none; expected one that is ",
                        "installed and not hidden by CUDA_VISIBLE_DEVICES");
    default:
      fail<DeviceError>("could not ", action, " on the GPU: ", cudaGetErrorString(status));
  }
}

void refuse_size() {
  fail("the array is too large for one call on a GPU; expected under 2^39 elements");
}

bool is_built() { return true; }

int device_count() {
  int count = 0;
  return succeeded(cudaGetDeviceCount(&count)) ? count : 0;
}

int current_device() {
  int device = 0;
  check(cudaGetDevice(&device), "find the current device");
  return device;
}

DeviceScope::DeviceScope(int device) {
  int count = 0;
  check(cudaGetDeviceCount(&count), "count the devices");
  if (device < 0 || device >= count) {
    fail<DeviceError>("GPU ", device, " was asked for; expected 0..", count - 1);
  }
  const int current = current_device();
  if (current == device) return;
  check(cudaSetDevice(device), "select a device");
  previous_ = current;
}

DeviceScope::~DeviceScope() {
  if (previous_ >= 0) succeeded(cudaSetDevice(previous_));
}

Memory allocate(int64_t bytes, Stream stream) {
  const int device = current_device();
  if (bytes == 0) return nullptr;
  void* data = nullptr;
  const cudaError_t status = cudaMallocFromPoolAsync(&data, bytes, pool_of(device), stream);
  if (status != cudaSuccess) check(status, text("allocate ", bytes, " bytes"));
  return {static_cast<std::byte*>(data), [=](std::byte* held) { release(held, device, stream); }};
}

void transfer(void* to, const void* from, int64_t bytes, Stream stream) {
  if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copy memory");
  synchronize(stream);
}

void synchronize(Stream stream) { check(cudaStreamSynchronize(stream), "finish the work queued"); }

void order(Stream first, Stream second) {
  if (first == second) return;
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
  const std::shared_ptr<CUevent_st> owner(event, [](auto e) { succeeded(cudaEventDestroy(e)); });
  check(cudaEventRecord(event, first), "record an event");
  check(cudaStreamWaitEvent(second, event, 0), "order two streams");
}

void check_reachable(std::string_view operation, std::string_view name, const void* data,
                     Stream stream) {
  const int device = current_device();
  cudaPointerAttributes found{};
  check(cudaPointerGetAttributes(&found, data), "look up a pointer");
  if (found.type == cudaMemoryTypeUnregistered) {
    // Memory that was allocated during a capture is not mapped until the graph runs.
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    check(cudaStreamIsCapturing(stream, &capture), "look up a stream");
    if (capture != cudaStreamCaptureStatusNone) return;
    fail(operation, ": ", name, " is in host memory; expected it on GPU ", device);
  }
  if (found.type == cudaMemoryTypeDevice && found.device != device) {
    fail(operation, ": ", name, " is on GPU ", found.device, "; expected it on GPU ", device);
  }
}

}  // namespace axfold::cuda
