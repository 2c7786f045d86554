// Work that is skipped: the rest of a slice whose answer is known, and rescues that are not needed.
#include <sys/mman.h>

#include <cfenv>

#include "checks.h"
#include "tensor/layout.h"

namespace axfold::test {
namespace {

constexpr std::array kSearches = {kAny, kAll, kMin, kMax, kArgMin, kArgMax};

TEST(EarlyStop, FindsTheFirstHitWhereverItIs) {
  const WithLowThresholds low;
  Random random(1);
  for (int i = 0; i < 60; ++i) {
    const WithThreads threads(random.pick({1, 2, 3}));
    const int64_t rows = random.pick({1, 1, 3});
    const int64_t length = 100 + random.below(40'000);
    Values values(rows * length, i % 2);
    for (int64_t hits = random.below(4); hits > 0; --hits)
      values[random.below(rows * length)] = 1 - i % 2;
    ASSERT_TRUE(reduces_rightly(kSearches, Array::of(kBool, {rows, length}, values), {1}));
  }
}

TEST(EarlyStop, ReadsNoFurther) {
  if (cpu_target() == "baseline") GTEST_SKIP() << "that target has only the general kernels";
  constexpr int64_t kLength = 64 << 20;
  constexpr int64_t kReadable = 64 << 10;
  const auto pages = fenced_pages(kLength);
  ASSERT_EQ(mprotect(pages.get() + kReadable, kLength - kReadable, PROT_NONE), 0);
  pages.get()[777] = std::byte{1};
  const ConstView x(pages.get(), kBool, {kLength});
  for (const int count : {1, 3}) {
    const WithThreads threads(count);
    const Values answers = {1, 0, 0, 1, 0, 777};
    for (size_t i = 0; i < kSearches.size(); ++i) {
      EXPECT_EQ(reduced(kSearches[i], x, {0}).values()[0], answers[i]) << name_of(kSearches[i]);
    }
  }
}

// Columns of NaN, zeros and constants, among a few or many that do leave the range.
TEST(Rescue, TellsLostResultsFromTrueOnes) {
  constexpr std::array kRescued = {kSum, kMean, kNormL2, kStd, kNanStd};
  const WithLowThresholds low;
  Random random(2);
  for (int i = 0; i < 40; ++i) {
    const WithThreads threads(random.pick({1, 2, 3}));
    const int64_t length = random.pick({6, 40, 300});
    const int axis = i % 2;
    const Array x = random.cancelling(kFloat64, axis == 0 ? Dims{length, 100} : Dims{100, length});
    for (const Real odd : {kNan, 0.0L, 2.5L})
      x.at(1 - axis, random.below(100)).set_values(Values(length, odd));
    for (int64_t lost = random.pick({0, 1, 2, 30}); lost > 0; --lost) {
      Values values = random.cancelling(kFloat64, {length}).values();
      const Real scale = random.pick({0x1p1010L, 0x1p-900L});
      for (Real& value : values) value *= scale;
      x.at(1 - axis, random.below(100)).set_values(values);
    }
    ASSERT_TRUE(reduces_rightly(kRescued, x, {axis}));
  }
}

TEST(Rescue, KeepsTheCallersExceptionFlags) {
  const Array x = Array::of(kFloat64, {3}, {1, 2, 2});
  std::feraiseexcept(FE_OVERFLOW | FE_UNDERFLOW);
  EXPECT_EQ(reduced(kNormL2, x, {0}).values()[0], 3);
  EXPECT_EQ(std::fetestexcept(FE_OVERFLOW | FE_UNDERFLOW), FE_OVERFLOW | FE_UNDERFLOW);
  std::feclearexcept(FE_ALL_EXCEPT);
}

}  // namespace
}  // namespace axfold::test
