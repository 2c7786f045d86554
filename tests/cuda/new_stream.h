// Streams for tests on the emulated GPU.
#pragma once

#include <cuda_runtime.h>

#include "axfold/context.h"

namespace axfold::test {

// On the current device.
inline Context on_new_stream() {
  Context context{.device = Device::kCuda};
  cudaStreamCreateWithFlags(&context.stream, cudaStreamNonBlocking);
  return context;
}

}  // namespace axfold::test
