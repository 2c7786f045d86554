// What becomes of a CUDA call's status where check() may not throw.
#pragma once

#include <cuda_runtime.h>

namespace axfold::cuda {

// Takes a failure off the thread's record, where another library would find it.
inline bool succeeded(cudaError_t status) noexcept {
  if (status != cudaSuccess) static_cast<void>(cudaGetLastError());
  return status == cudaSuccess;
}

}  // namespace axfold::cuda
