#include "axfold/context.h"

#include "cpu/dispatch.h"
#include "cpu/pool.h"
#include "cuda/device.h"
#include "tensor/text.h"

namespace axfold {

void set_num_threads(int count) {
  if (count < 1 || count > cpu::kMostThreads) {
    fail("set_num_threads: the count is ", count, "; expected 1..", cpu::kMostThreads);
  }
  cpu::resize_pool(count);
}

int get_num_threads() { return cpu::pool_size(); }

std::string_view cpu_target() { return cpu::active_target().name; }

int cuda_device_count() { return cuda::device_count(); }

std::string_view version() { return AXFOLD_VERSION; }

}  // namespace axfold
