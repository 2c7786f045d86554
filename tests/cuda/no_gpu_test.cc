// A real CUDA build, with no GPU to be seen.

#include <gtest/gtest.h>

#include "axfold/axfold.h"

namespace axfold {
namespace {

TEST(NoGpu, TheCpuStillWorks) {
  const float x[] = {1, 2, 3};
  float sum = 0;
  reduce(Reduction::kSum, ConstView(x, {3}), {0}, View(&sum, {}));
  EXPECT_EQ(sum, 6);
  EXPECT_EQ(cuda_device_count(), 0);
}

TEST(NoGpu, AskingForOneSaysWhatIsMissing) {
  float x[] = {1, 2, 3};
  try {
    reduce(Reduction::kSum, ConstView(x, {3}), {0}, View(x, {}), {}, {.device = Device::kCuda});
    FAIL() << "expected a DeviceError";
  } catch (const DeviceError& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with("a GPU was asked for, but the"))
        << error.what();
  }
}

}  // namespace
}  // namespace axfold
