#include <algorithm>
#include <cmath>

#include "checks.h"

namespace axfold::test {
namespace {

Real power(Real base, Real exponent) {
  return exponent == 0.5 ? std::sqrt(base) : std::pow(base, exponent);
}

void raise_to_peaks(Values& peaks, const Array& array) {
  const Values values = array.values();
  for (size_t i = 0; i < values.size(); ++i) {
    Real& peak = peaks[i % peaks.size()];
    if (std::isnan(values[i]) || std::abs(values[i]) > peak) peak = std::abs(values[i]);
  }
}

AssertionResult scales_rightly(const Array& x, const std::vector<Array>& weights, const Array& out,
                               double alpha) {
  Values a(out.size());
  Values b(out.size());
  raise_to_peaks(a, x);
  for (const Array& w : weights) raise_to_peaks(b, w);
  std::vector<Expected> expected;
  for (size_t k = 0; k < a.size(); ++k) {
    const bool is_dead = a[k] == 0 || b[k] == 0;
    const Real scale = is_dead ? 1 : power(b[k], 1 - alpha) / power(a[k], alpha);
    expected.push_back({scale, is_dead || !std::isfinite(scale) ? 0 : 4 * ulp(out.dtype, scale)});
  }
  equalization_scale(x, std::vector<ConstView>(weights.begin(), weights.end()), out, alpha);
  return matches(out, expected) << " for " << x.describe() << " and alpha " << alpha;
}

TEST(Equalization, AnyDtypesLayoutsAndAlpha) {
  Random random(1);
  for (int i = 0; i < 200; ++i) {
    const Array x =
        random.any_array(kDTypes[i % kDTypes.size()], random.shape(1 + random.below(1500)));
    const int64_t channels = x.shape.back();
    std::vector<Array> weights;
    for (int64_t left = random.below(3); left >= 0; --left) {
      const DType dtype = kDTypes[random.below(kDTypes.size())];
      weights.push_back(random.any_array(dtype, {1 + random.below(5), channels}));
    }
    const Array out(kFloats[2 + i % 2], {channels}, random.output_layout(1));
    ASSERT_TRUE(scales_rightly(x, weights, out, random.pick({0.5, 0.5, 0.0, 0.25, 1.0})));
  }
}

TEST(Equalization, VeryManyChannelsAndAnOutputInsideTheInput) {
  Random random(2);
  const Array x = random.array(kFloat32, {300'001}, Content::kSmallIntegers);
  const Array w = random.array(kFloat32, {1, 300'001}, Content::kSpread);
  EXPECT_TRUE(scales_rightly(x, {w}, Array(kFloat32, x.shape), 0.5));
  Array reversed = x.at(0, x.size() - 1);
  reversed.shape = x.shape;
  reversed.byte_strides = {-4};
  EXPECT_TRUE(scales_rightly(x, {w}, reversed, 0.5));
}

}  // namespace
}  // namespace axfold::test
