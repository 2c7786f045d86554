#include "stack.h"

#include <pthread.h>
#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>

namespace axfold::python {
namespace {

// Half as much again as the tests allow the deepest call of an optimized build.
constexpr size_t kEnoughBytes = 192 << 10;

uintptr_t find_stack_end() {
  pthread_attr_t attributes;
  void* lowest = nullptr;
  size_t bytes = 0;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return UINTPTR_MAX;
  pthread_attr_getstack(&attributes, &lowest, &bytes);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<uintptr_t>(lowest);
}

struct Excursion {
  const std::function<void()>* work;
  std::exception_ptr thrown;
  ucontext_t home;
  ucontext_t away;
  std::byte stack[1 << 20];
};

thread_local Excursion* starting;  // since makecontext passes only ints

void begin_excursion() {
  Excursion& excursion = *starting;
  try {
    (*excursion.work)();
  } catch (...) {
    excursion.thrown = std::current_exception();
  }
}

}  // namespace

bool is_stack_short() {
  thread_local uintptr_t end = 0;
  if (end == 0) end = find_stack_end();
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - end < kEnoughBytes;
}

void run_on_new_stack(const std::function<void()>& work) {
  const auto excursion = std::make_unique_for_overwrite<Excursion>();
  excursion->work = &work;
  getcontext(&excursion->away);
  excursion->away.uc_stack.ss_sp = excursion->stack;
  excursion->away.uc_stack.ss_size = sizeof excursion->stack;
  excursion->away.uc_link = &excursion->home;
  makecontext(&excursion->away, begin_excursion, 0);
  starting = excursion.get();
  swapcontext(&excursion->home, &excursion->away);
  if (excursion->thrown) std::rethrow_exception(excursion->thrown);
}

}  // namespace axfold::python
