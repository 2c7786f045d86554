// Exact sums of slices whose true total is known: a few terms that a long double adds exactly,
// hidden among others that cancel in pairs. tests/api/test_exact.py holds them to rational
// arithmetic.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "companions.h"
#include "tensor/text.h"

namespace axfold::test {
namespace {

Real at_random_scale(Random& random, DType dtype, int spread) {
  const int top = std::ilogb(highest(dtype));
  const int bottom = std::ilogb(ulp(dtype, 0));
  const int exponent = std::clamp<int>(random.below(2 * spread + 1) - spread, bottom, top);
  return rounded(dtype, std::min(std::ldexp(1.0L + random.unit(), exponent), highest(dtype)));
}

// Returns the correctly rounded total. The three terms are a tie, or the least bit to either side.
Real hide_a_tie(Random& random, DType dtype, int spread, std::span<Real> slice) {
  const Real base = std::clamp<Real>(at_random_scale(random, dtype, spread),
                                     ulp(dtype, 0) * 0x1p60L > 1 ? 64 : ulp(dtype, 0) * 0x1p60L,
                                     highest(dtype) / 2);
  const Real step = ulp(dtype, base);
  const Real nudge = random.pick({-1, 0, 1}) * ulp(dtype, 0);
  const Real sign = random.pick({-1, 1});
  std::ranges::fill(slice, 0);
  slice[0] = sign * base;
  slice[1] = sign * step / 2;
  slice[2] = sign * nudge;
  for (size_t i = 3; i + 1 < slice.size(); i += 2) {
    slice[i] = at_random_scale(random, dtype, spread);
    slice[i + 1] = -slice[i];
  }
  for (size_t i = slice.size() - 1; i > 0; --i) std::swap(slice[i], slice[random.below(i + 1)]);
  return sign * (nudge == 0 ? rounded(dtype, base + step / 2) : (nudge > 0 ? base + step : base));
}

TEST(Exact, SettlesTiesBehindAnyCancellation) {
  Random random(1);
  for (int i = 0; i < (kSanitized ? 60 : 400); ++i) {
    const AnyPaths paths(random);
    const DType dtype = kFloats[i % 4];
    const Dims shape = random.shape(3 + random.below(i % 10 == 0 ? 40'000 : 3000));
    const Dims axes = random.axes(shape.size());
    const Array x(dtype, shape, random.output_layout(shape.size()));
    const int64_t slices = element_count(reduced_shape(shape, Axes(axes)));
    const int64_t length = x.size() / slices;
    if (length < 3) continue;
    Values values(x.size());
    std::vector<Expected> sums;
    for (int64_t s = 0; s < slices; ++s) {
      const int spread = random.pick({0, 8, 40, 1100});
      sums.push_back(
          {hide_a_tie(random, dtype, spread, std::span(values).subspan(s * length, length))});
    }
    by_slice(x, axes).set_values(values);
    const Array everywhere = Array::of(kBool, {}, {1});
    ReduceOptions options{.exact = true};
    if (random.one_in(3)) options.where = everywhere;
    const Reduction reduction = random.pick({kSum, kNanSum});
    ASSERT_TRUE(on_every_target([&] {
      return matches(reduced(reduction, x, axes, options), sums);
    })) << text("over ", axes, " of ", x.describe());
  }
}

// Small integers have exact totals and counts in long double, and a quotient that is no near tie.
TEST(Exact, DividesByWhatIsSelected) {
  Random random(2);
  for (int i = 0; i < (kSanitized ? 40 : 200); ++i) {
    const AnyPaths paths(random);
    const DType dtype = kDTypes[i % kDTypes.size()];
    const Dims shape = random.shape(1 + random.below(900));
    const Array x =
        random.array(dtype, shape, Content::kSmallIntegers, random.input_layout(shape.size()));
    const Dims axes = random.axes(x.rank());
    const Array mask = random_mask(random, shape);
    const ReduceOptions options{.where = mask, .exact = true};
    const auto slices = slices_of(x, shape, axes);
    const auto flags = slices_of(mask, shape, axes);
    const DType result = result_dtype(kMean, dtype);
    std::vector<Expected> means;
    for (size_t s = 0; s < slices.size(); ++s) {
      const Values kept = selected(slices[s], flags[s]);
      means.push_back(
          {rounded(result, std::accumulate(kept.begin(), kept.end(), 0.0L) / kept.size())});
    }
    for (const Reduction reduction : {kMean, kNanMean}) {
      ASSERT_TRUE(on_every_target([&] {
        return matches(reduced(reduction, x, axes, options), means);
      })) << text("over ", axes, " of ", x.describe(), ", where ", mask.describe());
    }
  }
}

AssertionResult gives(Reduction reduction, DType dtype, const Values& x, Real expected) {
  const Array array = Array::of(dtype, {std::ssize(x)}, x);
  return on_every_target([&] {
    return matches(reduced(reduction, array, {0}, {.exact = true}), {{expected, 0, true}});
  });
}

TEST(Exact, FollowsIeeeAddition) {
  for (const DType dtype : kFloats) {
    const Real top = highest(dtype);
    const Real least = ulp(dtype, 0);
    EXPECT_TRUE(gives(kSum, dtype, Values(100, -0.0L), -0.0L));
    EXPECT_TRUE(gives(kMean, dtype, Values(3, -0.0L), -0.0L));
    EXPECT_TRUE(gives(kNanSum, dtype, {kNan, -0.0L}, -0.0L));
    EXPECT_TRUE(gives(kSum, dtype, {-0.0L, -1, 1}, 0));
    EXPECT_TRUE(gives(kSum, dtype, {}, 0));
    EXPECT_TRUE(gives(kNanSum, dtype, {kNan}, 0));
    EXPECT_TRUE(gives(kMean, dtype, {}, kNan));
    EXPECT_TRUE(gives(kSum, dtype, {top, top, -kInfinity}, -kInfinity));
    EXPECT_TRUE(gives(kSum, dtype, {kInfinity, 1, -kInfinity}, kNan));
    EXPECT_TRUE(gives(kSum, dtype, {top, top, least, -top, -top}, least));
    EXPECT_TRUE(gives(kMean, dtype, {top, top, top}, top));
    EXPECT_TRUE(gives(kSum, dtype, {top, ulp(dtype, top) / 2}, kInfinity));
    EXPECT_TRUE(gives(kSum, dtype, {top, ulp(dtype, top) / 2, -least}, top));
    EXPECT_TRUE(gives(kMean, dtype, {least, 0}, 0));
    EXPECT_TRUE(gives(kMean, dtype, {3 * least, 0}, 2 * least));
    EXPECT_TRUE(gives(kMean, dtype, {-least, 0, 0}, -0.0L));
  }
}

TEST(Exact, RoundsNoIntegerFirst) {
  EXPECT_TRUE(gives(kMean, kInt64, {0x1p62L + 1, -0x1p62L}, 0.5));
  EXPECT_TRUE(gives(kMean, kInt64, Values(70, lowest(kInt64)), lowest(kInt64)));
  EXPECT_TRUE(gives(kMean, kUint64, {0x1p63L + 1024, 0x1p63L + 1025}, 0x1p63L + 2048));
}

}  // namespace
}  // namespace axfold::test
