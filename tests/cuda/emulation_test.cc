// The emulation catches misuse that other tests trust it to catch.
#include "support.h"

namespace axfold::test {
namespace {

class EmulationDeathTest : public testing::Test {
  // A child that is only forked could not use CUDA.
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(EmulationDeathTest, AStreamEndsWhenItIsDestroyed) {
  const Context gone = on_new_stream();
  cudaStreamDestroy(gone.stream);
  EXPECT_DEATH(cuda::allocate(8, gone), "after it was destroyed");
}

TEST_F(EmulationDeathTest, AStreamServesOneDevice) {
  const cuda::DeviceScope second(1);
  EXPECT_DEATH(cuda::allocate(8, kGpu), "on another device");
}

TEST_F(EmulationDeathTest, WorkCannotReachAPeersMemory) {
  const OnGpu<float> x({4});
  const cuda::DeviceScope second(1);
  const auto clear = [&] {
    cudaMemsetAsync(x.data, 0, 4, nullptr);
    cudaStreamSynchronize(nullptr);
  };
  EXPECT_DEATH(clear(), "use-after-poison");
}

}  // namespace
}  // namespace axfold::test
