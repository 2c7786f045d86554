// Tasks that plan and make calls of their own, and so may allocate and throw.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <utility>

#include "cpu/spare_buffer.h"
#include "cpu/tasks.h"

namespace axfold::cpu {

// body(worker, task, a context) must make its calls with that context, which keeps them on its
// thread. Neighbouring tasks run in turn, and share their scratch.
void for_each_nested_task(const Context& context, int workers, int64_t tasks, const auto& body) {
  const Context alone{.executor = &calling_thread()};
  const int64_t each = ceil_div(tasks, workers * tuning::kTasksPerWorker);
  std::atomic<bool> has_thrown = false;
  std::exception_ptr first;
  for_each_task(context, workers, ceil_div(tasks, each), [&](int worker, int64_t share) {
    auto own = take_spare_buffer();
    try {
      const int64_t end = std::min(tasks, (share + 1) * each);
      for (int64_t task = share * each; task < end && !has_thrown; ++task)
        body(worker, task, alone);
    } catch (...) {
      if (!has_thrown.exchange(true)) first = std::current_exception();
    }
    // A worker must keep none: its thread may outlive the library, and nothing would free it.
    take_spare_buffer();
    if (own) keep_spare_buffer(std::move(own));
  });
  if (has_thrown) std::rethrow_exception(first);
}

}  // namespace axfold::cpu
