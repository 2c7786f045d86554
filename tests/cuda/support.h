// Arrays on the emulated GPU.
#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "axfold/axfold.h"
#include "cuda/device.h"
#include "emulation.h"
#include "new_stream.h"
#include "tensor/layout.h"

namespace axfold::test {

inline const Context kGpu = on_new_stream();

// In C order.
template <class T>
class OnGpu : public View {
 public:
  explicit OnGpu(const Dims& extents, T value = 0, const Context& home = kGpu)
      : View(static_cast<T*>(nullptr), extents),
        home_(home),
        memory_(cuda::allocate(element_count(extents) * sizeof(T), home.stream)) {
    data = memory_.get();
    write(std::vector<T>(element_count(extents), value));
  }

  void write(const std::vector<T>& values) const {
    cuda::transfer(data, values.data(), values.size() * sizeof(T), home_.stream);
  }

  std::vector<T> read() const { return read(home_); }
  std::vector<T> read(const Context& context) const {
    std::vector<T> values(element_count(shape));
    cuda::transfer(values.data(), data, values.size() * sizeof(T), context.stream);
    return values;
  }

 private:
  Context home_;
  cuda::Memory memory_;
};

}  // namespace axfold::test
