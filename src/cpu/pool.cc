#include "cpu/pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <system_error>
#include <thread>

#include "cpu/cores.h"
#include "cpu/quota.h"
#include "plan/tuning.h"
#include "tensor/buffer.h"
#include "tensor/text.h"

namespace axfold::cpu {
namespace {

// The process's default may be far less than the kernels need.
constexpr size_t kLeastStackBytes = 1 << 20;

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

// A thread and its mailbox. A job that it has not yet started can be taken back, so a call never
// waits for a thread that is asleep or has no core.
class alignas(2 * kCacheLine) Worker {
 public:
  Worker(int index, const cpu_set_t& cores) : index_(index) {
    const std::string name = text("axfold-", index);
    pthread_attr_t attributes;
    size_t stack_bytes = 0;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &stack_bytes);
    pthread_attr_setstacksize(&attributes, std::max(stack_bytes, kLeastStackBytes));
    const auto start = [](void* self) -> void* {
      static_cast<Worker*>(self)->serve();
      return nullptr;
    };
    const int error = pthread_create(&thread_, &attributes, start, this);
    pthread_attr_destroy(&attributes);
    if (error != 0) throw std::system_error(error, std::generic_category());
    pthread_setaffinity_np(thread_, sizeof cores, &cores);  // not those of whoever called first
    pthread_setname_np(thread_, name.c_str());
  }

  ~Worker() {
    post(nullptr, nullptr);
    pthread_join(thread_, nullptr);
  }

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

 private:
  enum State : int { kIdle, kAsleep, kPosted, kRunning, kAwaited };

  void serve() {
    for (;;) {
      if (!spin_until([&] { return state_.load(std::memory_order_relaxed) == kPosted; })) {
        if (change(kIdle, kAsleep)) state_.wait(kAsleep);
      } else if (change(kPosted, kRunning)) {
        if (job_ == nullptr) return;
        job_(argument_, index_);
        if (state_.exchange(kIdle) == kAwaited) state_.notify_one();
      }
    }
  }

  bool change(int from, int to) { return state_.compare_exchange_strong(from, to); }

  std::atomic<int> state_ = kIdle;
  Executor::Job job_ = nullptr;
  void* argument_ = nullptr;
  int index_;
  pthread_t thread_{};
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

  // Ends the threads for good, unless a call has them. Later calls find the pool busy.
  void close() {
    if (busy_.exchange(true, std::memory_order_acquire)) return;
    while (threads_ > 1) workers_[--threads_].reset();
  }

 private:
  // Returns how many threads there are to use, the caller's included.
  int hire(int wanted) {
    if (wanted <= threads_) return wanted;
    try {
      for (const cpu_set_t cores = usable_cores(); threads_ < wanted; ++threads_) {
        workers_[threads_] = std::make_unique<Worker>(threads_, cores);
      }
      return wanted;
    } catch (const std::exception&) {  // out of threads or memory: fewer give the same result
      return threads_;
    }
  }

  std::atomic<bool> busy_ = false;
  int threads_ = 1;
  std::array<std::unique_ptr<Worker>, kMostThreads> workers_{};
};

const char* size_in_environment() {
  const char* const own = std::getenv("AXFOLD_NUM_THREADS");
  return own != nullptr && *own != 0 ? own : nullptr;
}

int find_default_size() {
  if (const char* const own = size_in_environment()) {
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
  const cpu_set_t cores = usable_cores();
  int count = CPU_COUNT(&cores);
  if (count == 0) count = static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(std::min(count, quota_in_cores().value_or(count)), 1, kMostThreads);
}

// 0 until they are known.
std::atomic<int> chosen_size = 0;
std::atomic<int> default_size = 0;
std::atomic<bool> default_is_from_environment = false;

// The threads must end before dlclose unmaps their code. But the same destructors run at exit, when
// another thread may be in mid-call, so the pool is closed and never destroyed.
constinit union Storage {
  constexpr Storage() : pool() {}
  ~Storage() { pool.close(); }
  Pool pool;
} storage;

// A child has none of the threads, and may be given other cores.
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] {
  new (&storage.pool) Pool;
  default_size = 0;
});

}  // namespace

Executor& pool() { return storage.pool; }

int pool_size() {
  if (const int chosen = chosen_size; chosen != 0) return chosen;
  if (default_size == 0) {
    default_is_from_environment = size_in_environment() != nullptr;
    default_size = find_default_size();
  }
  return default_size;
}

bool is_pool_size_chosen() {
  pool_size();
  return chosen_size != 0 || default_is_from_environment;
}

void resize_pool(int threads) { chosen_size = threads; }

}  // namespace axfold::cpu
