// Kept plans, the caller's own threads and scratch, and what is allocated.

#include <algorithm>
#include <thread>

#include "allocations.h"
#include "checks.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold::test {
namespace {

// The least that an executor may do: one job at a time, and the last first.
class Backwards final : public Executor {
 public:
  explicit Backwards(int width) : width_(width) {}
  int concurrency() const override { return width_; }
  void parallel_for(int count, Job job, void* argument) override {
    widest = std::max(widest, count);
    while (count > 0) job(argument, --count);
  }

  int widest = 0;

 private:
  int width_;
};

View without_data(View view) {
  view.data = nullptr;
  return view;
}

// The scratch is dirty, unaligned, and ends at a protected page.
void run_embedded(const auto& plan, const Array& x, const Array& out, Executor& executor) {
  const auto bytes = static_cast<int64_t>(plan.scratch_bytes());
  const Array scratch(kUint8, {bytes}, {.fence = Fence::kAfter});
  const Context context{&executor, {bytes_of(scratch.data), plan.scratch_bytes()}};
  std::thread([&] {  // a new thread has no buffer of its own to fall back on
    EXPECT_EQ(allocations_in([&] { plan.run(x.data, out.data, context); }), 0) << plan.describe();
  })
      .join();
}

TEST(Plans, ReduceWithTheCallersThreadsAndScratch) {
  Random random(1);
  Backwards executor(5);
  for (int i = 0; i < 88; ++i) {
    const Reduction reduction = kReductions[i % kReductions.size()];
    const Dims shape = random.shape(i % 4 == 0 ? 200'000 : 2000);
    const Dims axes = random.axes(shape.size());
    const Layout layout = random.input_layout(shape.size());
    const Array model(kDTypes[kDTypes.size() - 1 - i % kDTypes.size()], shape, layout);
    const Array out = result_for(reduction, model, axes);
    const ReducePlan plan(reduction, without_data(model), Axes(axes), without_data(out), {},
                          {&executor});
    for (int run = 0; run < 2; ++run) {
      const Array x = random.array(model.dtype, shape, Content::kSpread, layout);
      run_embedded(plan, x, out, executor);
      ASSERT_TRUE(same_bits(promised_bits(out), reduced_bits(reduction, x, axes))) << x.describe();
    }
  }
  EXPECT_GT(executor.widest, 1);
  EXPECT_LE(executor.widest, 5);
}

TEST(Plans, HoldAReductionWithTwoResults) {
  const std::vector<float> x = {1, 3, 10, 20};
  std::vector<float> means(2);
  std::vector<float> variances(2);
  const View first(means.data(), {2});
  const View second(variances.data(), {2});
  const ReducePlan plan(Reduction::kMoments, {x.data(), {2, 2}}, {1}, {first, second},
                        {.correction = 1});
  std::vector<std::byte> scratch(plan.scratch_bytes());
  const Context context{nullptr, scratch};
  EXPECT_EQ(allocations_in([&] { plan.run(x.data(), {first.data, second.data}, context); }), 0);
  EXPECT_EQ(means, (std::vector<float>{2, 15}));
  EXPECT_EQ(variances, (std::vector<float>{2, 50}));
  EXPECT_THROW(plan.run(x.data(), first.data), ValueError);
}

TEST(Plans, TransposeWithTheCallersThreadsAndScratch) {
  Random random(2);
  Backwards executor(3);
  for (int i = 0; i < 52; ++i) {
    const Array x =
        random.any_array(kDTypes[i % kDTypes.size()], random.shape(i % 4 == 0 ? 200'000 : 2000));
    const Dims order = random.permutation(x.rank());
    const Array out(x.dtype, transposed_shape(x.shape, order), random.output_layout(x.rank()));
    run_embedded(TransposePlan(without_data(x), order, without_data(out), {&executor}), x, out,
                 executor);
    ASSERT_TRUE(same_bits(out.bits(), x.permuted(order).bits())) << x.describe();
  }
  EXPECT_GT(executor.widest, 1);
}

TEST(Plans, RunWithOtherThreadsThanTheyWereMadeFor) {
  const Array x = Random(3).array(kFloat32, {700, 900}, Content::kSpread);
  const Array out = result_for(kSum, x, {0});
  for (const auto& [planned, given] : {std::pair(1, 7), std::pair(7, 1), std::pair(200, 0)}) {
    Backwards first(planned);
    Backwards second(given);
    run_embedded(ReducePlan(kSum, x, {0}, out, {}, {&first}), x, out, second);
    EXPECT_TRUE(same_bits(out.bits(), reduced_bits(kSum, x, {0})));
  }
}

TEST(Plans, RefuseTooLittleScratch) {
  const Array x = Random(4).array(kFloat32, {70, 90}, Content::kSpread, {.swapped = true});
  const Array out = result_for(kVar, x, {0});
  const ReducePlan plan(kVar, x, {0}, out);
  const Bits before = out.bits();
  std::byte little[1];
  EXPECT_THROW(plan.run(x.data, out.data, {.scratch = little}), ValueError);
  EXPECT_EQ(out.bits(), before);
}

TEST(Allocation, EachFailureIsBadAllocAndSpoilsNothing) {
  if (kSanitized) GTEST_SKIP() << "the sanitizer owns the allocator";
  const WithThreads threads(3);
  const Array x = Random(5).array(kFloat32, {400, 400}, Content::kSpread);
  const Bits before = x.bits();
  const Array y = reduced(kStd, x, {0});
  const std::function<void()> calls[] = {
      [&] { reduce(kVar, x, {0}, x.at(0, 1)); },
      [&] {
        transpose(x, {1, 0}, x);
      },
      [&] { reduce_backward(kStd, x, {0}, y, y, x); },
  };
  for (const auto& call : calls) {
    std::thread([&] {
      for (int64_t allowed = 0;; ++allowed) {
        x.set_bits(before);
        try {
          allocations_in(call, allowed);
          EXPECT_GT(allowed, 0);
          return;
        } catch (const std::bad_alloc&) {
          ASSERT_TRUE(same_bits(x.bits(), before)) << "after " << allowed << " allocations";
        }
      }
    }).join();
  }
}

// A plan touches no data, so this reaches sizes and thread counts that the machine does not have.
TEST(Plans, ScratchStaysWithinTheMemoryBudget) {
  Random random(6);
  for (int i = 0; i < 1500; ++i) {
    Backwards executor(random.pick({1, 2, 16, 256}));
    const DType dtype = kDTypes[i % kDTypes.size()];
    const Dims shape = random.shape(int64_t{1} << (16 + random.below(18)));
    ConstView x(nullptr, dtype, shape);
    x.byte_swapped = random.one_in(3);
    const Reduction reduction = kReductions[i % kReductions.size()];
    const Dims axes = random.axes(x.rank());
    const Dims order = random.permutation(x.rank());
    const View y(nullptr, result_dtype(reduction, dtype), reduced_shape(shape, Axes(axes)));
    const View moved(nullptr, dtype, transposed_shape(shape, order));
    const size_t budget = 16'000'000 + element_count(shape) * size_of(dtype) / 20;
    ASSERT_LT(ReducePlan(reduction, x, Axes(axes), y, {}, {&executor}).scratch_bytes(), budget)
        << text(name_of(reduction), " over ", axes, " of ", dtype, shape);
    ASSERT_LT(TransposePlan(x, order, moved, {&executor}).scratch_bytes(), budget)
        << text("axes ", order, " of ", dtype, shape);
  }
}

}  // namespace
}  // namespace axfold::test
