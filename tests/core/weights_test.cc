// Weighted sums, means and variances, and their gradients, against long double.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "companions.h"
#include "tensor/text.h"

namespace axfold::test {
namespace {

constexpr std::array kWeighted = {kSum, kMean, kVar, kStd, kNanSum, kNanMean, kNanVar, kNanStd};

Reduction plain_form(Reduction reduction) {
  return row_of(reduction).without_nan.value_or(reduction);
}
Real working_ulp(DType dtype, Real at) { return ulp(size_of(dtype) == 2 ? kFloat32 : dtype, at); }

// Of one slice. An element that has no part gets the weight 0 and the origin's value.
struct Moments {
  Values x, w;
  std::vector<bool> counts;
  Real origin = 0, weight = 0, sum = 0, magnitude = 0, offset = 0, squares = 0;

  Moments(Reduction reduction, const Values& values, const Values& weights, const Values& flags)
      : x(values), w(weights) {
    for (size_t i = 0; i < x.size(); ++i) {
      counts.push_back(flags[i] != 0 && !(row_of(reduction).without_nan && std::isnan(x[i])));
      if (!counts[i]) x[i] = w[i] = 0;
    }
    origin = x[std::ranges::max_element(w) - w.begin()];
    for (size_t i = 0; i < x.size(); ++i) {
      weight += w[i];
      sum += w[i] * x[i];
      magnitude += std::abs(w[i] * x[i]);
      offset += w[i] * (x[i] - origin);
    }
    offset /= weight;
    for (size_t i = 0; i < x.size(); ++i) squares += w[i] * deviation(i) * deviation(i);
  }
  Real deviation(size_t i) const { return (x[i] - origin) - offset; }

  // Within twice the plain bounds.
  Expected expect(Reduction plain, DType dtype) const {
    if (plain == kSum) return {sum, 8 * working_ulp(dtype, magnitude)};
    if (weight == 0) return {kNan};
    if (plain == kMean) return {sum / weight, 8 * working_ulp(dtype, magnitude / weight)};
    const Real value = plain == kVar ? squares / weight : std::sqrt(squares / weight);
    return {value,
            value * (dtype == kFloat64 ? 2e-14 : 2e-6) + (value > 0 ? working_ulp(dtype, 0) : 0)};
  }

  // With respect to an element, and to its weight.
  std::pair<Real, Real> slopes(Reduction plain, size_t i) const {
    if (!counts[i]) return {0, 0};
    if (plain == kSum) return {w[i], x[i]};
    if (plain == kMean) return {w[i] / weight, deviation(i) / weight};
    const Real variance = squares / weight;
    const Real outer = plain == kVar ? 1 : (variance == 0 ? 0 : 0.5L / std::sqrt(variance));
    return {outer * 2 * w[i] * deviation(i) / weight,
            outer * (deviation(i) * deviation(i) - variance) / weight};
  }
};

struct Case {
  Array x, weights, mask;
  Dims axes;
  bool is_masked;

  std::vector<Moments> moments(Reduction reduction) const {
    const auto slices = slices_of(x, x.shape, axes);
    const auto ws = slices_of(weights, x.shape, axes);
    const auto flags = slices_of(mask, x.shape, axes);
    std::vector<Moments> all;
    for (size_t i = 0; i < slices.size(); ++i) {
      all.emplace_back(reduction, slices[i], ws[i], is_masked ? flags[i] : Values(ws[i].size(), 1));
    }
    return all;
  }
  std::optional<ConstView> where() const {
    return is_masked ? std::optional<ConstView>(mask) : std::nullopt;
  }
  std::string describe() const {
    return text(" over ", axes, " of ", x.describe(), ", weights ", weights.describe());
  }
};

// The weights span `decades`, and the elements may lie far from 0 and hold NaN.
Case random_case(Random& random, DType dtype, int64_t elements, Real decades, Real offset) {
  const Dims shape = random.shape(elements);
  const Array x(dtype, shape, random.one_in(2) ? Layout() : random.input_layout(shape.size()));
  const bool has_nan = random.one_in(3);
  Values values(x.size());
  for (Real& value : values)
    value = has_nan && random.one_in(20) ? kNan : offset + random.unit() * 4 - 2;
  x.set_values(values);
  const Dims own = shape_beside(random, shape);
  const Array weights(dtype, own, random.one_in(2) ? Layout() : random.input_layout(own.size()));
  values.resize(weights.size());
  for (Real& weight : values) weight = std::pow(10.0L, (random.unit() - 0.5) * decades);
  weights.set_values(values);
  return {x, weights, random_mask(random, shape), random.axes(shape.size()), random.one_in(3)};
}

TEST(Weights, KeepTwiceThePlainBounds) {
  Random random(1);
  for (int i = 0; i < (kSanitized ? 32 : 200); ++i) {
    const AnyPaths paths(random);
    const DType dtype = kFloats[i % 4];
    const bool is_wide = size_of(dtype) > 2;
    const Case one =
        random_case(random, dtype, 1 + random.below(6000), is_wide ? random.pick({1, 30}) : 1,
                    is_wide ? random.pick({0.0, 1e3, dtype == kFloat64 ? 1e14 : 1e6}) : 0);
    for (const Reduction reduction : kWeighted) {
      std::vector<Expected> expected;
      for (const Moments& slice : one.moments(reduction))
        expected.push_back(slice.expect(plain_form(reduction), dtype));
      Bits first;
      ASSERT_TRUE(on_every_target([&] {
        const Array y =
            reduced(reduction, one.x, one.axes, {.where = one.where(), .weights = one.weights});
        if (!first.empty()) return same_bits(promised_bits(y), first);
        first = promised_bits(y);
        return matches(y, expected);
      })) << name_of(reduction)
          << one.describe();
    }
  }
}

TEST(Weights, HaveGradientsAndSoDoTheElements) {
  Random random(2);
  for (int i = 0; i < (kSanitized ? 12 : 60); ++i) {
    const AnyPaths paths(random);
    const DType dtype = i % 2 == 0 ? kFloat32 : kFloat64;
    const Case one = random_case(random, dtype, 1 + random.below(3000), 1, random.pick({0.0, 1e3}));
    const Dims& shape = one.x.shape;
    const Array dy = random.array(dtype, reduced_shape(shape, Axes(one.axes)), Content::kNearOne);
    const Values dys = dy.values();
    const Array places(kFloat64, one.weights.shape);  // each weight's number
    Values numbers(places.size());
    std::iota(numbers.begin(), numbers.end(), 0);
    places.set_values(numbers);
    const auto owners = slices_of(places, shape, one.axes);
    for (const Reduction reduction : kWeighted) {
      std::vector<Expected> of_x;
      std::vector<Expected> of_weights(places.size(), {0});
      const std::vector<Moments> slices = one.moments(reduction);
      for (size_t s = 0; s < slices.size(); ++s) {
        Real largest[2] = {0, 0};
        const size_t length = owners[s].size();
        for (size_t k = 0; k < length; ++k) {
          const auto [dx, dw] = slices[s].slopes(plain_form(reduction), k);
          largest[0] = std::fmax(largest[0], std::abs(dx));
          largest[1] = std::fmax(largest[1], std::abs(dw) + 4 / slices[s].weight);
        }
        for (size_t k = 0; k < length; ++k) {
          const auto [dx, dw] = slices[s].slopes(plain_form(reduction), k);
          of_x.push_back({dx * dys[s], 16 * ulp(dtype, largest[0] * dys[s])});
          if (!slices[s].counts[k]) continue;
          Expected& total = of_weights[static_cast<size_t>(owners[s][k])];
          total = {total.value + dw * dys[s],
                   total.tolerance + 16 * ulp(dtype, largest[1] * dys[s])};
        }
      }
      const Array dx(dtype, shape);
      const Array dweights(dtype, one.weights.shape);
      ASSERT_TRUE(on_every_target([&] {
        reduce_backward(reduction, one.x, Axes(one.axes), dy, dy, dx,
                        {.where = one.where(), .weights = one.weights, .dweights = dweights});
        const AssertionResult right = matches(by_slice(dx, one.axes), of_x);
        return right ? matches(dweights, of_weights) << " of the weights" : right;
      })) << name_of(reduction)
          << one.describe();
    }
  }
}

Real weighted(Reduction reduction, DType dtype, const Values& x, const Values& weights,
              double correction = 0) {
  const Dims shape = {std::ssize(x)};
  const Array w = Array::of(dtype, shape, weights);
  return reduced(reduction, Array::of(dtype, shape, x), {0},
                 {.correction = correction, .weights = w})
      .values()[0];
}

TEST(Weights, FollowTheRulesAtTheEdges) {
  for (const DType dtype : kFloats) {
    EXPECT_TRUE(std::isnan(weighted(kMean, dtype, {1, 2}, {1, -1})));
    EXPECT_TRUE(std::isnan(weighted(kVar, dtype, {1, 2}, {0, 0})));
    EXPECT_TRUE(std::isnan(weighted(kSum, dtype, {kInfinity, 2}, {0, 1})));
    EXPECT_EQ(weighted(kNanMean, dtype, {kNan, 2, 4}, {kInfinity, 1, 1}), 3);
    EXPECT_EQ(weighted(kVar, dtype, {1, 5}, {2, 6}, 2), 4);
    EXPECT_EQ(weighted(kVar, dtype, {0.1, 7, 0.1, 0.1}, {0.3, 0, 5, 0.7}), 0);
    EXPECT_EQ(weighted(kVar, dtype, {1, 3}, {2, -1}), -8);
    const Real top = highest(dtype);
    EXPECT_EQ(weighted(kMean, dtype, {top, top}, {4, 4}), top);
    EXPECT_EQ(weighted(kStd, dtype, {top, -top}, {4, 4}), top);
    EXPECT_EQ(weighted(kMean, dtype, Values(2, ulp(dtype, 0)), {0.125, 0.125}), ulp(dtype, 0));
  }
  EXPECT_EQ(weighted(kSum, kInt8, {100, -100}, {100, 3}), 9700);
}

}  // namespace
}  // namespace axfold::test
