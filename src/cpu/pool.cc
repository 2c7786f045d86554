#include "cpu/pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <thread>

#include "plan/tuning.h"
#include "tensor/buffer.h"
#include "tensor/text.h"

namespace axfold::cpu {
namespace {

void pause() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

// Spins until done() or for as long as a wake-up from sleep would cost, whichever is first.
bool spin_until(const auto& done) {
  using Clock = std::chrono::steady_clock;
  for (Clock::time_point end;;) {
    for (int i = 0; i < 64; ++i, pause()) {
      if (done()) return true;
    }
    if (end == Clock::time_point()) {
      end = Clock::now() + std::chrono::microseconds(tuning::kSpinMicroseconds);
    }
    if (Clock::now() > end) return false;
  }
}

// One worker's mailbox. A job that it has not yet started can be taken back, so a call never waits
// for a thread that is asleep or has no core.
class alignas(2 * kCacheLine) Worker {
 public:
  void post(Executor::Job job, void* argument) {
    job_ = job;
    argument_ = argument;
    if (state_.exchange(kPosted) == kAsleep) state_.notify_one();
  }

  bool take_back() { return change(kPosted, kIdle); }

  void join() {
    if (spin_until([&] { return state_.load(std::memory_order_acquire) != kRunning; })) return;
    if (change(kRunning, kAwaited)) state_.wait(kAwaited);
  }

  [[noreturn]] void serve(int index) {
    for (;;) {
      if (!spin_until([&] { return state_.load(std::memory_order_relaxed) == kPosted; })) {
        if (change(kIdle, kAsleep)) state_.wait(kAsleep);
      } else if (change(kPosted, kRunning)) {
        job_(argument_, index);
        if (state_.exchange(kIdle) == kAwaited) state_.notify_one();
      }
    }
  }

 private:
  enum State : int { kIdle, kAsleep, kPosted, kRunning, kAwaited };

  bool change(int from, int to) { return state_.compare_exchange_strong(from, to); }

  std::atomic<int> state_ = kIdle;
  Executor::Job job_ = nullptr;
  void* argument_ = nullptr;
};

class Pool final : public Executor {
 public:
  int concurrency() const override { return pool_size(); }

  void parallel_for(int count, Job job, void* argument) override {
    const bool owns = !busy_.exchange(true, std::memory_order_acquire);
    const int shared = owns ? hire(std::min(count, pool_size())) : 1;
    for (int i = 1; i < shared; ++i) workers_[i]->post(job, argument);
    job(argument, 0);
    for (int i = 1; i < count; ++i) {
      if (i >= shared || workers_[i]->take_back()) job(argument, i);
    }
    for (int i = 1; i < shared; ++i) workers_[i]->join();
    if (owns) busy_.store(false, std::memory_order_release);
  }

 private:
  // Returns how many threads there are to use, the caller's included.
  int hire(int wanted) {
    try {
      for (; threads_ < wanted; ++threads_) {
        workers_[threads_] = std::make_unique<Worker>();
        std::thread(&Worker::serve, workers_[threads_].get(), threads_).detach();
      }
      return wanted;
    } catch (const std::exception&) {  // out of threads or memory: fewer give the same result
      return threads_;
    }
  }

  std::atomic<bool> busy_ = false;
  int threads_ = 1;
  std::array<std::unique_ptr<Worker>, kMostThreads> workers_;
};

int default_size() {
  if (const char* const own = std::getenv("AXFOLD_NUM_THREADS"); own != nullptr && *own != 0) {
    char* end = nullptr;
    const int64_t count = std::strtoll(own, &end, 10);
    if (*end != 0 || count < 1 || count > kMostThreads) {
      fail("AXFOLD_NUM_THREADS is '", own, "'; expected a number from 1 to ", kMostThreads);
    }
    return static_cast<int>(count);
  }
  // This one is set for other libraries, so what we cannot read in it is no error.
  if (const char* const shared = std::getenv("OMP_NUM_THREADS"); shared != nullptr) {
    const int64_t count = std::strtoll(shared, nullptr, 10);
    if (count > 0) return static_cast<int>(std::min<int64_t>(count, kMostThreads));
  }
#ifdef __linux__
  if (cpu_set_t cores; sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, kMostThreads);
}

std::atomic<int> chosen_size = 0;

// Never destroyed, since its threads outlive main(). A child has none of them, so it starts over.
alignas(Pool) std::byte pool_storage[sizeof(Pool)];

}  // namespace

Executor& pool() {
  static Pool* const instance = [] {
    pthread_atfork(nullptr, nullptr, [] { new (pool_storage) Pool; });
    return new (pool_storage) Pool;
  }();
  return *instance;
}

int pool_size() {
  int size = chosen_size.load(std::memory_order_relaxed);
  if (size == 0) chosen_size.compare_exchange_strong(size, default_size());
  return chosen_size.load(std::memory_order_relaxed);
}

void resize_pool(int threads) { chosen_size = threads; }

}  // namespace axfold::cpu
