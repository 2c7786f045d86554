// nvcc compiles the kernels' lists for the host with the device's functions emptied, which the
// emulation does not. So a plan must not learn from those functions how many results it has.
#include <gtest/gtest.h>

#include "api/prepared_reduction.h"

namespace axfold {
namespace {

TEST(NvccPlans, APairOfResultsIsPlannedAsAPair) {
  const ConstView x(nullptr, DType::kFloat32, {3, 5});
  const View out(nullptr, DType::kFloat32, {3});
  const auto results_of = [&](std::string_view reducer) {
    return PreparedReduction("test", {reducer, x.dtype, x.dtype}, x, AxisSet(2), out, 0,
                             {.device = Device::kCuda})
        .results();
  };
  EXPECT_EQ(results_of("sum"), 1);
  for (const char* reducer : {"minmax", "moments", "centre", "rescaled_norm", "softmax_facts"}) {
    EXPECT_EQ(results_of(reducer), 2) << reducer;
  }
}

}  // namespace
}  // namespace axfold
