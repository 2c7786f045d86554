// How much stack a call takes.
#pragma once

#include <gtest/gtest.h>
#include <pthread.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

namespace axfold::test {

// What docs/cpp.md asks of a caller. python/bindings/stack.cc relies on it.
inline constexpr int64_t kPromisedStackBytes = 128 << 10;

#if defined(NDEBUG) && !defined(AXFOLD_SANITIZED)
inline constexpr bool kIsReleaseBuild = true;
#else
inline constexpr bool kIsReleaseBuild = false;
#endif

// Runs `work` on a painted stack, and sees how far down the paint is gone.
inline int64_t stack_used_by(std::function<void()> work) {
  constexpr uint8_t kPaint = 0xa5;
  std::vector<uint8_t> stack(1 << 20, kPaint);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack.data(), stack.size());
  const auto start = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_t thread{};
  EXPECT_EQ(pthread_create(&thread, &attributes, start, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  return stack.end() - std::ranges::find_if(stack, [](uint8_t byte) { return byte != kPaint; });
}

}  // namespace axfold::test
