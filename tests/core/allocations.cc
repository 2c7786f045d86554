#include "allocations.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace axfold::test {
namespace {

std::atomic<int64_t> count = 0;
std::atomic<int64_t> limit = INT64_MAX;

[[maybe_unused]] void* allocate(size_t size, size_t alignment) {
  void* memory = nullptr;
  if (++count > limit || posix_memalign(&memory, std::max(alignment, sizeof(void*)), size) != 0) {
    throw std::bad_alloc();
  }
  return memory;
}

}  // namespace

int64_t allocations_in(const std::function<void()>& work, int64_t allowed) {
  struct Restore {
    ~Restore() { limit = INT64_MAX; }
  } const restore;
  count = 0;
  limit = allowed;
  work();
  return count;
}

}  // namespace axfold::test

#ifndef AXFOLD_SANITIZED
void* operator new(size_t size) { return axfold::test::allocate(size, alignof(std::max_align_t)); }
void* operator new(size_t size, std::align_val_t alignment) {
  return axfold::test::allocate(size, static_cast<size_t>(alignment));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
#endif
