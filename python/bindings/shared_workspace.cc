#include "shared_workspace.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <ctime>
#include <memory>
#include <shared_mutex>

#include "interpreter.h"
#include "stack.h"

namespace axfold::python {
namespace {

// Between looks for signals. Each may wait 5 ms for the GIL, if another thread is using it.
constexpr std::chrono::milliseconds kSlice{100};

// A quarter of the cost of steady_clock, which would show beside a tiny operator.
std::chrono::nanoseconds coarse_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

// A fork waits for the steps under way, so that the child finds every blob whole.
std::shared_mutex stepping;
std::atomic<bool> fork_waits = false;
int generation = 0;  // how many forks led to this process

[[maybe_unused]] const int kForkHandlers = pthread_atfork(
    [] {
      fork_waits = true;
      stepping.lock();
    },
    [] {
      fork_waits = false;
      stepping.unlock();
      fork_waits.notify_all();
    },
    [] {
      fork_waits = false;
      std::construct_at(&stepping);
      ++generation;
    });

// Returns whether steps remain.
bool run_slice(const std::function<bool(graph::Workspace&)>& step, graph::Workspace& workspace) {
  fork_waits.wait(true);
  const std::shared_lock lock(stepping);
  const auto end = coarse_now() + kSlice;
  bool remain = true;
  with_enough_stack([&] {
    do remain = step(workspace);
    while (remain && !fork_waits && coarse_now() < end);
  });
  return remain;
}

}  // namespace

void SharedWorkspace::repeat(const std::function<bool(graph::Workspace&)>& step) {
  const auto finishes = [&](std::recursive_timed_mutex& mutex) {
    ReleasedGil gil;
    std::unique_lock lock(mutex, std::try_to_lock);
    while (!(lock || lock.try_lock_for(kSlice)) || run_slice(step, workspace_)) {
      if (gil.signal_raised()) return false;
    }
    return true;
  };
  if (!finishes(mutex())) throw nb::python_error();
}

std::recursive_timed_mutex& SharedWorkspace::mutex() {
  // Whoever held it in the parent does not exist in the child.
  if (std::exchange(root_.generation_, generation) != generation) std::construct_at(&root_.mutex_);
  return root_.mutex_;
}

}  // namespace axfold::python
