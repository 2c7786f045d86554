// Copies on whichever device a context names, and the detour that an overlapping output takes.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "api/devices.h"
#include "cpu/copy.h"
#include "cuda/backend.h"

namespace axfold {

class DeviceCopy {
 public:
  // No extent is 0.
  DeviceCopy(const AxisList& axes, const Conversion& conversion, const Context& context);

  // The two must not overlap.
  void run(const std::byte* from, std::byte* to, const Context& context) const;

  bool is_on_gpu() const { return !on_cpu_; }
  size_t scratch_bytes() const;
  std::string describe() const;

 private:
  std::optional<cpu::Copy> on_cpu_;
  std::shared_ptr<const cuda::Task> on_gpu_;
};

// Dense temporaries that hold some outputs of one layout until the input has been read.
class Detour {
 public:
  // Changes the `to` side of `axes` into that of a temporary.
  Detour(AxisList& axes, Encoding encoding, int outputs, const Context& context);

  std::byte* data(int output) const { return memory_.data() + output * bytes_; }
  // The caller's, less its scratch.
  const Context& context() const { return context_; }

  void deliver(int output, std::byte* to) const;

 private:
  Context context_;
  Encoding encoding_;
  AxisList back_;
  int64_t bytes_;
  Temporary memory_;
};

}  // namespace axfold
