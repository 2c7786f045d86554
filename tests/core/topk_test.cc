// Holds each way to find the top k to a stable sort.

#include <map>
#include <numeric>

#include "ranking.h"

namespace axfold::test {
namespace {

AssertionResult is_as_sorted(Random& random, const Array& x, int64_t k, int axis, bool largest) {
  const int64_t length = x.shape[axis];
  const Values elements = by_slice(x, {axis}).values();
  const Bits element_bits = by_slice(x, {axis}).bits();
  Bits expected_values;
  Bits expected_indices;
  for (size_t first = 0; first < elements.size(); first += length) {
    const auto is_below = [&](uint64_t a, uint64_t b) {
      return !std::isnan(elements[first + a]) && !(elements[first + a] >= elements[first + b]);
    };
    Bits order(length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(
        order, [&](uint64_t a, uint64_t b) { return largest ? is_below(b, a) : is_below(a, b); });
    for (const uint64_t index : std::span(order).first(k)) {
      expected_indices.push_back(index);
      expected_values.push_back(element_bits[first + index]);
    }
  }
  Dims shape = x.shape;
  shape[axis] = k;
  return on_every_target([&]() -> AssertionResult {
    const Array values(x.dtype, shape, fenced_layout(random, x.rank(), false));
    const Array indices(kInt64, shape, fenced_layout(random, x.rank(), false));
    topk(x, k, axis, values, indices, {largest});
    AssertionResult result = same_bits(by_slice(indices, {axis}).bits(), expected_indices);
    if (result) result = same_bits(by_slice(values, {axis}).bits(), expected_values);
    if (!values.gaps_are_untouched() || !indices.gaps_are_untouched() ||
        by_slice(x, {axis}).bits() != element_bits) {
      result = testing::AssertionFailure() << "a stray write";
    }
    return result << " for k " << k << " along " << axis << " of " << x.describe() << ", "
                  << describe_topk(x, k, axis);
  });
}

TEST(Topk, EveryMethodInAnyLayoutAndOnAnyData) {
  Random random(1);
  std::map<std::string, int> seen;
  for (int i = 0; i < (kSanitized ? 500 : 1200); ++i) {
    const AnySelectLimits limits(random);
    const int64_t elements = 1 + random.below(i % 4 == 0 ? 10'000 : 2000);
    const int64_t slices = std::min<int64_t>(random.pick({1, 1, 3, 20}), elements);
    const Dims shape = random.one_in(2) ? random.shape(elements) : Dims{slices, elements / slices};
    if (shape.empty()) continue;
    const int axis =
        static_cast<int>(random.one_in(2) ? shape.size() - 1 : random.below(shape.size()));
    const Array x = patterned(random, kDTypes[i % kDTypes.size()], shape,
                              fenced_layout(random, shape.size(), true));
    const int64_t k = std::min(
        shape[axis], 1 + random.below(random.pick<int64_t>({4, 12, 60, 2 * shape[axis] + 1})));
    const std::string plan = describe_topk(x, k, axis);
    ++seen[method_in(plan)];
    for (const char* trait : {"sample", "together"})
      seen[trait] += plan.find(trait) != std::string::npos;
    ASSERT_TRUE(is_as_sorted(random, x, k, axis, random.one_in(2))) << "case " << i;
  }
  for (const char* path : {"insertion", "filter", "sample", "together"})
    EXPECT_GT(seen[path], 5) << path;
}

// With the limits as they are shipped.
TEST(Topk, OnBothSidesOfEachBorder) {
  Random random(2);
  const WithThreads threads(3);
  const tuning::SelectThresholds limits;
  const std::pair<int64_t, int64_t> borders[] = {
      {127, 3},
      {tuning::kMostInsertions / 8, 8},
      {40, 8},
      {tuning::kMostInsertedSteps, 2},
      {256 * tuning::kLeastSampledWinners, tuning::kLeastSampledWinners - 1},
      {1000, tuning::kMostRankedWinners - 8},
      {limits.block, 10},
      {3 * limits.block, limits.most_dealt_winners}};
  for (const auto& [length, k] : borders) {
    for (const DType dtype : {kUint8, kFloat32, kFloat64}) {
      for (const int64_t past : {0, 1}) {
        const Array x = patterned(random, dtype, {length > 1000 ? 2 : 35, length + past},
                                  {.fence = any_fence(random)});
        ASSERT_TRUE(is_as_sorted(random, x, k + past, 1, random.one_in(2)));
      }
    }
  }
}

TEST(Topk, LongRowsOfFloatsAreScreened) {
  Random random(3);
  for (int i = 0; i < 100; ++i) {
    const int64_t k = 1 + random.below(12);
    const Dims shape{2, k * tuning::kScreenedPerWinner + random.below(i % 10 == 0 ? 40'000 : 2000)};
    const Array x =
        patterned(random, i % 2 == 0 ? kFloat32 : kFloat64, shape, {.fence = any_fence(random)});
    ASSERT_TRUE(is_as_sorted(random, x, k, 1, random.one_in(2))) << "case " << i;
  }
}

TEST(Topk, AnyByteButZeroTiesAsTrue) {
  const uint8_t bytes[] = {0, 1, 200, 2};
  uint8_t values[2];
  int64_t indices[2];
  topk({bytes, kBool, {4}}, 2, 0, {values, kBool, {2}}, {indices, {2}});
  EXPECT_EQ(std::vector(indices, indices + 2), std::vector<int64_t>({1, 2}));
}

TEST(Topk, MayOverwriteItsInput) {
  std::vector<int64_t> x = {3, 9, 4, 7};
  topk({x.data(), {4}}, 2, 0, {x.data() + 2, {2}}, {x.data(), {2}});
  EXPECT_EQ(x, std::vector<int64_t>({1, 3, 9, 7}));
}

TEST(Topk, GradientGoesToTheWinners) {
  const Array dy = Array::of(kFloat32, {2, 2}, {1, 2, 3, 4}, {.swapped = true});
  const Array dx(kFloat32, {3, 2}, {.order = {1, 0}});
  topk_backward(Array::of(kInt64, {2, 2}, {2, 0, 1, 2}), 0, dy, dx);
  EXPECT_EQ(dx.values(), Values({0, 2, 3, 0, 1, 4}));
  EXPECT_THROW(topk_backward(Array::of(kInt64, {2, 2}, {2, 0, 1, 3}), 0, dy, dx), ValueError);
  EXPECT_EQ(dx.values(), Values({0, 2, 3, 0, 1, 4}));
}

TEST(Topk, RefusesBadArguments) {
  const Array x(kFloat32, {3});
  const Array values(kFloat32, {2});
  const Array indices(kInt64, {2});
  EXPECT_THROW(topk(x, 4, 0, values, indices), ValueError);
  EXPECT_THROW(topk(x, 1, 0, values, indices), ValueError);
  EXPECT_THROW(topk(x, 2, 1, values, indices), AxisError);
  EXPECT_THROW(topk(x, 2, 0, values, values), DTypeError);
  EXPECT_THROW(topk(x, 2, 0, values, indices, {}, {.device = Device::kCuda}), DTypeError);
}

}  // namespace
}  // namespace axfold::test
