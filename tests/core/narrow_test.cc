// 8- and 16-bit elements are folded in narrow lanes, which must never overflow or lose a place.
#include "checks.h"

namespace axfold::test {
namespace {

constexpr std::array kNarrow = {kBool, kInt8, kUint8, kInt16, kUint16};

TEST(Narrow, TotalsOfTheEndsOfTheRange) {
  constexpr std::array kTotals = {kSum, kMean, kSumSquares, kNormL2, kVar, kCountNonzero};
  for (const DType dtype : kNarrow) {
    for (const Real value : {lowest(dtype), highest(dtype)}) {
      const auto constant = [&](int64_t rows, int64_t columns) {
        return Array::of(dtype, {rows, columns}, Values(rows * columns, value));
      };
      for (const int64_t steps : {127, 128, 129, 300}) {
        ASSERT_TRUE(reduces_rightly(kTotals, constant(2, steps * 64 + 5), {1}));
        ASSERT_TRUE(reduces_rightly(kTotals, constant(steps * 64, 2), {0}));
      }
      ASSERT_TRUE(reduces_rightly(kTotals, constant(300, 261), {0}));
    }
  }
}

// More columns than a stint holds at once, over several passes and two stints.
TEST(Narrow, WideColumns) {
  const WithThreads one(1);
  Random random(2);
  for (const DType dtype : {kUint8, kInt16}) {
    const Array x = random.array(dtype, {150, 4090}, Content::kSpread);
    ASSERT_TRUE(reduces_rightly(std::array{kSum, kVar, kArgMax}, x, {0}));
  }
}

TEST(Narrow, TheFirstOfTwoExtremesAnywhereInALongRow) {
  Random random(1);
  for (const DType dtype : {kBool, kInt8, kUint8, kInt16, kUint16, kFloat16, kBFloat16}) {
    for (const int64_t length : {64, 65, 127, 8191, 8193, 8260, 17'000}) {
      for (const Reduction reduction : {kArgMin, kArgMax}) {
        const Real sought = reduction == kArgMax ? highest(dtype) : lowest(dtype);
        const Real other = reduction == kArgMax ? lowest(dtype) : highest(dtype);
        Values values(4 * length, other);
        for (int64_t row = 1; row < 4; ++row) {
          const int64_t from_end = random.below(row == 1 ? 64 : length);
          values[(row + 1) * length - 1 - from_end] = sought;
          values[(row + 1) * length - 1 - random.below(from_end + 1)] = sought;
        }
        ASSERT_TRUE(
            reduces_rightly(std::array{reduction}, Array::of(dtype, {4, length}, values), {1}));
      }
    }
  }
}

TEST(Narrow, AMeanIsTheExactTotalDividedOnce) {
  Random random(2);
  for (int64_t count = 1; count <= 200; ++count) {
    const Array x = random.array(count % 2 == 0 ? kInt32 : kUint8, {count, 70}, Content::kSpread);
    Values expected = reduced(kSum, x, {0}).values();
    for (Real& total : expected) total = static_cast<double>(total) / static_cast<double>(count);
    ASSERT_TRUE(on_every_target([&] {
      return same_bits(reduced(kMean, x, {0}).bits(), Array::of(kFloat64, {70}, expected).bits());
    })) << count;
  }
}

TEST(Narrow, AFloatTotalIsTheExactOneRounded) {
  Random random(3);
  for (const DType dtype : kNarrow) {
    const Array x = random.array(dtype, {70, 3000}, Content::kSpread);
    for (const Reduction reduction : {kSum, kSumSquares}) {
      const Array expected = Array::of(kFloat32, {70}, reduced(reduction, x, {1}).values());
      EXPECT_TRUE(
          same_bits(reduced(reduction, x, {1}, {.dtype = kFloat32}).bits(), expected.bits()));
    }
  }
}

}  // namespace
}  // namespace axfold::test
