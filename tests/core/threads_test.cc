// Promise 5. These also run under ThreadSanitizer.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <thread>

#include "groupings.h"
#include "plan/select_tuning.h"

namespace axfold::test {
namespace {

// Each method of selection, with the workers together or apart.
TEST(ThreadsSelecting, GiveTheBitsOfOne) {
  Random random(3);
  const Array q =
      Array::of(kFloat64, {14}, {0.5, 0, 1, .1, .2, .3, .4, .6, .7, .8, .9, .01, .99, .05});
  for (const Dims& shape : {Dims{25, 4000}, Dims{200, 500}, Dims{20'000, 5}, Dims{100'000, 1}}) {
    const Array x = random.array(kFloat32, shape, Content::kSpread);
    const auto compute = [&](int threads) {
      const WithThreads pool(threads);
      const Array middle(kFloat32, {shape[1]});
      const Array several(kFloat32, {14, shape[1]});
      const Array values(kFloat32, {5, shape[1]});
      const Array indices(kInt64, values.shape);
      const Array dx(kFloat32, shape);
      median(x, {0}, middle);
      topk(x, 5, 0, values, indices);
      tuning::select_thresholds.scratch_bytes = 700'000;
      quantile(x, q, {0}, several);
      tuning::select_thresholds = {};
      quantile_backward(x, q, {0}, several, dx);
      return std::vector{middle.bits(), several.bits(), indices.bits(), dx.bits()};
    };
    EXPECT_EQ(compute(3), compute(1));
  }
}

TEST(ThreadsGrouping, GiveTheBitsOfOne) {
  const WithLowThresholds low;
  Random random(4);
  for (int i = 0; i < 30; ++i) {
    const Dims shape = shape_for_groups(random, 50'000);
    const Array x = random.cancelling(kFloat64, shape);
    const RandomGroups groups(random, shape);
    if (element_count(groups.result_shape) > 50'000) continue;
    const auto compute = [&](int threads) {
      const WithThreads pool(threads);
      const Array means = groups.reduced(kMean, x);
      const Array dx(kFloat64, shape);
      groups.backward(kVar, x, means, means, dx);
      return std::vector{means.bits(), promised_bits(dx)};
    };
    EXPECT_EQ(compute(5), compute(1));
  }
}

class Threads : public testing::Test {
 protected:
  // One call of each way in which work is shared.
  Bits compute(const Context& context = {}) const {
    const Array moved(kFloat32, {701, 300});
    transpose(x_, {1, 0}, moved, context);
    Bits all = moved.bits();
    for (const Bits& more :
         {reduced_bits(kSum, x_, {0, 1}, context), reduced_bits(kVar, x_, {0}, context),
          reduced_bits(kNanArgMax, x_, {1}, context), gradient(kMax, x_, {1}, dy_).bits()}) {
      all.insert(all.end(), more.begin(), more.end());
    }
    return all;
  }

  static void together(int count, const std::function<void()>& work) {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (int i = 0; i < count; ++i) threads.emplace_back(work);
  }

  const WithThreads threads_{3};
  const Array x_ = Random(1).array(kFloat32, {300, 701}, Content::kSpread);
  const Array dy_ = Random(2).array(kFloat32, {300}, Content::kSpread);
  const Bits expected_ = compute();
};

// Runs each job on a new thread, and meanwhile makes a call of its own to axfold.
class Reentrant final : public Executor {
 public:
  explicit Reentrant(const Array& x) : x_(x), expected_(reduced_bits(kSum, x, {0})) {}
  int concurrency() const override { return 4; }
  void parallel_for(int count, Job job, void* argument) override {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (int i = 0; i < count; ++i) threads.emplace_back(job, argument, i);
    EXPECT_TRUE(same_bits(reduced_bits(kSum, x_, {0}), expected_));
  }

 private:
  Array x_;
  Bits expected_;
};

TEST_F(Threads, ManyCallAtOnce) {
  together(8, [&] {
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(same_bits(compute(), expected_));
  });
}

TEST_F(Threads, ShareOnePlan) {
  const ReducePlan plan(kVar, x_, {0}, result_for(kVar, x_, {0}));
  const Bits expected = reduced_bits(kVar, x_, {0});
  together(8, [&] {
    const Array out = result_for(kVar, x_, {0});
    for (int i = 0; i < 5; ++i) plan.run(x_.data, out.data);
    EXPECT_TRUE(same_bits(out.bits(), expected));
  });
}

// A store that rewrote its neighbours would undo another thread's results.
TEST_F(Threads, WriteInterleavedOutputs) {
  const Array out(kFloat32, {701, 4});
  std::atomic<int> next = 0;
  together(4, [&] { reduce(kSum, x_, {0}, out.at(1, next++).permuted({1, 0})); });
  for (int i = 0; i < 4; ++i)
    EXPECT_TRUE(same_bits(out.at(1, i).bits(), reduced_bits(kSum, x_, {0})));
}

TEST_F(Threads, TheirNumberMayChangeDuringACall) {
  const std::jthread changer([](const std::stop_token& stop) {
    for (int i = 0; !stop.stop_requested(); ++i, std::this_thread::yield()) {
      set_num_threads(1 + i % 7);
    }
  });
  for (int i = 0; i < 10; ++i) EXPECT_TRUE(same_bits(compute(), expected_));
}

TEST_F(Threads, AnExecutorMayCallTheLibrary) {
  Reentrant executor(x_);
  EXPECT_TRUE(same_bits(compute({&executor}), expected_));
}

TEST_F(Threads, WorkersFollowTheCallersRoundingModeAndLeaveItAlone) {
  std::fesetround(FE_UPWARD);
  const Bits shared = compute();
  set_num_threads(1);
  const Bits alone = compute();
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(same_bits(shared, alone));
  set_num_threads(3);
  EXPECT_TRUE(same_bits(compute(), expected_));
}

using Fork = Threads;

TEST_F(Fork, AChildWorksThoughItsParentWasInMidCall) {
  if (kSanitized) GTEST_SKIP() << "sanitizers do not follow threads across fork";
  const std::jthread caller([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) reduced(kLogSumExp, x_, {0});
  });
  for (int i = 0; i < 5; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(compute() == expected_ ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace axfold::test
