#include "cpu/tasks.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "cpu/dispatch.h"
#include "cpu/float_mode.h"
#include "cpu/spare_buffer.h"
#include "tensor/text.h"

namespace axfold::cpu {
namespace {

// Each worker starts on a range of its own, which keeps its reads sequential and gives it the same
// data, still in its cache, on the next call. Then it helps with the others' ranges.
class Shares {
 public:
  Shares(int workers, int64_t tasks, TaskBody body, const void* closure)
      : count_(std::min(workers, kMostRanges)), body_(body), closure_(closure) {
    for (int i = 0; i < count_; ++i) {
      ranges_[i].next = (tasks * i + count_ - 1) / count_;
      ranges_[i].end = (tasks * (i + 1) + count_ - 1) / count_;
    }
  }

  // The mode is each thread's own, so a worker borrows the caller's for its share.
  void work(int worker) {
    const uint64_t own_mode = float_mode();
    if (own_mode != mode_) set_float_mode(mode_);
    for (int i = 0; i < count_; ++i) {
      Range& range = ranges_[(worker + i) % count_];
      const std::atomic_ref next(range.next);
      while (next.load(std::memory_order_relaxed) < range.end) {
        const int64_t task = next.fetch_add(1, std::memory_order_relaxed);
        if (task < range.end) body_(closure_, worker, task);
      }
    }
    if (own_mode != mode_) set_float_mode(own_mode);
    kernels().flush_streams();
  }

 private:
  static constexpr int kMostRanges = 64;
  struct alignas(2 * kCacheLine) Range {
    int64_t next;
    int64_t end;
  };

  int count_;
  TaskBody body_;
  const void* closure_;
  uint64_t mode_ = float_mode();
  Range ranges_[kMostRanges];
};

struct CallingThread : Executor {
  int concurrency() const override { return 1; }
  void parallel_for(int count, Job job, void* argument) override {
    for (int i = 0; i < count; ++i) job(argument, i);
  }
};
constinit CallingThread lone_executor;

}  // namespace

Executor& calling_thread() { return lone_executor; }

Scratch::Scratch(const Context& context, int64_t bytes) {
  if (bytes == 0) return;
  if (context.scratch.empty()) {
    borrowed_ = take_spare_buffer();
    if (!borrowed_ || borrowed_->size() < bytes) borrowed_ = std::make_unique<Buffer>(bytes);
    data_ = borrowed_->data();
    return;
  }
  void* start = context.scratch.data();
  size_t size = context.scratch.size();
  if (size < with_padding(bytes)) {
    fail("the context has ", size, " bytes of scratch; this call needs ", with_padding(bytes));
  }
  data_ = static_cast<std::byte*>(std::align(kCacheLine, bytes, start, size));
}

Scratch::~Scratch() {
  if (borrowed_) keep_spare_buffer(std::move(borrowed_));
}

void share_tasks(const Context& context, int workers, int64_t tasks, TaskBody body,
                 const void* closure) {
  workers = static_cast<int>(std::min<int64_t>(workers, tasks));
  Shares shares(workers, tasks, body, closure);
  Executor& executor = context.executor != nullptr ? *context.executor : pool();
  executor.parallel_for(
      workers, [](void* argument, int worker) { static_cast<Shares*>(argument)->work(worker); },
      &shares);
}

}  // namespace axfold::cpu
