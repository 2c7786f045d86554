// The stack that callers and workers need.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>

#include "cpu/pool.h"
#include "groupings.h"
#include "stack_use.h"

namespace axfold::test {
namespace {

// Outputs overlap their inputs where they can, since that is the deepest way.
[[gnu::noinline]] void call_everything(DType dtype) {
  const Array x = Random(1).array(dtype, {400, 400}, Content::kSpread, {.swapped = true});
  const Array square = Random(2).array(dtype, {400, 400}, Content::kSpread);
  for (const Reduction reduction : kReductions) {
    const Array y = reduced(reduction, x, {0});
    if (y.dtype != dtype) continue;
    reduce(reduction, square, {0}, square.at(0, 1));
    if (name_of(reduction).starts_with("nan")) continue;
    for (const Array& input : {x, square}) reduce_backward(reduction, input, {0}, y, y, square);
  }
  transpose(square, {1, 0}, square);
  const ConstView weights[] = {x};
  equalization_scale(x, weights, result_for(kSum, x, {0}), 0.5);
}

[[gnu::noinline]] void call_on_groups(DType dtype) {
  const Array x = Random(1).array(dtype, {400, 400}, Content::kSpread, {.swapped = true});
  const Array square = Random(2).array(dtype, {400, 400}, Content::kSpread, {.order = {1, 0}});
  Random random(3);
  for (int i = 0; i < 12; ++i) {
    const RandomGroups groups(random, x.shape);
    const Array y = groups.reduced(kVar, x, {.where = random_mask(random, x.shape)});
    groups.backward(kVar, square, y, y, square, {.weights = x, .dweights = square});
  }
}

TEST(Stack, NoCallNeedsMoreThanPromised) {
  if (!kIsReleaseBuild) GTEST_SKIP() << "other builds have larger frames";
  const WithThreads threads(2);
  EXPECT_TRUE(on_every_target([] {
    const int64_t bytes = stack_used_by([] {
      for (const DType dtype : {kFloat32, kFloat64}) call_everything(dtype);
      for (const DType dtype : {kFloat32, kFloat64}) call_on_groups(dtype);
    });
    return AssertionResult(bytes <= kPromisedStackBytes) << bytes << " bytes";
  }));
}

// In a child, which has a new pool and keeps its default to itself.
TEST(ForkedPool, WorkersHaveEnoughStackWhateverTheDefault) {
  if (kSanitized) GTEST_SKIP() << "sanitizers do not follow threads across fork";
  const auto worker_has_enough = [] {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    pthread_setattr_default_np(&attributes);
    set_num_threads(2);
    std::atomic<size_t> bytes = 0;
    const auto job = [](void* argument, int index) {
      auto& reported = *static_cast<std::atomic<size_t>*>(argument);
      if (index == 0) return reported.wait(0);  // so that the other job is not taken back
      pthread_attr_t own;
      size_t size = 0;
      pthread_getattr_np(pthread_self(), &own);
      pthread_attr_getstacksize(&own, &size);
      reported = size;
      reported.notify_one();
    };
    cpu::pool().parallel_for(2, job, &bytes);
    return bytes > 2 * kPromisedStackBytes;
  };
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(worker_has_enough() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace axfold::test
