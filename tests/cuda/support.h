// Arrays on the emulated GPU.
#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "axfold/axfold.h"
#include "cuda/device.h"
#include "emulation.h"
#include "tensor/layout.h"

namespace axfold::test {

inline Context on_stream(uintptr_t handle) {
  return {.device = Device::kCuda, .stream = reinterpret_cast<cuda::Stream>(handle)};
}

inline const Context kGpu = on_stream(128);

// In C order.
template <class T>
class OnGpu : public View {
 public:
  explicit OnGpu(const Dims& extents, T value = 0)
      : View(static_cast<T*>(nullptr), extents),
        memory_(cuda::allocate(element_count(extents) * sizeof(T), kGpu.stream)) {
    data = memory_.get();
    write(std::vector<T>(element_count(extents), value));
  }

  void write(const std::vector<T>& values) const {
    cuda::transfer(data, values.data(), values.size() * sizeof(T), kGpu.stream);
  }

  std::vector<T> read(const Context& context = kGpu) const {
    std::vector<T> values(element_count(shape));
    cuda::transfer(values.data(), data, values.size() * sizeof(T), context.stream);
    return values;
  }

 private:
  cuda::Memory memory_;
};

}  // namespace axfold::test
