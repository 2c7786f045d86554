// Starting CUDA, each thread's stack of contexts, and errors.
#include <cudaTypedefs.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <string_view>
#include <utility>

#include "machine.h"

struct CUctx_st {
  int device;
};

namespace emulation {
namespace {

constexpr int kMostNesting = 16;

CUctx_st primary_contexts[kDevices] = {{0}, {1}, {2}};
std::atomic<pid_t> started_in = 0;

// Nothing here has a destructor, since memory may be freed while the process ends.
thread_local CUcontext contexts[kMostNesting] = {};
thread_local int depth = 0;
thread_local int last_set_device = 0;
thread_local cudaError_t last_error = cudaSuccess;

CUcontext current_context() { return contexts[depth]; }

CUcontext retained(int device) {
  const auto lock = lock_machine();
  ++counters().context_requests[device];
  return &primary_contexts[device];
}

CUresult get_error_string(CUresult, const char** text) {
  *text = "invalid argument";
  return CUDA_SUCCESS;
}

CUresult get_device(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal >= 0 && ordinal < kDevices ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult retain_primary_context(CUcontext* context, CUdevice device) {
  if (started_in != getpid()) return CUDA_ERROR_NOT_INITIALIZED;
  *context = retained(device);
  return CUDA_SUCCESS;
}

CUresult get_current_context(CUcontext* context) {
  *context = current_context();
  return started_in == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult push_context(CUcontext context) {
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (++depth == kMostNesting) fault("contexts are pushed and not popped");
  contexts[depth] = context;
  return CUDA_SUCCESS;
}

CUresult pop_context(CUcontext* context) {
  if (depth == 0) fault("a context is popped that was not pushed");
  *context = contexts[depth--];
  return CUDA_SUCCESS;
}

CUresult get_stream_context(cudaStream_t stream, CUcontext* context) {
  const auto lock = lock_machine();
  *context = &primary_contexts[stream_of(stream, current_device()).device];
  return CUDA_SUCCESS;
}

template <class Function>
void* entry_point(Function function) {
  return reinterpret_cast<void*>(function);
}

}  // namespace

std::unique_lock<std::recursive_mutex> lock_machine() {
  static auto& mutex = *new std::recursive_mutex;
  return std::unique_lock(mutex);
}

Counters& counters() {
  static Counters all{};
  return all;
}

cudaError_t failure(cudaError_t status) { return last_error = status; }

cudaError_t start_driver() {
  pid_t first = 0;
  const bool is_ours = started_in.compare_exchange_strong(first, getpid()) || first == getpid();
  return is_ours ? cudaSuccess : failure(cudaErrorInitializationError);
}

cudaError_t start_context() {
  const cudaError_t status = start_driver();
  if (status == cudaSuccess && !has_context()) contexts[depth] = retained(last_set_device);
  return status;
}

bool has_context() { return current_context() != nullptr; }

int current_device() { return has_context() ? current_context()->device : last_set_device; }

}  // namespace emulation

using namespace emulation;  // NOLINT(google-build-using-namespace): these are its interface

const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorStreamCaptureUnsupported ? "not permitted while capturing"
         : status == cudaErrorInitializationError    ? "initialization error"
         : status == cudaErrorNotSupported           ? "operation not supported"
                                                     : "invalid argument";
}

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kDevices;
  return start_driver();
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device();
  return start_driver();
}

// As from CUDA 12, it makes the context at once.
cudaError_t cudaSetDevice(int device) {
  if (const cudaError_t status = start_driver()) return status;
  if (device < 0 || device >= kDevices) return failure(cudaErrorInvalidDevice);
  last_set_device = device;
  contexts[depth] = retained(device);
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long) {
  if (version >= 12050)
    fault("from CUDA 12.5, some of the driver's functions have other arguments");
  const std::map<std::string_view, void*> functions{
      {"cuGetErrorString", entry_point<PFN_cuGetErrorString_v6000>(get_error_string)},
      {"cuDeviceGet", entry_point<PFN_cuDeviceGet_v2000>(get_device)},
      {"cuDevicePrimaryCtxRetain",
       entry_point<PFN_cuDevicePrimaryCtxRetain_v7000>(retain_primary_context)},
      {"cuCtxGetCurrent", entry_point<PFN_cuCtxGetCurrent_v4000>(get_current_context)},
      {"cuCtxPushCurrent", entry_point<PFN_cuCtxPushCurrent_v4000>(push_context)},
      {"cuCtxPopCurrent", entry_point<PFN_cuCtxPopCurrent_v4000>(pop_context)},
      {"cuStreamGetCtx", entry_point<PFN_cuStreamGetCtx_v9020>(get_stream_context)}};
  const auto found = functions.find(name);
  *function = found == functions.end() ? nullptr : found->second;
  return start_driver();
}
