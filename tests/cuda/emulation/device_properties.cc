#include <cstdlib>
#include <string>

#include "emulation.h"

namespace {

bool is_old(int device) {
  const char* const named = std::getenv("EMULATED_OLD_GPU");
  return named != nullptr && named == std::to_string(device);
}

}  // namespace

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (device < 0 || device >= emulation::kDevices) return cudaErrorInvalidDevice;
  *properties = {"Emulated GPU", emulation::kMemoryBytes, is_old(device) ? 7 : 9, 0};
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, const void* kernel) {
  if (kernel == nullptr) return cudaErrorInvalidDeviceFunction;
  int device = 0;
  if (const cudaError_t status = cudaGetDevice(&device); status != cudaSuccess) return status;
  return is_old(device) ? cudaErrorNoKernelImageForDevice : cudaSuccess;
}
