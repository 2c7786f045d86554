#include <cmath>

#include "checks.h"

namespace axfold::test {
namespace {

// Puts in some NaNs or infinities. Beside an infinity, the gradient of a variance is only not
// finite.
void spoil(Random& random, Reduction reduction, const Array& x) {
  const bool takes_infinity = row_of(reduction).typing != Typing::kVariance;
  const int64_t rarity = random.pick({2, 30, 500});
  const Real special = takes_infinity ? random.pick({kNan, kNan, kInfinity, -kInfinity}) : kNan;
  Values values = x.values();
  for (Real& value : values) {
    if (random.one_in(rarity)) value = special;
  }
  x.set_values(values);
}

void check_random_case(Random& random, Reduction reduction, DType dtype, int64_t elements) {
  const WithThreads threads(random.pick({1, 2, 3}));
  const Dims shape = random.shape(elements);
  const Dims axes = random.axes(shape.size());
  const Content content = name_of(reduction).ends_with("prod")
                              ? Content::kNearOne
                              : random.pick({Content::kSmallIntegers, Content::kSpread});
  const Array x = random.array(dtype, shape, content, random.input_layout(shape.size()));
  if (is_float(dtype) && random.one_in(2)) spoil(random, reduction, x);
  const Dims kept = reduced_shape(shape, Axes(axes), random.one_in(2));
  const Array dy = random.array(dtype, kept, Content::kSpread, random.input_layout(kept.size()));
  const BackwardOptions options = {
      random.pick({0.0, 0.5}), is_float(dtype) && random.one_in(2) ? Ties::kShare : Ties::kEach,
      random.pick({ZeroNorm::kZero, ZeroNorm::kPassThrough}), random.pick({0.0, 0.0, 2.0})};
  ASSERT_TRUE(
      differentiates_rightly(reduction, x, axes, dy, options, random.output_layout(x.rank())));
}

class Backward : public testing::TestWithParam<Reduction> {};
INSTANTIATE_TEST_SUITE_P(Each, Backward, testing::ValuesIn(kDifferentiable), kNamedByValue);

TEST_P(Backward, AnyLayoutAndOptions) {
  Random random(static_cast<int>(GetParam()));
  for (int i = 0; i < 80 && !HasFailure(); ++i) {
    check_random_case(random, GetParam(), kFloats[i % 4], 1 + random.below(i < 40 ? 100 : 3000));
  }
  for (const DType dtype : {kFloat32, kFloat64})
    check_random_case(random, GetParam(), dtype, 60'000);
}

TEST_P(Backward, NoElements) {
  const Array x(kFloat32, {0, 3});
  EXPECT_TRUE(differentiates_rightly(GetParam(), x, {1}, Array(kFloat32, {0})));
}

TEST_P(Backward, DxMayReplaceX) {
  Random random(1);
  const Array x = random.array(kFloat32, {70, 300}, Content::kNearOne);
  const Array dy = random.array(kFloat32, {300}, Content::kSpread);
  const Bits expected = gradient(GetParam(), x, {0}, dy).bits();
  reduce_backward(GetParam(), x, {0}, reduced(GetParam(), x, {0}), dy, x);
  EXPECT_TRUE(same_bits(x.bits(), expected));
}

TEST(Gradients, IntegersPassThroughSumsAndExtremes) {
  Random random(2);
  for (const DType dtype : {kInt8, kUint16, kInt32, kInt64, kUint64}) {
    for (const Reduction reduction : {kSum, kMin, kMax}) {
      for (int i = 0; i < 5; ++i) check_random_case(random, reduction, dtype, 900);
    }
  }
}

// What a rule must know of each slice is held for only so many slices at a time.
TEST(Gradients, VeryManySlices) {
  Random random(3);
  const Array x = random.array(kFloat32, {2, 300'001}, Content::kSmallIntegers);
  const Array dy = random.array(kFloat32, {300'001}, Content::kSpread);
  for (const Reduction reduction : {kMax, kVar}) {
    EXPECT_TRUE(differentiates_rightly(reduction, x, {0}, dy));
  }
}

TEST(Gradients, ProductsWithOneZeroOrSeveral) {
  Random random(4);
  for (const DType dtype : kFloats) {
    const Array x = random.array(dtype, {200, 5}, Content::kSmallIntegers);
    const Array dy = random.array(dtype, {200}, Content::kSmallIntegers);
    EXPECT_TRUE(differentiates_rightly(kProd, x, {1}, dy));
  }
}

TEST(Gradients, VarianceSurvivesAnOffset) {
  Random random(5);
  Values values(3000);
  for (Real& value : values) value = 1e6 + random.below(5);
  const Array x = Array::of(kFloat32, {1000, 3}, values);
  for (const Reduction reduction : {kVar, kStd}) {
    EXPECT_TRUE(differentiates_rightly(reduction, x, {0}, Array::of(kFloat32, {3}, {1, 2, 3})));
  }
}

void expect_gradient(Reduction reduction, DType dtype, const Values& x, const Values& dx,
                     const BackwardOptions& options = {}) {
  std::vector<Expected> expected;
  for (const Real value : dx) {
    expected.push_back({value, value == 0 || !std::isfinite(value) ? 0 : 2 * ulp(dtype, value)});
  }
  EXPECT_TRUE(on_every_target([&] {
    const Array found = gradient(reduction, Array::of(dtype, {std::ssize(x)}, x), {0},
                                 Array::of(dtype, {}, {1}), options);
    return matches(found, expected);
  })) << name_of(reduction)
      << " of " << name_of(dtype);
}

TEST(Gradients, StayFiniteWhereAFormulaWouldNot) {
  for (const DType dtype : kFloats) {
    expect_gradient(kNormL2, dtype, {0, 0}, {0, 0});
    expect_gradient(kNormL2, dtype, {0, 0}, {1, 1}, {.zero_norm = ZeroNorm::kPassThrough});
    expect_gradient(kStd, dtype, {2, 2}, {0, 0});
    expect_gradient(kNormL1, dtype, {0, -2}, {0, -1});
    expect_gradient(kLogSumExp, dtype, {-kInfinity, -kInfinity}, {0, 0});
    expect_gradient(kLogSumExp, dtype, {-kInfinity, 3}, {0, 1});
    expect_gradient(kLogSumExp, dtype, {1, kInfinity}, {0, 1});
    for (const Real unit : {ulp(dtype, highest(dtype)), ulp(dtype, 0)}) {
      expect_gradient(kNormL2, dtype, {3 * unit, 4 * unit}, {0.6L, 0.8L});
      expect_gradient(kStd, dtype, {-2 * unit, 2 * unit}, {-0.5, 0.5});
    }
  }
}

TEST(Gradients, OfASkippedNanAreZero) {
  for (const DType dtype : kFloats) {
    expect_gradient(kNanSum, dtype, {5, kNan}, {1, 0});
    expect_gradient(kNanMean, dtype, {5, kNan, 6}, {0.5, 0, 0.5});
    expect_gradient(kNanMax, dtype, {7, kNan, 7, 1}, {0.5, 0, 0.5, 0});
    expect_gradient(kNanVar, dtype, {1, kNan, 3}, {-2, 0, 2}, {.correction = 1});
    expect_gradient(kNanStd, dtype, {0, kNan, ulp(dtype, 0)}, {-0.5, 0, 0.5});
    for (const Reduction reduction : {kNanSum, kNanMean, kNanMin, kNanVar, kNanStd}) {
      expect_gradient(reduction, dtype, {kNan, kNan}, {0, 0});
    }
  }
}

TEST(Gradients, OfLogSumExpSumToOneAtAnyOffset) {
  for (const DType dtype : kFloats) {
    for (const Real offset : {Real{200}, Real{-60'000}, highest(dtype), kInfinity}) {
      expect_gradient(kLogSumExp, dtype, Values(4, offset), Values(4, 0.25));
    }
  }
  expect_gradient(kLogSumExp, kFloat32, Values(4, -1e9), Values(4, 0.25));
}

TEST(Gradients, OfAProductAreTheProductsOfTheOthers) {
  expect_gradient(kProd, kFloat32, {1e-30, 1e-30, 1e5}, {1e-25, 1e-25, 0});
  expect_gradient(kProd, kFloat64, {1e300, -1e300}, {-1e300, 1e300});
  for (const DType dtype : kFloats) {
    expect_gradient(kProd, dtype, {ulp(dtype, 0), 0.25}, {0.25, ulp(dtype, 0)});
    expect_gradient(kProd, dtype, {-kInfinity, 2, -3}, {-6, kInfinity, -kInfinity});
    expect_gradient(kProd, dtype, {-kInfinity, 2, kInfinity}, {kInfinity, -kInfinity, -kInfinity});
    expect_gradient(kProd, dtype, {kNan, 2, -3}, {-6, kNan, kNan});
    expect_gradient(kProd, dtype, {highest(dtype), 0, highest(dtype)}, {0, kInfinity, 0});
  }
}

// Each row has its own magnitude, so results that are subnormal, infinite and ordinary lie
// together.
TEST(Gradients, DoNotLeanOnAResultThatLeftTheRange) {
  Random random(6);
  for (const DType dtype : kFloats) {
    const Real top = highest(dtype);
    const Real least = ulp(dtype, 0);
    for (const int64_t length : {2, 3, 70}) {
      Values values;
      for (const Real scale : {top, top / 9, std::sqrt(top) * 9, Real{1}, std::sqrt(least),
                               least * 1000, least * 3, least}) {
        for (int64_t i = 0; i < 4 * length; ++i) {
          values.push_back(scale * (0.3 + random.unit() * 0.7) * (random.one_in(4) ? -1 : 1));
        }
      }
      const Array x = Array::of(dtype, {32, length}, values);
      const Array dy = Array::of(dtype, {32}, Values(32, 0.75));
      for (const Reduction reduction : {kNormL2, kStd, kVar, kNanStd, kNanVar, kLogSumExp, kProd}) {
        if (reduction == kProd && length > 3) continue;  // beyond the reference's range
        EXPECT_TRUE(differentiates_rightly(reduction, x, {1}, dy, {.correction = 1}));
      }
    }
  }
}

TEST(Gradients, ALargeDyBringsBackWhatWouldUnderflow) {
  const Array dy = Array::of(kFloat32, {}, {1e30});
  EXPECT_TRUE(differentiates_rightly(kLogSumExp, Array::of(kFloat32, {2}, {0, -110}), {0}, dy));
  for (const Real last : {1, 0}) {
    const Array x = Array::of(kFloat32, {3}, {1e-30, 1e-30, last});
    EXPECT_TRUE(differentiates_rightly(kProd, x, {0}, dy));
  }
}

TEST(Gradients, ASmallDyBringsBackWhatWouldOverflowBesideAZero) {
  const Array x = Array::of(kFloat32, {3}, {0, 1e20, -1e20});
  for (const Real dy : {1e-5, 0.0}) {
    EXPECT_TRUE(differentiates_rightly(kProd, x, {0}, Array::of(kFloat32, {}, {dy})));
  }
}

// A row of zeros makes the whole call find its results anew.
TEST(Gradients, OfARowDoNotDependOnItsNeighbours) {
  Random random(7);
  for (const DType dtype : {kFloat32, kFloat64}) {
    const Array row = random.array(dtype, {1, 300}, Content::kSpread);
    Values values = row.values();
    values.resize(600, 0);
    for (const Reduction reduction : {kNormL2, kStd}) {
      const Array both = gradient(reduction, Array::of(dtype, {2, 300}, values), {1},
                                  Array::of(dtype, {2}, {3, 3}));
      const Array alone = gradient(reduction, row, {1}, Array::of(dtype, {1}, {3}));
      EXPECT_TRUE(same_bits(both.at(0, 0).bits(), alone.bits()));
    }
  }
}

TEST(Gradients, OfExtremesGoToTiesAndToNan) {
  for (const DType dtype : kFloats) {
    expect_gradient(kMax, dtype, {7, 1, 7}, {0.5, 0, 0.5});
    expect_gradient(kMax, dtype, {7, 1, 7}, {1, 0, 1}, {.ties = Ties::kEach});
    expect_gradient(kAbsMax, dtype, {-7, 1, 7}, {-0.5, 0, 0.5});
    expect_gradient(kMin, dtype, {0.0L, 1, -0.0L}, {0.5, 0, 0.5});
    expect_gradient(kMin, dtype, {1, kNan, 2}, {0, 1, 0});
  }
}

}  // namespace
}  // namespace axfold::test
