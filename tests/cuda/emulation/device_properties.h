// What a device says of itself. It is part of cuda_runtime.h.
//
// Each is an sm_90, but for the one that EMULATED_OLD_GPU names: an sm_70, which has no kernels.
#pragma once

struct cudaDeviceProp {
  char name[256];
  size_t totalGlobalMem;
  int major;
  int minor;
};

struct cudaFuncAttributes {};

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel);
