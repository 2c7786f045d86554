#include "api/device_copy.h"

#include "cpu/tasks.h"

namespace axfold {

DeviceCopy::DeviceCopy(const AxisList& axes, const Conversion& conversion, const Context& context) {
  if (is_gpu(context)) {
    on_gpu_ = cuda::plan_copy(axes, conversion);
  } else {
    on_cpu_.emplace(axes, conversion, cpu::threads_of(context));
  }
}

void DeviceCopy::run(const std::byte* from, std::byte* to, const Context& context) const {
  on_cpu_ ? on_cpu_->run(from, to, context) : on_gpu_->run(from, {to}, context);
}

size_t DeviceCopy::scratch_bytes() const {
  return on_cpu_ ? cpu::Scratch::with_padding(on_cpu_->scratch_bytes()) : 0;
}

std::string DeviceCopy::describe() const {
  return on_cpu_ ? axfold::describe(on_cpu_->plan()) : on_gpu_->describe();
}

Detour::Detour(AxisList& axes, Encoding encoding, int outputs, const Context& context)
    : context_(without_scratch(context)),
      encoding_(encoding),
      back_(axes),
      bytes_(make_dense(axes, &Axis::to, size_of(encoding.dtype))),
      memory_(bytes_ * outputs, context) {
  make_dense(back_, &Axis::from, size_of(encoding.dtype));
}

void Detour::deliver(int output, std::byte* to) const {
  DeviceCopy(back_, {encoding_, encoding_}, context_).run(data(output), to, context_);
}

}  // namespace axfold
