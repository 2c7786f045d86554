// Runs a block's threads as fibers, one at a time, each until it must wait for another.
//
// So a thread that reads shared memory with no barrier before it finds garbage, if the writer's
// turn comes later. The turns go up in one block and down in the next, so that either is tried.
#include <sanitizer/common_interface_defs.h>
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <memory>

#include "launches.h"

dim3 threadIdx;
dim3 blockIdx;

namespace emulation {
namespace {

constexpr int kWarp = 32;
constexpr int kMostThreads = 1024;
constexpr size_t kStackBytes = 128 << 10;

struct Place {
  void* registers[5];
  const void* stack = nullptr;
  size_t stack_bytes = 0;
  void* fake_stack = nullptr;  // ASan's
};

enum class State : uint8_t { kAtShuffle, kAtBarrier, kDone };

struct Fiber {
  Place place;
  State state = State::kDone;
  uint64_t value = 0;  // to shuffle, or a vote; and then the answer
  int distance = 0;
};

Place scheduler;
Fiber fibers[kMostThreads];
const Work* body;
std::byte* shared;
std::vector<cudaLaunchConfig_t>* skipped;

// swapcontext() makes a system call each time, so it only starts a fiber.
[[gnu::noinline, gnu::no_sanitize_address]] void jump(Place& to) {
  __builtin_longjmp(to.registers, 1);
}

[[gnu::noinline, gnu::no_sanitize_address]] void switch_to(Place& from, Place& to,
                                                           const ucontext_t* start = nullptr) {
  __sanitizer_start_switch_fiber(&from.fake_stack, to.stack, to.stack_bytes);
  if (__builtin_setjmp(from.registers) == 0) {
    if (start != nullptr) setcontext(start);
    jump(to);
  }
  Place* const caller = &from == &scheduler ? &to : &scheduler;
  __sanitizer_finish_switch_fiber(from.fake_stack, &caller->stack, &caller->stack_bytes);
}

uint64_t wait(State state, uint64_t value = 0, int distance = 0) {
  Fiber& self = fibers[threadIdx.x];
  self.state = state;
  self.value = value;
  self.distance = distance;
  switch_to(self.place, scheduler);
  return self.value;
}

void fiber_main() {
  __sanitizer_finish_switch_fiber(nullptr, &scheduler.stack, &scheduler.stack_bytes);
  for (;;) {
    (*body)();
    wait(State::kDone);
  }
}

void resume(int thread) {
  threadIdx.x = thread;
  Place& place = fibers[thread].place;
  if (place.stack != nullptr) return switch_to(scheduler, place);
  static ucontext_t start;
  getcontext(&start);
  place.stack = start.uc_stack.ss_sp = std::malloc(kStackBytes);
  place.stack_bytes = start.uc_stack.ss_size = kStackBytes;
  makecontext(&start, fiber_main, 0);
  switch_to(scheduler, place, &start);
}

int count(int first, int size, State state) {
  int found = 0;
  for (int i = first; i < first + size; ++i) found += fibers[i].state == state;
  return found;
}

// Until each of its threads is done or at a barrier.
void run_warp(int first, bool downward) {
  for (;;) {
    for (int i = 0; i < kWarp; ++i) resume(first + (downward ? kWarp - 1 - i : i));
    const int shuffling = count(first, kWarp, State::kAtShuffle);
    if (shuffling == 0) return;
    if (shuffling < kWarp) fault("some threads of a warp miss a shuffle");
    for (int lane = 0; lane < kWarp; ++lane) {
      Fiber& fiber = fibers[first + lane];
      if (lane + fiber.distance < kWarp) fiber.value = fibers[first + lane + fiber.distance].value;
    }
  }
}

void run_block(int threads, bool downward) {
  for (;;) {
    for (int i = 0; i < threads; i += kWarp) run_warp(downward ? threads - kWarp - i : i, downward);
    const int waiting = count(0, threads, State::kAtBarrier);
    if (waiting == 0) return;
    if (waiting < threads) fault("some threads of a block miss a barrier");
    uint64_t any = 0;
    for (int i = 0; i < threads; ++i) any |= fibers[i].value;
    for (int i = 0; i < threads; ++i) fibers[i].value = any;
  }
}

}  // namespace

std::vector<cudaLaunchConfig_t> skip_launches(const Work& wait) {
  std::vector<cudaLaunchConfig_t> launches;
  skipped = &launches;
  wait();
  skipped = nullptr;
  return launches;
}

void run_grid(const cudaLaunchConfig_t& config, const Work& thread) {
  if (skipped != nullptr) return skipped->push_back(config);
  static bool downward = false;
  const auto memory = std::make_unique_for_overwrite<std::byte[]>(config.dynamicSmemBytes);
  shared = memory.get();
  body = &thread;
  for (blockIdx.x = 0; blockIdx.x < config.gridDim.x; ++blockIdx.x) {
    std::memset(shared, 0xa5, config.dynamicSmemBytes);
    downward = !downward;
    run_block(static_cast<int>(config.blockDim.x), downward);
  }
}

void* shared_memory() { return shared; }

uint64_t shuffle_down(unsigned mask, uint64_t value, int distance) {
  if (mask != ~0U) fault("only whole warps may shuffle");
  return wait(State::kAtShuffle, value, distance);
}

void fault(const char* what) {
  std::fprintf(stderr, "emulated GPU: %s\n", what);
  std::abort();
}

}  // namespace emulation

int __syncthreads_or(int vote) {
  return static_cast<int>(emulation::wait(emulation::State::kAtBarrier, vote != 0));
}
