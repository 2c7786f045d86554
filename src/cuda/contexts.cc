// Changes of device, through the driver. The runtime cannot say that a thread has chosen none: it
// answers 0, and going back to that would make a context there, of some hundred MB.
#include <cudaTypedefs.h>

#include <map>
#include <mutex>

#include "cuda/launch.h"
#include "tensor/text.h"

namespace axfold::cuda {
namespace {

// Found at run time, so that a machine with no driver can load us.
template <class Function>
Function driver_function(const char* name) {
  void* found = nullptr;
#if CUDART_VERSION >= 12050
  constexpr unsigned kSignaturesOf = 12000;  // later versions give some names more arguments
  const cudaError_t status =
      cudaGetDriverEntryPointByVersion(name, &found, kSignaturesOf, cudaEnableLegacyStream);
#else
  const cudaError_t status = cudaGetDriverEntryPoint(name, &found, cudaEnableLegacyStream);
#endif
  check(status, "reach the driver");
  if (found == nullptr) {
    fail<DeviceError>("the NVIDIA driver has no ", name, "; expected one for CUDA 12 or later");
  }
  return reinterpret_cast<Function>(found);
}

#define AXFOLD_DRIVER_FUNCTION(name, version) \
  PFN_##name##_v##version name = driver_function<PFN_##name##_v##version>(#name)

struct Driver {
  AXFOLD_DRIVER_FUNCTION(cuGetErrorString, 6000);
  AXFOLD_DRIVER_FUNCTION(cuDeviceGet, 2000);
  AXFOLD_DRIVER_FUNCTION(cuDevicePrimaryCtxRetain, 7000);
  AXFOLD_DRIVER_FUNCTION(cuCtxGetCurrent, 4000);
  AXFOLD_DRIVER_FUNCTION(cuCtxPushCurrent, 4000);
  AXFOLD_DRIVER_FUNCTION(cuCtxPopCurrent, 4000);
  AXFOLD_DRIVER_FUNCTION(cuStreamGetCtx, 9020);
};

const Driver& driver() {
  static const Driver found;
  return found;
}

void require(CUresult status, std::string_view action) {
  if (status == CUDA_SUCCESS) return;
  if (status == CUDA_ERROR_OUT_OF_MEMORY) check(cudaErrorMemoryAllocation, action);
  if (status == CUDA_ERROR_NOT_INITIALIZED) check(cudaErrorInitializationError, action);
  const char* cause = nullptr;
  if (driver().cuGetErrorString(status, &cause) != CUDA_SUCCESS) cause = "an unknown error";
  fail<DeviceError>("could not ", action, " on the GPU: ", cause);
}

// The one that the runtime uses, in every library. We keep it, as our memory lies in it.
CUcontext primary_context(int device) {
  static std::mutex mutex;
  static auto& contexts = *new std::map<int, CUcontext>;  // a thread may call as the process exits
  const std::lock_guard lock(mutex);
  CUcontext& kept = contexts[device];
  if (kept == nullptr) {
    CUdevice handle = 0;
    CUcontext context = nullptr;
    require(driver().cuDeviceGet(&handle, device), "find a device");
    require(driver().cuDevicePrimaryCtxRetain(&context, handle), "make a context");
    kept = context;
  }
  return kept;
}

void push(CUcontext context) { require(driver().cuCtxPushCurrent(context), "select a device"); }

// It fails only once the driver has shut down.
void pop() noexcept {
  CUcontext popped = nullptr;
  driver().cuCtxPopCurrent(&popped);
}

}  // namespace

DeviceScope::DeviceScope(int device) {
  check_exists(device);
  CUcontext current = nullptr;
  require(driver().cuCtxGetCurrent(&current), "find the current context");
  if (current != nullptr && current_device() == device) return;
  push(primary_context(device));
  has_switched_ = true;
}

DeviceScope::~DeviceScope() {
  if (has_switched_) pop();
}

// cudaStreamGetDevice would need CUDA 12.8.
int device_of(Stream stream) {
  if (stream == nullptr || stream == cudaStreamLegacy || stream == cudaStreamPerThread) {
    return current_device();
  }
  CUcontext context = nullptr;
  require(driver().cuStreamGetCtx(stream, &context), "look up a stream");
  push(context);
  int device = 0;
  const cudaError_t status = cudaGetDevice(&device);
  pop();
  check(status, "look up a stream");
  return device;
}

}  // namespace axfold::cuda
