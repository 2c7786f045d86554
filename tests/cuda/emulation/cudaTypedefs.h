// Stands in for CUDA's header, with the functions that axfold asks of the driver.
#pragma once

#include <cuda_runtime.h>

enum CUresult {
  CUDA_SUCCESS,
  CUDA_ERROR_OUT_OF_MEMORY,
  CUDA_ERROR_NOT_INITIALIZED,
  CUDA_ERROR_INVALID_DEVICE,
  CUDA_ERROR_INVALID_CONTEXT,
};

using CUcontext = struct CUctx_st*;
using CUdevice = int;

using PFN_cuGetErrorString_v6000 = CUresult (*)(CUresult, const char**);
using PFN_cuDeviceGet_v2000 = CUresult (*)(CUdevice*, int);
using PFN_cuDevicePrimaryCtxRetain_v7000 = CUresult (*)(CUcontext*, CUdevice);
using PFN_cuCtxGetCurrent_v4000 = CUresult (*)(CUcontext*);
using PFN_cuCtxPushCurrent_v4000 = CUresult (*)(CUcontext);
using PFN_cuCtxPopCurrent_v4000 = CUresult (*)(CUcontext*);
using PFN_cuStreamGetCtx_v9020 = CUresult (*)(cudaStream_t, CUcontext*);
