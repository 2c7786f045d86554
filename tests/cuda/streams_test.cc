// Streams, graphs, memory and devices.

#include <map>

#include "cuda/backend.h"
#include "support.h"

namespace axfold::test {
namespace {

using Floats = std::vector<float>;
constexpr int64_t kSplitLength = 70'000;

// Each function, by the path that needs the most temporary memory.
struct EveryFunction {
  OnGpu<double> x{{2, kSplitLength}, 2};
  OnGpu<double> y{{2}};
  OnGpu<double> totals{{2}};
  OnGpu<double> dx{{2, kSplitLength}};
  OnGpu<int64_t> places{{2}, 9};
  OnGpu<float> square{{40, 40}, 4};
  OnGpu<float> scales{{40}};

  void queue(const Context& context) const {
    reduce(Reduction::kMax, x, {1}, y, {}, context);
    reduce_backward(Reduction::kMax, x, {1}, y, y, dx, {}, context);
    reduce(Reduction::kSum, dx, {1}, y, {}, context);
    reduce(Reduction::kNanArgMax, x, {1}, places, {}, context);
    reduce(Reduction::kSum, dx, {1}, totals, {.exact = true}, context);
    transpose(square, {1, 0}, square, context);
    equalization_scale(square, std::array{ConstView(square)}, scales, 1, context);
  }
};

TEST(Streams, WorkGoesOnTheCallersStreamAndNothingWaits) {
  const EveryFunction calls;
  const Context other = on_new_stream();
  const emulation::Counters before = emulation::counters();
  calls.queue(other);
  EXPECT_EQ(emulation::counters().synchronizations, before.synchronizations);
  for (const Context& idle : {kGpu, Context{.device = Device::kCuda}})
    EXPECT_EQ(calls.y.read(idle)[1], 0);

  EXPECT_NEAR(calls.y.read(other)[1], 2, 1e-12);
  EXPECT_EQ(calls.places.read(other)[1], 0);
  EXPECT_EQ(calls.scales.read(other), Floats(40, 0.25));
}

TEST(Streams, TemporariesAreFreedInTheStreamsOrder) {
  const EveryFunction calls;
  const size_t before = emulation::counters().bytes_in_use;
  calls.queue(kGpu);
  EXPECT_GT(emulation::counters().bytes_in_use, before);
  cuda::synchronize(kGpu.stream);
  EXPECT_EQ(emulation::counters().bytes_in_use, before);
}

TEST(Streams, CallsCanBeCapturedAndReplayed) {
  const EveryFunction calls;
  const auto graph = emulation::capture(kGpu.stream, [&] { calls.queue(kGpu); });
  EXPECT_EQ(calls.y.read()[0], 0);
  for (const double value : {3.0, -5.0}) {
    calls.x.write(std::vector(2 * kSplitLength, value));
    emulation::enqueue(kGpu.stream, graph);
    EXPECT_NEAR(calls.y.read()[0], value, 1e-12);
  }
  EXPECT_THROW(emulation::capture(kGpu.stream, [&] { calls.y.read(); }), DeviceError);
}

TEST(Streams, OneCanBeMadeToWaitForAnother) {
  const OnGpu<float> x({5}, 1);
  const OnGpu<float> y({});
  const Context other = on_new_stream();
  reduce(Reduction::kSum, x, {0}, y, {}, other);
  EXPECT_EQ(y.read(), Floats{0});
  cuda::order(other.stream, kGpu.stream);
  EXPECT_EQ(y.read(), Floats{5});
}

// Hands out one block of memory, piece by piece.
class Arena final : public Allocator {
 public:
  void* allocate(size_t bytes, CUstream_st* stream) override {
    EXPECT_EQ(stream, kGpu.stream);
    if (used + bytes > kBytes) throw std::length_error("the arena is full");
    void* const data = memory_.get() + used;
    used += (bytes + 15) / 16 * 16;
    lent[data] = bytes;
    return data;
  }
  void deallocate(void* data, size_t bytes, CUstream_st* /*stream*/) noexcept override {
    EXPECT_EQ(lent[data], bytes);
    lent.erase(data);
  }

  Context context() {
    Context with_this = kGpu;
    with_this.allocator = this;
    return with_this;
  }

  static constexpr size_t kBytes = 16 << 20;
  size_t used = 0;
  std::map<void*, size_t> lent;

 private:
  cuda::Memory memory_ = cuda::allocate(kBytes, kGpu.stream);
};

TEST(GpuAllocators, GiveEveryTemporarySoThatAGraphHasNoAllocationNodes) {
  const EveryFunction calls;
  Arena arena;
  const emulation::Counters before = emulation::counters();
  const auto graph = emulation::capture(kGpu.stream, [&] { calls.queue(arena.context()); });
  EXPECT_EQ(emulation::counters().allocation_nodes, before.allocation_nodes);
  EXPECT_GT(arena.used, 0);
  EXPECT_TRUE(arena.lent.empty());
  emulation::enqueue(kGpu.stream, graph);
  EXPECT_NEAR(calls.y.read()[0], 2, 1e-12);
  EXPECT_EQ(calls.scales.read(), Floats(40, 0.25));

  emulation::capture(kGpu.stream, [&] { calls.queue(kGpu); });
  EXPECT_GT(emulation::counters().allocation_nodes, before.allocation_nodes);
}

TEST(GpuAllocators, MayThrowButNotMisalign) {
  const OnGpu<float> x({kSplitLength}, 1);
  const OnGpu<float> y({});
  Arena arena;
  arena.used = Arena::kBytes;
  EXPECT_THROW(reduce(Reduction::kSum, x, {0}, y, {}, arena.context()), std::length_error);
  arena.used = 4;
  EXPECT_THROW(reduce(Reduction::kSum, x, {0}, y, {}, arena.context()), ValueError);
  EXPECT_TRUE(arena.lent.empty());
}

TEST(GpuPlans, AllocateNothingGivenScratch) {
  const OnGpu<float> x({kSplitLength}, 1);
  const OnGpu<float> y({});
  const ReducePlan plan(Reduction::kSum, x, {0}, y, {}, kGpu);
  ASSERT_GT(plan.scratch_bytes(), 0);
  const OnGpu<uint8_t> memory({static_cast<int64_t>(plan.scratch_bytes()) + 1});
  Context context = kGpu;
  context.scratch = {bytes_of(memory.data) + 1, plan.scratch_bytes()};

  const int64_t before = emulation::counters().allocations;
  plan.run(x.data, y.data, context);
  EXPECT_EQ(emulation::counters().allocations, before);
  EXPECT_EQ(y.read(), Floats{kSplitLength});

  context.scratch = context.scratch.first(8);
  EXPECT_THROW(plan.run(x.data, y.data, context), ValueError);
}

TEST(GpuPlans, RunOnlyOnTheirOwnKindOfDevice) {
  const OnGpu<float> x({3, 3});
  const OnGpu<float> y({3, 3});
  EXPECT_THROW(ReducePlan(Reduction::kSum, x, {}, y, {}, kGpu).run(x.data, y.data), ValueError);
  EXPECT_THROW(ReducePlan(Reduction::kSum, x, {}, y).run(x.data, y.data, kGpu), ValueError);
  EXPECT_THROW(TransposePlan(x, {1, 0}, y, kGpu).run(x.data, y.data), ValueError);
  EXPECT_THROW(TransposePlan(x, {1, 0}, y).run(x.data, y.data, kGpu), ValueError);
}

TEST(GpuMemory, RunningOutCanBeRecoveredFrom) {
  const OnGpu<float> x({kSplitLength}, 1);
  const OnGpu<float> y({}, 7);
  {
    const auto rest = emulation::kMemoryBytes - emulation::counters().bytes_in_use;
    const cuda::Memory hoard = cuda::allocate(static_cast<int64_t>(rest), kGpu.stream);
    EXPECT_THROW(reduce(Reduction::kSum, x, {0}, y, {}, kGpu), std::bad_alloc);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  }
  EXPECT_EQ(y.read(), Floats{7});
  reduce(Reduction::kSum, x, {0}, y, {}, kGpu);
  EXPECT_EQ(y.read(), Floats{kSplitLength});
}

TEST(GpuMemory, ArraysOnTheHostOrAnotherGpuAreRefused) {
  Floats memory(4);
  const View host(memory.data(), {4});
  const OnGpu<float> x({4});
  const OnGpu<float> y({4});
  EXPECT_THROW(reduce(Reduction::kSum, host, {}, y, {}, kGpu), ValueError);
  EXPECT_THROW(reduce(Reduction::kSum, x, {}, host, {}, kGpu), ValueError);
  EXPECT_THROW(transpose(host, {0}, y, kGpu), ValueError);
  EXPECT_THROW(reduce_backward(Reduction::kNormL2, x, {}, x, host, y, {}, kGpu), ValueError);
  {
    const cuda::DeviceScope second(1);
    EXPECT_THROW(transpose(x, {0}, y, kGpu), ValueError);
  }
  EXPECT_NO_THROW(transpose(x, {0}, y, kGpu));
  EXPECT_THROW(const cuda::DeviceScope third(cuda_device_count()), DeviceError);
}

template <class T>
void expect_cudnn(const Dims& shape, bool takes) {
  const OnGpu<T> x(shape);
  std::vector<T> values(element_count(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<T>(i);
  x.write(values);
  ConstView reversed = x;
  std::ranges::reverse(reversed.shape);
  std::ranges::reverse(reversed.byte_strides);
  const OnGpu<T> theirs(reversed.shape);
  ASSERT_EQ(cuda::copy_with_cudnn(reversed, theirs, kGpu), takes);
  if (!takes) return;
  Dims same_axes;
  for (int i = 0; i < shape.size(); ++i) same_axes.push_back(i);
  const OnGpu<T> ours(reversed.shape);
  transpose(reversed, same_axes, ours, kGpu);
  EXPECT_EQ(theirs.read(), ours.read());
}

TEST(Cudnn, TakesWhatIsWithinItsLimits) {
  expect_cudnn<float>({}, true);
  expect_cudnn<float>({5, 1, 3}, true);
  expect_cudnn<double>({2, 3, 2, 2, 3, 2, 2, 2}, true);
  expect_cudnn<float>({2, 3, 2, 2, 3, 2, 2, 2, 2}, false);
  expect_cudnn<float>({2, 0, 3}, false);
  expect_cudnn<int32_t>({2, 4, 3}, false);
  const View huge(nullptr, DType::kFloat32, {2, 1 << 15, 1 << 15});
  EXPECT_FALSE(cuda::copy_with_cudnn(huge, huge, kGpu));
}

}  // namespace
}  // namespace axfold::test
