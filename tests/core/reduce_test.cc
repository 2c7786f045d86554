// Every reduction, dtype and layout against the reference, on every target.

#include <algorithm>

#include "checks.h"

namespace axfold::test {
namespace {

void check_random_case(Random& random, DType dtype, int64_t elements) {
  const WithThreads threads(random.pick({1, 2, 3}));
  const Array x = random.any_array(dtype, random.shape(elements));
  const Dims axes = random.axes(x.rank());
  const Layout out = random.output_layout(x.rank() - axes.size());
  ASSERT_TRUE(reduces_rightly(kReductions, x, axes, {}, out));
  ASSERT_TRUE(pairs_rightly(x, axes, out));
}

class Reduce : public testing::TestWithParam<DType> {};
INSTANTIATE_TEST_SUITE_P(Each, Reduce, testing::ValuesIn(kDTypes), kNamedByValue);

TEST_P(Reduce, SmallArraysInAnyLayout) {
  Random random(100 + static_cast<int>(GetParam()));
  for (int i = 0; i < (is_float(GetParam()) ? 80 : 30) && !HasFailure(); ++i) {
    check_random_case(random, GetParam(), 1 + random.below(random.pick({40, 600, 4000})));
  }
}

TEST_P(Reduce, LargeArraysInAnyLayout) {
  Random random(200 + static_cast<int>(GetParam()));
  for (int i = 0; i < (is_float(GetParam()) ? 4 : 2) && !HasFailure(); ++i) {
    check_random_case(random, GetParam(), 10'000 + random.below(60'000));
  }
}

TEST_P(Reduce, EmptyAxesAndRankZero) {
  Random random(3);
  for (const Dims& shape : {Dims{}, Dims{0}, Dims{2, 0}, Dims{0, 0}, Dims{40, 0, 3}}) {
    const Array x = random.array(GetParam(), shape, Content::kSpread);
    for (uint64_t mask = 0; mask < 1U << shape.size(); ++mask) {
      ASSERT_TRUE(reduces_rightly(kReductions, x, axes_in(mask, x.rank())));
      ASSERT_TRUE(pairs_rightly(x, axes_in(mask, x.rank())));
    }
  }
}

TEST_P(Reduce, ConvertsToTheRequestedDtype) {
  Random random(4);
  for (const DType result : kDTypes) {
    // Casting a float that an integer type cannot hold has no defined result.
    Array x = random.array(GetParam(), {5, 67}, Content::kSmallIntegers, random.input_layout(2));
    if (is_float(GetParam()) == is_float(result)) x = random.any_array(GetParam(), {5, 67});
    if (is_float(GetParam()) && lowest(result) == 0) {
      Values magnitudes = x.values();
      for (Real& value : magnitudes) value = std::abs(value) * 1.25;
      x.set_values(magnitudes);
    }
    std::vector reductions = {kSum, kProd};
    if (is_float(result)) reductions.insert(reductions.end(), {kMean, kNanSum, kNanMean});
    if (result == kBool) x.set_values(Array::of(kBool, x.shape, x.values()).values());
    for (const Dims& axes : {Dims{0}, Dims{1}}) {
      ASSERT_TRUE(reduces_rightly(reductions, x, axes, {.dtype = result}));
    }
  }
}

TEST(Shapes, EveryAxisSubsetInEveryMemoryOrder) {
  Random random(5);
  for (const Dims& shape :
       {Dims{19}, Dims{9, 17}, Dims{3, 18, 5}, Dims{3, 1, 7, 4}, {2, 5, 3, 4}}) {
    Dims order = all_axes(shape.size());
    do {
      const Array x = random.array(kFloat32, shape, Content::kSmallIntegers,
                                   {.order = order, .reversed = random.pick({0U, 1U, 6U, 15U})});
      for (uint64_t mask = 0; mask < 1U << shape.size(); ++mask) {
        ASSERT_TRUE(reduces_rightly(std::array{kSum, kMin, kArgMax}, x, axes_in(mask, x.rank())));
      }
    } while (std::next_permutation(order.begin(), order.end()));
  }
}

TEST(Shapes, EveryShortExtentAsRowAndAsColumn) {
  Random random(6);
  for (const DType dtype : {kInt8, kFloat16, kFloat32, kFloat64}) {
    for (int64_t extent = 1; extent <= 140; ++extent) {
      const Array x = random.array(dtype, {33 + random.below(40), extent}, Content::kSpread);
      for (const int64_t axis : {0, 1}) {
        ASSERT_TRUE(reduces_rightly(std::array{kSum, kMax, kArgMin}, x, {axis}));
      }
    }
  }
}

// Dense float32 has the most fast paths, and each shape of problem may have its own.
TEST(Shapes, DenseArraysOfManyProportions) {
  Random random(7);
  const WithThreads threads(2);
  for (int i = 0; i < 150; ++i) {
    const Dims shape = random.shape(2000 + random.below(random.pick({10'000, 150'000})));
    const DType dtype = random.pick({kFloat32, kFloat32, kFloat32, kFloat64, kInt32, kBFloat16});
    const Array x = random.array(dtype, shape, random.content());
    const std::array reductions = {kSum, kMax, kArgMax,
                                   kReductions[random.below(std::ssize(kReductions))]};
    ASSERT_TRUE(reduces_rightly(reductions, x, random.axes(x.rank())));
  }
}

TEST(Shapes, AShortReducedAxisInsideALongOne) {
  Random random(9);
  const WithThreads threads(3);
  for (int64_t few = 2; few <= 5; ++few) {
    const Dims shape{8 + random.below(150), 3, few, 64 + random.below(100)};
    const Array x = random.array(kFloat32, shape, Content::kSmallIntegers);
    ASSERT_TRUE(reduces_rightly(std::array{kSum, kVar, kArgMax}, x, {0, 2}));
  }
}

TEST(Shapes, Rank64) {
  Random random(8);
  Dims shape;
  for (int i = 0; i < kMaxRank; ++i) shape.push_back(i % 7 == 0 ? 2 : 1);
  for (int i = 0; i < 4; ++i) {
    const Array x = random.any_array(kFloat32, shape);
    ASSERT_TRUE(
        reduces_rightly(kReductions, x, i == 0 ? all_axes(kMaxRank) : random.axes(kMaxRank)));
  }
}

TEST(Shapes, SlidingWindows) {
  Random random(9);
  for (const int64_t width : {2, 17, 300}) {
    Array x = random.array(kFloat32, {400 + width}, Content::kSpread);
    x.shape = {101, width};
    for (const int64_t hop : {4, 12}) {
      x.byte_strides = {hop, 4};
      for (const Dims& axes : {Dims{0}, Dims{1}, Dims{0, 1}}) {
        ASSERT_TRUE(reduces_rightly(std::array{kSum, kVar, kArgMax, kNanArgMin}, x, axes));
      }
    }
  }
}

TEST(Options, CorrectionLessensTheDivisor) {
  Random random(10);
  for (const DType dtype : kFloats) {
    const Array x = random.array(dtype, {3, 50}, Content::kSpecial);
    for (const double correction : {1.0, 0.5, -1.0, 3.0, 60.0}) {
      for (const int64_t axis : {0, 1}) {
        ASSERT_TRUE(
            reduces_rightly(std::array{kVar, kStd, kNanVar, kNanStd}, x, {axis}, {correction}));
        ASSERT_TRUE(pairs_rightly(x, {axis}, {}, correction));
      }
    }
  }
}

TEST(Options, FloatsConvertToTheWholeRangeOfUint64) {
  const Array x = Array::of(kFloat64, {2}, {1e19, 1});
  EXPECT_TRUE(reduces_rightly(std::array{kSum}, x, {0}, {.dtype = kUint64}));
}

TEST(Options, AxesMayBeNegativeOrUnorderedAndOutMayKeepThem) {
  const Array x = Random(11).array(kFloat32, {3, 4, 5}, Content::kSpread);
  for (const Reduction reduction : kReductions) {
    const Array kept(result_dtype(reduction, kFloat32), {1, 4, 1});
    reduce(reduction, x, {-1, 0}, kept);
    EXPECT_TRUE(same_bits(kept.bits(), reduced(reduction, x, {0, 2}).bits()));
  }
}

TEST(Overlap, OutMayLieInsideTheInput) {
  Random random(12);
  const WithThreads threads(2);
  for (const Dims& shape : {Dims{3, 3}, Dims{70, 45}, Dims{3, 30'000}}) {
    for (const Reduction reduction : kReductions) {
      const int axis = static_cast<int>(random.below(2));
      const Array x = random.array(kFloat64, shape, Content::kNearOne, random.output_layout(2));
      const Bits expected = reduced(reduction, x, {axis}).bits();
      Array out = x.at(axis, random.below(shape[axis]));
      out.dtype = result_dtype(reduction, kFloat64);
      reduce(reduction, x, {axis}, out);
      ASSERT_TRUE(same_bits(out.bits(), expected)) << name_of(reduction) << ' ' << x.describe();
    }
  }
}

TEST(Overlap, BothOutputsOfAPairMayLieInsideTheInput) {
  for (const auto function : {minmax, moments}) {
    const Array x = Random(13).array(kFloat32, {5, 700}, Content::kSpread);
    const Array apart(kFloat32, {2, 700});
    function(x, {0}, apart.at(0, 0), apart.at(0, 1), {});
    function(x, {0}, x.at(0, 3), x.at(0, 1), {});
    EXPECT_TRUE(same_bits(x.at(0, 3).bits(), apart.at(0, 0).bits()));
    EXPECT_TRUE(same_bits(x.at(0, 1).bits(), apart.at(0, 1).bits()));
  }
}

}  // namespace
}  // namespace axfold::test
