// What the public functions need in order to run on either device.
#pragma once

#include <cstring>
#include <string_view>

#include "api/checks.h"
#include "axfold/view.h"
#include "cuda/device.h"
#include "tensor/buffer.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold {

inline bool is_gpu(const Context& context) { return context.device == Device::kCuda; }

// For the calls that a call makes: its scratch was measured for other work.
inline Context without_scratch(Context context) {
  context.scratch = {};
  return context;
}

// That an input or output has data, which the context's device can reach.
inline void check_placed(std::string_view operation, std::string_view name, const ConstView& view,
                         const Context& context) {
  check_data(operation, name, view.data, view.shape);
  if (is_gpu(context) && element_count(view.shape) > 0) {
    cuda::check_reachable(operation, name, view.data, context.stream);
  }
}

inline void check_on_cpu(std::string_view operation, const Context& context) {
  if (is_gpu(context)) {
    fail<DTypeError>(operation,
                     ": x is a CUDA array; expected one on the CPU, as it has no GPU kernel");
  }
}

inline void check_planned_device(std::string_view operation, bool planned_for_gpu,
                                 const Context& context) {
  if (planned_for_gpu != is_gpu(context)) {
    fail(operation, ": the plan was made for ", planned_for_gpu ? "a GPU" : "the CPU",
         "; expected to run it with a context of that device");
  }
}

// Memory on the context's device, for the work of one call.
class Temporary {
 public:
  Temporary(int64_t bytes, const Context& context) {
    if (is_gpu(context)) {
      on_gpu_ = cuda::allocate(bytes, context);
    } else {
      on_cpu_ = Buffer(bytes);
    }
  }

  std::byte* data() const { return on_gpu_ ? on_gpu_.get() : on_cpu_.data(); }

 private:
  Buffer on_cpu_;
  cuda::Memory on_gpu_;
};

// One number, where the context's kernels can read it.
class Scalar {
 public:
  template <class T>
  Scalar(T value, const Context& context) : dtype_(dtype_of<T>()) {
    std::memcpy(&bits_, &value, sizeof value);
    if (is_gpu(context)) on_gpu_ = cuda::constant(bits_, context);
  }

  const void* data() const { return on_gpu_ ? static_cast<const void*>(on_gpu_.get()) : &bits_; }
  ConstView view() const { return {data(), dtype_, {}}; }

 private:
  DType dtype_;
  uint64_t bits_ = 0;
  cuda::Memory on_gpu_;
};

}  // namespace axfold
