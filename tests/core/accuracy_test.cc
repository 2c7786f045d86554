// Promise 1, on series that defeat a plain loop. Each lies as a row and as a column.

#include <cmath>

#include "checks.h"

namespace axfold::test {
namespace {

constexpr std::array kSums = {kSum, kMean, kNormL1, kNormL2, kSumSquares, kNanSum, kNanMean};
constexpr std::array kSpreads = {kVar, kStd, kNanVar, kNanStd};
constexpr std::array kWideFloats = {kFloat32, kFloat64};

AssertionResult accurate(std::span<const Reduction> reductions, DType dtype, int64_t length,
                         const std::function<Real(int64_t)>& term) {
  Values values;
  for (int64_t i = 0; i < length; ++i) values.push_back(rounded(dtype, term(i)));
  const Array row = Array::of(dtype, {length}, values);
  const int64_t width = length > 5000 ? 3 : 70;
  Bits repeated;
  for (const uint64_t element : row.bits()) repeated.insert(repeated.end(), width, element);
  const Array columns(dtype, {length, width});
  columns.set_bits(repeated);

  for (const Reduction reduction : reductions) {
    const Expected expected = exact(reduction, dtype, values).value_or(Expected{kNan});
    for (const Array* const x : {&row, &columns}) {
      AssertionResult verdict = on_every_target([&] {
        const Array y = reduced(reduction, *x, {0});
        return matches(y, std::vector(y.size(), expected));
      });
      if (!verdict) return verdict << "\nfor " << name_of(reduction) << " of " << x->describe();
    }
  }
  return testing::AssertionSuccess();
}

// One value, however often, takes no memory.
TEST(Accuracy, VeryLongConstants) {
  constexpr int64_t kLength = 20'000'000;
  for (const DType dtype : {kBFloat16, kFloat32, kFloat64}) {
    const Real tenth = rounded(dtype, 0.1);
    Array x = Array::of(dtype, {1000, 2}, Values(2000, tenth));
    x.shape = {kLength / 1000, 1000, 2};
    x.byte_strides = {0, 2 * size_of(dtype), size_of(dtype)};
    const Expected mean{tenth, size_of(dtype) == 2 ? 0 : 4 * ulp(dtype, tenth)};
    EXPECT_TRUE(matches(reduced(kMean, x, {0, 1}), {mean, mean})) << name_of(dtype);
    EXPECT_TRUE(matches(reduced(kMean, x, {0, 1, 2}), {mean})) << name_of(dtype);
  }
}

TEST(Accuracy, SumsWhoseRoundingsAllLeanOneWay) {
  for (const DType dtype : kFloats) {
    const Real crumb = ulp(dtype, 1) * 0.499;
    for (const int64_t length : {7, 8, 127, 1000, 50'001}) {
      EXPECT_TRUE(accurate(kSums, dtype, length, [](int64_t) { return 0.1; }));
      for (const int64_t period : {int64_t{8}, int64_t{129}, length}) {
        EXPECT_TRUE(
            accurate(kSums, dtype, length, [&](int64_t i) { return i % period == 0 ? 1 : crumb; }));
      }
    }
  }
}

TEST(Accuracy, HalfFloatsRoundOnce) {
  for (const DType dtype : {kFloat16, kBFloat16}) {
    EXPECT_TRUE(accurate(kSums, dtype, 6000, [](int64_t) { return 1; }));
    EXPECT_TRUE(accurate(kSums, dtype, 4096, [](int64_t) { return 1; }));
  }
}

TEST(Accuracy, NothingOverflowsOrUnderflowsOnTheWay) {
  constexpr std::array kRanging = {kSum, kMean, kNormL2,  kSumSquares,
                                   kStd, kVar,  kNanMean, kNanStd};
  Random random(1);
  for (const DType dtype : kFloats) {
    const Real top = highest(dtype);
    const Real least = ulp(dtype, 0);
    for (const Real scale : {top, top / 300, std::sqrt(top) * 4, std::sqrt(top) / 4,
                             std::sqrt(least) * 1000, std::sqrt(least), least * 1000, least * 3}) {
      for (const int64_t length : {2, 9, 300, 5001}) {
        SCOPED_TRACE(testing::Message() << "magnitudes near " << scale);
        EXPECT_TRUE(accurate(kRanging, dtype, length, [&](int64_t i) {
          return scale * (0.5 + random.unit() / 2) * (length == 300 && i >= 150 ? -1 : 1);
        }));
      }
    }
  }
}

TEST(Accuracy, LargeAndSmallTogether) {
  for (const DType dtype : kWideFloats) {
    for (const int64_t place : {0, 150, 299}) {
      const auto term = [&](int64_t i) { return i == place ? highest(dtype) / 2 : ulp(dtype, 0); };
      EXPECT_TRUE(accurate(std::array{kMean, kNormL2, kStd, kLogSumExp}, dtype, 300, term));
    }
  }
}

TEST(Accuracy, ProductsLeaveTheRangeOnlyIfTheResultDoes) {
  for (const DType dtype : kFloats) {
    const Real large = std::exp2(std::ilogb(highest(dtype)));
    for (const int64_t run : {1, 16, 500}) {
      const auto term = [&](int64_t i) { return i / run % 2 == 0 ? large : 1 / large; };
      EXPECT_TRUE(accurate(std::array{kProd}, dtype, 4000, term));
      EXPECT_TRUE(accurate(std::array{kProd}, dtype, 4001, term));
    }
    for (const Real factor : {2.0, 0.5}) {
      EXPECT_TRUE(accurate(std::array{kProd}, dtype, 5000, [&](int64_t) { return factor; }));
    }
  }
}

TEST(Accuracy, VarianceSurvivesAnOffset) {
  Random random(2);
  for (const DType dtype : kFloats) {
    for (const Real offset : {Real{1000}, highest(dtype) / 2}) {
      const auto term = [&](int64_t) { return offset + random.below(4) * ulp(dtype, offset); };
      for (const int64_t length : {5, 1000, 60'000}) {
        EXPECT_TRUE(accurate(kSpreads, dtype, length, term));
      }
    }
  }
}

TEST(Accuracy, VarianceSurvivesAnOutlierThatComesFirst) {
  Random random(3);
  for (const DType dtype : kWideFloats) {
    for (const int64_t outliers : {1, 16}) {
      const auto term = [&](int64_t i) { return i < outliers ? -1e9 : 1e6 + random.unit(); };
      EXPECT_TRUE(accurate(kSpreads, dtype, 200'000, term));
    }
  }
}

// Each keeps the mean far from what came before, or makes the roundings lean one way.
TEST(Accuracy, VarianceSurvivesWhateverComesFirst) {
  Random random(5);
  for (const DType dtype : kWideFloats) {
    for (const int64_t length : {9, 63, 500, 4099, 100'003}) {
      const std::vector<std::function<Real(int64_t)>> series = {
          [](int64_t i) { return i == 0 ? 0.1 : 0; },
          [](int64_t i) { return i < 8 ? 0.1 : 0.7; },
          [](int64_t i) { return i < 64 ? 1e6 : 0.3; },
          [&](int64_t i) { return i < length / 3 ? 0.1 : 1.3; },
          [](int64_t i) { return i % 3 == 0 ? 0.1 : 0.3; },
          [](int64_t i) { return 1e5 + i * 0.1; },
          [](int64_t i) { return 1.0 / (i + 1); },
          [](int64_t i) { return std::exp(i * -0.01); },
          [&](int64_t i) { return i == 0 ? 1000 : random.unit(); },
          [&](int64_t i) { return i == 0 ? 1e6 : (i < length / 2 ? kNan : random.unit()); }};
      for (const auto& term : series) {
        EXPECT_TRUE(accurate(kSpreads, dtype, length, term)) << "series " << &term - series.data();
      }
    }
  }
}

// Overlapping windows: the outlier comes once, and 2^28 elements take under a megabyte.
TEST(Accuracy, VarianceOfAVeryLongSliceAfterAnOutlier) {
  constexpr int64_t kSide = kSanitized ? 1 << 10 : 1 << 14;
  constexpr Real kCount = kSide * kSide;
  for (const DType dtype : kWideFloats) {
    Values values(2 * kSide, rounded(dtype, 0.7));
    values[0] = 0;
    Array x = Array::of(dtype, {2 * kSide}, values);
    x.shape = {kSide, kSide};
    x.byte_strides = {size_of(dtype), size_of(dtype)};
    const Real variance = values[1] * values[1] * (kCount - 1) / (kCount * kCount);
    const Real bound = dtype == kFloat64 ? 1e-14 : 1e-6;
    EXPECT_TRUE(matches(reduced(kVar, x, {0, 1}), {{variance, variance * bound}}));
  }
}

TEST(Accuracy, VarianceOfAConstantIsZero) {
  for (const DType dtype : kFloats) {
    for (const Real value : {Real{0.1}, highest(dtype), -3 * ulp(dtype, 0)}) {
      for (const int64_t length : {1, 3, 1001, 20'011}) {
        EXPECT_TRUE(accurate(kSpreads, dtype, length, [&](int64_t) { return value; }));
      }
    }
  }
}

// A rising series moves the running maximum at every step.
TEST(Accuracy, LogSumExpOfRamps) {
  for (const DType dtype : kFloats) {
    for (const Real slope : {1e-7, 1e-4, 0.01, 1.0, -1e-4, -1.0}) {
      for (const int64_t length : {50, 20'000}) {
        const Real top = slope > 0 ? slope * (length - 1) : 0;  // at 0, the bound is tightest
        EXPECT_TRUE(accurate(std::array{kLogSumExp}, dtype, length,
                             [&](int64_t i) { return slope * i - top; }))
            << "slope " << slope;
      }
    }
  }
}

TEST(Accuracy, LogSumExpWhereOneTermDwarfsTheRest) {
  Random random(4);
  for (const DType dtype : kWideFloats) {
    for (const Real top : {0.0, 1e-9, 1e30, -1e30}) {
      for (const Real gap : {0.1, 1.0, 5.0, 20.0, 80.0, 100.0, 700.0, 740.0}) {
        Values values(6000);
        for (size_t i = 0; i < values.size(); ++i) {
          values[i] = i % 20 == i / 20 % 20 ? top : top - gap * (1 + random.unit() / 8);
        }
        const Array x = Array::of(dtype, {300, 20}, values);
        EXPECT_TRUE(reduces_rightly(std::array{kLogSumExp}, x, {1})) << top << " less " << gap;
      }
    }
  }
}

}  // namespace
}  // namespace axfold::test
