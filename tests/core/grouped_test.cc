// Reductions by label and by segment, against the reference for each group's members.
#include "groupings.h"
#include "tensor/text.h"

namespace axfold::test {
namespace {

Values taken(const Values& line, const Places& places) {
  Values members;
  for (const int64_t place : places) members.push_back(line[place]);
  return members;
}

// In the order of by_slice(). Nothing, if the reduction must refuse.
std::optional<std::vector<Expected>> expected_groups(Reduction reduction, const Array& x,
                                                     const RandomGroups& groups) {
  std::vector<Expected> all;
  for (Values& line : slices_of(x, x.shape, {groups.axis})) {
    // A variance reads wide integers as float64, which shows where a group has two close ones.
    if (row_of(reduction).typing == Typing::kVariance)
      for (Real& value : line) value = rounded(kFloat64, value);
    for (const Places& places : groups.members) {
      std::optional<Expected> one = Expected{RandomGroups::kFill};
      if (!places.empty())
        one = exact(reduction, result_dtype(reduction, x.dtype), taken(line, places));
      if (!one) return std::nullopt;
      if (!places.empty() && row_of(reduction).typing == Typing::kIndex)
        one->value = places[static_cast<size_t>(one->value)];
      all.push_back(*one);
    }
  }
  return all;
}

class Grouped : public testing::TestWithParam<Reduction> {};

TEST_P(Grouped, MatchesTheReferenceWithTheSameBitsEverywhere) {
  const Reduction reduction = GetParam();
  Random random(static_cast<uint64_t>(reduction));
  for (int i = 0; i < 40; ++i) {
    const DType dtype = random.pick({kFloat32, kFloat64, kDTypes[i % kDTypes.size()]});
    const Dims shape = shape_for_groups(random, i % 8 == 0 ? 40'000 : 3000);
    const Array x = random.one_in(2)
                        ? random.any_array(dtype, shape)
                        : random.array(dtype, shape, random.content(), {.fence = Fence::kAfter});
    const RandomGroups groups(random, shape);
    if (element_count(groups.result_shape) > 100'000) continue;
    SCOPED_TRACE(text(x.describe(), " to ", groups.result_shape, " by ", groups.by_labels));
    const auto expected = expected_groups(reduction, x, groups);
    if (!expected) {
      EXPECT_THROW(groups.reduced(reduction, x), ValueError);
      continue;
    }
    const Array first = groups.reduced(reduction, x);
    ASSERT_TRUE(matches(by_slice(first, {groups.axis}), *expected));
    ASSERT_TRUE(on_every_target([&] {
      const AnyPaths paths(random);
      const Array out(first.dtype, first.shape, random.output_layout(shape.size()));
      groups.reduce(reduction, x, out);
      if (!out.gaps_are_untouched()) return testing::AssertionFailure() << "wrote in a gap";
      if (rounds_differently(reduction)) return matches(by_slice(out, {groups.axis}), *expected);
      return same_bits(promised_bits(out), promised_bits(first));
    }));
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Grouped, testing::ValuesIn(kReductions), kNamedByValue);

// By reduce_backward() of each group by itself, in the order of by_slice().
struct Gradients {
  Gradients(Reduction reduction, const Array& x, const RandomGroups& groups, const Array& dy,
            const std::optional<Array>& where, const std::optional<Array>& weights) {
    const Dims axes{groups.axis};
    const auto lines = slices_of(x, x.shape, axes);
    const auto dys = slices_of(dy, dy.shape, axes);
    const auto masks = where ? slices_of(*where, x.shape, axes) : lines;
    const auto factors = weights ? slices_of(*weights, x.shape, axes) : lines;
    for (size_t line = 0; line < lines.size(); ++line) {
      const size_t first = dx.size();
      dx.resize(first + lines[line].size());
      dweights.resize(dx.size());
      for (size_t group = 0; group < groups.members.size(); ++group) {
        const Places& places = groups.members[group];
        if (places.empty()) continue;
        const Dims shape{std::ssize(places)};
        const Array members = Array::of(kFloat64, shape, taken(lines[line], places));
        const Array flags = Array::of(kInt64, shape, taken(masks[line], places));
        const Array own_weights = Array::of(kFloat64, shape, taken(factors[line], places));
        const Array terms(kFloat64, shape);
        const Array weight_terms(kFloat64, shape);
        BackwardOptions options;
        if (where) options.where = flags;
        if (weights) options.weights = own_weights;
        if (weights) options.dweights = weight_terms;
        const Array y =
            reduced(reduction, members, {0}, {.where = options.where, .weights = options.weights});
        reduce_backward(reduction, members, {0}, y, Array::of(kFloat64, {}, {dys[line][group]}),
                        terms, options);
        add(dx, first, places, terms.values());
        if (weights) add(dweights, first, places, weight_terms.values());
      }
    }
  }

  static void add(Values& totals, size_t first, const Places& places, const Values& terms) {
    for (size_t i = 0; i < places.size(); ++i) totals[first + places[i]] += terms[i];
  }

  Values dx, dweights;
};

AssertionResult is_near(const Array& actual, int axis, const Values& expected) {
  const Real unit = actual.dtype == kFloat32 ? 1e-4 : 1e-11;
  std::vector<Expected> bounds;
  for (const Real value : expected) bounds.push_back({value, unit * (1 + std::abs(value))});
  return matches(by_slice(actual, {axis}), bounds);
}

class GroupedGradient : public testing::TestWithParam<Reduction> {};

TEST_P(GroupedGradient, IsThatOfEachGroupByItself) {
  const Reduction reduction = GetParam();
  const Row& row = row_of(reduction);
  Random random(static_cast<uint64_t>(reduction));
  for (int i = 0; i < 24; ++i) {
    const AnyPaths paths(random);
    const DType dtype = random.pick({kFloat32, kFloat64});
    const Dims shape = shape_for_groups(random, 600);
    const Content content = row.needs_elements ? Content::kSmallIntegers : Content::kNearOne;
    const Array x = random.array(dtype, shape, content, random.output_layout(shape.size()));
    const RandomGroups groups(random, shape);
    if (element_count(groups.result_shape) > 20'000) continue;
    const Array dy = random.array(dtype, groups.result_shape, Content::kNearOne,
                                  random.input_layout(shape.size()));
    const Array dx(dtype, shape, random.output_layout(shape.size()));
    const Array dweights(dtype, shape);
    std::optional<Array> where;
    std::optional<Array> weights;
    if (!row.needs_elements && random.one_in(3)) where = random_mask(random, shape);
    if (!row.weighting.reducer.empty() && shape.size() > 1 && random.one_in(2)) {
      weights = Array(dtype, shape);
      Values positive(weights->size());
      for (Real& weight : positive) weight = 1 + random.below(4);
      weights->set_values(positive);
    }
    SCOPED_TRACE(text(x.describe(), " to ", groups.result_shape, " by ", groups.by_labels));
    const Array y = groups.reduced(reduction, x, {.where = where, .weights = weights});
    BackwardOptions options{.where = where, .weights = weights};
    if (weights) options.dweights = dweights;
    groups.backward(reduction, x, y, dy, dx, options);
    const Gradients expected(reduction, x, groups, dy, where, weights);
    ASSERT_TRUE(is_near(dx, groups.axis, expected.dx));
    ASSERT_TRUE(!weights || is_near(dweights, groups.axis, expected.dweights));
    ASSERT_TRUE(dx.gaps_are_untouched());
  }
}

INSTANTIATE_TEST_SUITE_P(Each, GroupedGradient, testing::ValuesIn(kDifferentiable), kNamedByValue);

TEST(GroupedGradients, OfAWeightedBagReadNoTableUnlessTheWeightsWantOne) {
  const Array table = Array::of(kFloat32, {3, 2}, {1, 2, 3, 4, 5, 6});
  const Array lengths = Array::of(kInt32, {2}, {2, 1});
  const Array indices = Array::of(kInt32, {3}, {2, 0, 2});
  const Array weights = Array::of(kFloat32, {3}, {1, 3, 10});
  const Array dy = Array::of(kFloat32, {2, 2}, {4, 8, 1, 2});
  const Array dx(kFloat32, {3, 2});
  const Array dweights(kFloat32, {3});
  const Segments bags{lengths, 0, indices};
  const ConstView absent(nullptr, kFloat32, {3, 2});
  segment_reduce_backward(kMean, absent, bags, dy, dy, dx, {.weights = weights});
  EXPECT_EQ(dx.values(), (Values{3, 6, 0, 0, 2, 4}));
  segment_reduce_backward(kSum, table, bags, dy, dy, dx,
                          {.weights = weights, .dweights = dweights});
  EXPECT_EQ(dx.values(), (Values{12, 24, 0, 0, 14, 28}));
  EXPECT_EQ(dweights.values(), (Values{68, 20, 17}));
}

TEST(GroupedGradients, OfAPlaceThatIsTakenVeryOften) {
  const WithLowThresholds low;
  constexpr int64_t kCount = 30'000;
  Values places(kCount, 1);
  places[7] = 2;
  const Array lengths = Array::of(kInt64, {1}, {kCount});
  const Array indices = Array::of(kInt8, {kCount}, places);
  const Array dy = Array::of(kFloat32, {1, 2}, {0.1, -3});
  const Array dx(kFloat32, {3, 2});
  segment_reduce_backward(kSum, dx, {lengths, 0, indices}, dy, dy, dx);
  const Real tenth = dy.values()[0];
  EXPECT_EQ(dx.values(),
            (Values{0, 0, rounded(kFloat32, (kCount - 1) * tenth), -3 * (kCount - 1), tenth, -3}));
}

TEST(GroupedCalls, RefuseWhatDoesNotFit) {
  const Array x = Array::of(kFloat32, {3}, {1, 2, 3});
  const Array labels = Array::of(kInt8, {3}, {0, -3, 4});
  EXPECT_EQ(count_groups(labels), 5);
  EXPECT_THROW(group_reduce(kSum, x, {labels}, Array(kFloat32, {4})), ValueError);
  EXPECT_THROW(group_reduce(kSum, x, {labels}, Array(kFloat32, {5, 1})), ValueError);
  EXPECT_THROW(group_reduce(kSum, x, {labels}, Array(kFloat64, {5})), DTypeError);
  EXPECT_THROW(group_reduce(kMoments, x, {labels}, Array(kFloat32, {5})), ValueError);
  EXPECT_THROW(group_reduce(kSum, x, {labels}, Array(kFloat32, {5}), {}, {.device = Device::kCuda}),
               DTypeError);
  const Array dy(kFloat32, {4});
  EXPECT_THROW(group_reduce_backward(kSum, x, {labels}, dy, dy, Array(kFloat32, {3})), ValueError);
}

}  // namespace
}  // namespace axfold::test
