// Unloading a plugin ends its threads, and exit leaves alone those that are at work.

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <latch>
#include <thread>

namespace {

auto function_of(void* plugin) {
  return reinterpret_cast<double (*)()>(dlsym(plugin, "count_to_a_million"));
}

int64_t thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(Plugin, UnloadsWithItsThreads) {
  alarm(60);
  for (int i = 0; i < 5; ++i) {
    void* const plugin = dlopen(AXFOLD_PLUGIN, RTLD_NOW);
    ASSERT_NE(plugin, nullptr) << dlerror();
    EXPECT_EQ(function_of(plugin)(), 1e6);
    EXPECT_EQ(thread_count(), 2);
    dlclose(plugin);
    ASSERT_EQ(dlopen(AXFOLD_PLUGIN, RTLD_NOW | RTLD_NOLOAD), nullptr);
    while (thread_count() > 1) std::this_thread::yield();  // a joined thread is listed for a moment
  }
}

[[noreturn]] void exit_in_mid_call() {
  alarm(60);
  std::atexit([] { usleep(20'000); });  // runs after the plugin's destructors
  const auto count = function_of(dlopen(AXFOLD_PLUGIN, RTLD_NOW));
  static std::latch started(2);
  for (int i = 0; i < 2; ++i) {
    std::thread([count] {
      count();
      started.count_down();
      while (count() == 1e6) continue;
      std::abort();
    }).detach();
  }
  started.wait();
  std::exit(0);
}

TEST(Plugin, ExitIsSafeInMidCall) {
  for (int i = 0; i < 5; ++i) EXPECT_EXIT(exit_in_mid_call(), testing::ExitedWithCode(0), "");
}

}  // namespace
