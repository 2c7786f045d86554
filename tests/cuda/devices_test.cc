// Several GPUs: their contexts, copies between them, and one that has no memory pools.
#include <thread>

#include "support.h"

namespace axfold::test {
namespace {

using Floats = std::vector<float>;
constexpr int64_t kSplitLength = 70'000;

TEST(Contexts, AThreadThatChoseNoDeviceIsLeftWithNone) {
  const int64_t before = emulation::counters().context_requests[0];
  std::jthread([] {
    cuda::Memory freed_outside;
    {
      const cuda::DeviceScope second(1);
      freed_outside = cuda::allocate(8, nullptr);
    }
    freed_outside = nullptr;
    EXPECT_FALSE(emulation::has_context());
    int device = -1;
    cudaGetDevice(&device);
    EXPECT_EQ(device, 0);
  }).join();
  EXPECT_EQ(emulation::counters().context_requests[0], before);
}

TEST(Contexts, TheCallersDeviceComesBack) {
  std::jthread([] {
    cudaSetDevice(1);
    {
      const cuda::DeviceScope first(0);
      EXPECT_EQ(OnGpu<float>({1}, 3).read(), Floats{3});
    }
    int device = -1;
    cudaGetDevice(&device);
    EXPECT_EQ(device, 1);
  }).join();
}

TEST(Peers, ATransferGoesBetweenTheirPools) {
  const OnGpu<float> first({3}, 7);
  const cuda::DeviceScope scope(1);
  const Context there = on_new_stream();
  const OnGpu<float> second({3}, 0, there);
  cuda::transfer(second.data, first.data, 3 * sizeof(float), there.stream);
  EXPECT_EQ(second.read(), Floats(3, 7));
}

TEST(WithoutPools, TemporariesStillWorkAndAreFreed) {
  const cuda::DeviceScope scope(emulation::kDeviceWithoutPools);
  const Context there = on_new_stream();
  const OnGpu<float> x({kSplitLength}, 1, there);
  const OnGpu<float> y({}, 0, there);
  const emulation::Counters before = emulation::counters();
  reduce(Reduction::kSum, x, {0}, y, {}, there);
  EXPECT_EQ(y.read(), Floats{kSplitLength});
  EXPECT_GT(emulation::counters().allocations, before.allocations);
  EXPECT_EQ(emulation::counters().bytes_in_use, before.bytes_in_use);
}

TEST(WithoutPools, ACaptureIsToldToBringAnAllocator) {
  const cuda::DeviceScope scope(emulation::kDeviceWithoutPools);
  const Context there = on_new_stream();
  try {
    emulation::capture(there.stream, [&] { cuda::allocate(8, there); });
    FAIL() << "expected a DeviceError";
  } catch (const DeviceError& error) {
    EXPECT_TRUE(std::string_view(error.what()).ends_with("with an allocator")) << error.what();
  }
}

}  // namespace
}  // namespace axfold::test
