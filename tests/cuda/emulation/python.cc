// What python/cupy.py calls through ctypes.
#include "emulation.h"

extern "C" {

void* emulation_allocate(size_t bytes, int device) {
  cudaMemPoolProps properties{};
  properties.location.id = device;
  cudaMemPool_t pool = nullptr;
  cudaMemPoolCreate(&pool, &properties);
  void* data = nullptr;
  if (cudaMallocFromPoolAsync(&data, bytes, pool, nullptr) != cudaSuccess) {
    emulation::fault("a test's array does not fit");
  }
  return data;
}

void emulation_transfer(void* to, const void* from, size_t bytes, cudaStream_t stream) {
  cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
  cudaStreamSynchronize(stream);
}

int64_t emulation_synchronizations() { return emulation::counters().synchronizations; }

}  // extern "C"
