// An engine's inner loop: a reduction planned once, then run on the engine's own threads and
// scratch memory. The program counts allocations, and fails if a run makes one.
#include <atomic>
#include <barrier>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <thread>
#include <vector>

#include "axfold/axfold.h"

namespace {

std::atomic<int> allocations = 0;

// The caller and one more thread, which share the jobs of each parallel_for.
class TwoThreads final : public axfold::Executor {
 public:
  ~TwoThreads() override {
    job_ = nullptr;
    meeting_.arrive_and_wait();
  }

  int concurrency() const override { return 2; }

  void parallel_for(int count, Job job, void* argument) override {
    job_ = job;
    argument_ = argument;
    count_ = count;
    ++calls_;
    meeting_.arrive_and_wait();
    do_share(0);
  }

  int calls() const { return calls_; }

 private:
  void do_share(int first) {
    for (int i = first; i < count_; i += 2) job_(argument_, i);
    meeting_.arrive_and_wait();
  }

  void serve() {
    for (meeting_.arrive_and_wait(); job_ != nullptr; meeting_.arrive_and_wait()) do_share(1);
  }

  Job job_ = nullptr;
  void* argument_ = nullptr;
  int count_ = 0;
  int calls_ = 0;
  std::barrier<> meeting_{2};
  std::jthread other_{[this] { serve(); }};
};

}  // namespace

// The standard's other forms of new call one of these two.
[[gnu::noinline]] void* operator new(size_t bytes, std::align_val_t alignment) {
  ++allocations;
  const auto step = static_cast<size_t>(alignment);
  if (void* const memory = std::aligned_alloc(step, (bytes / step + 1) * step)) return memory;
  throw std::bad_alloc();
}
void* operator new(size_t bytes) {
  return operator new (bytes, std::align_val_t{alignof(std::max_align_t)});
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { operator delete(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
}
void operator delete(void* memory, size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
}

int main() {
  constexpr int64_t kRows = 16384;
  constexpr int64_t kChannels = 96;
  constexpr int kSteps = 20;
  std::vector<float> batch(kRows * kChannels);
  std::vector<float> means(kChannels);

  TwoThreads threads;
  const axfold::ReducePlan plan(axfold::Reduction::kMean, {batch.data(), {kRows, kChannels}}, {0},
                                {means.data(), {kChannels}}, {}, {.executor = &threads});
  std::vector<std::byte> scratch(plan.scratch_bytes());
  const axfold::Context context{.executor = &threads, .scratch = scratch};
  std::puts(plan.describe().c_str());

  const int before = allocations;
  int wrong = 0;
  for (int step = 0; step < kSteps; ++step) {
    for (float& element : batch) element = static_cast<float>(step);
    plan.run(batch.data(), means.data(), context);
    for (const float mean : means) wrong += mean == static_cast<float>(step) ? 0 : 1;
  }
  const int made = allocations - before;

  std::printf("%d runs: %d calls of parallel_for, %d allocations, %d wrong means\n", kSteps,
              threads.calls(), made, wrong);
  return threads.calls() >= kSteps && made == 0 && wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
