#include "cuda/inventory.h"

#include "cuda/launch.h"
#include "tensor/text.h"

namespace axfold::cuda {
namespace {

cudaDeviceProp properties_of(int device) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "read the properties");
  return properties;
}

int architecture_of(const cudaDeviceProp& properties) {
  return 10 * properties.major + properties.minor;
}

}  // namespace

int count_gpus() {
  int count = 0;
  check(cudaGetDeviceCount(&count), "count the devices");
  if (count == 0) check(cudaErrorNoDevice, "count the devices");
  return count;
}

std::string describe_gpu(int device) {
  const cudaDeviceProp properties = properties_of(device);
  constexpr size_t kGiB = size_t{1} << 30;
  return text(std::string_view(properties.name), ", sm_", architecture_of(properties), ", ",
              static_cast<int64_t>((properties.totalGlobalMem + kGiB / 2) / kGiB), " GiB");
}

void check_kernels_load(int device) {
  const DeviceScope scope(device);
  cudaFuncAttributes attributes{};
  // Every kernel is compiled for the same GPUs, so one answers for all.
  const cudaError_t status =
      cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(constant_kernel()));
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction) {
    static_cast<void>(cudaGetLastError());
    const int architecture = architecture_of(properties_of(device));
    fail<DeviceError>("this build has no kernels for sm_", architecture,
                      "; expected one made with -DCMAKE_CUDA_ARCHITECTURES=", architecture,
                      ", by a toolkit that has it");
  }
  check(status, "load a kernel");
}

}  // namespace axfold::cuda
