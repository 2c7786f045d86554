#include "cuda/device.h"

#include "cuda/launch.h"
#include "cuda/status.h"
#include "tensor/text.h"

namespace axfold::cuda {
namespace {

class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(std::string_view action)
      : message_(text("could not ", action, ": the GPU is out of memory")) {}
  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // copying it cannot throw
};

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
    case cudaErrorInitializationError:
      fail<DeviceError>(
          "a GPU was asked for, but the driver cannot start, as in a process that was ",
          "forked after its parent used CUDA; expected one that was spawned");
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

void check_exists(int device) {
  int count = 0;
  check(cudaGetDeviceCount(&count), "count the devices");
  if (device < 0 || device >= count) {
    fail<DeviceError>("GPU ", device, " was asked for; expected 0..", count - 1);
  }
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

}  // namespace axfold::cuda
