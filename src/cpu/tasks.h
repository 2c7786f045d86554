// Runs a plan's tasks on a context's threads, with its scratch memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "axfold/context.h"
#include "cpu/pool.h"
#include "plan/axis.h"
#include "plan/tuning.h"
#include "tensor/buffer.h"

namespace axfold::cpu {

inline int threads_of(const Context& context) {
  if (context.executor == nullptr) return pool_size();
  const int count = context.executor->concurrency();
  return count < 1 ? 1 : (count < kMostThreads ? count : kMostThreads);
}

// The context's memory if it has any, and else the thread's, on loan so that calls may nest.
class Scratch {
 public:
  Scratch(const Context& context, int64_t bytes);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  // What a caller must supply, at any alignment, for `bytes` to be usable.
  static size_t with_padding(int64_t bytes) { return bytes > 0 ? bytes + kCacheLine : 0; }

  std::byte* data() const { return data_; }

 private:
  std::unique_ptr<Buffer> borrowed_;
  std::byte* data_ = nullptr;
};

using TaskBody = void (*)(const void* closure, int worker, int64_t task);
void share_tasks(const Context& context, int workers, int64_t tasks, TaskBody body,
                 const void* closure);

// Calls body(worker, task) for each task. No two threads are ever the same worker at once.
template <class Body>
void for_each_task(const Context& context, int workers, int64_t tasks, const Body& body) {
  if (workers == 1 || tasks == 1) {
    for (int64_t task = 0; task < tasks; ++task) body(0, task);
    return;
  }
  const TaskBody call = [](const void* closure, int worker, int64_t task) {
    (*static_cast<const Body*>(closure))(worker, task);
  };
  share_tasks(context, workers, tasks, call, &body);
}

// An executor that has only the thread that calls it.
Executor& calling_thread();

// As for_each_task(), for blocks of `bytes` each, several to a task. A small block that changes
// hands takes its output from one core's cache to another's, which can cost more than waiting for
// its owner.
template <class Body>
void for_each_block(const Context& context, int workers, int64_t blocks, int64_t bytes,
                    const Body& body) {
  const int64_t each = workers == 1 ? blocks
                                    : std::min(ceil_div(blocks, workers),
                                               ceil_div(tuning::thresholds.task_bytes, bytes));
  for_each_task(context, workers, ceil_div(blocks, each), [&](int worker, int64_t task) {
    for (int64_t block = task * each; block < std::min(blocks, (task + 1) * each); ++block)
      body(worker, block);
  });
}

}  // namespace axfold::cpu
