// Holds each way to find quantiles, and their gradient, to sorting.

#include <map>
#include <numeric>

#include "cpu/float_mode.h"
#include "cpu/select/positions.h"
#include "ranking.h"

namespace axfold::test {
namespace {

constexpr int kMethods = static_cast<int>(QuantileMethod::kNormalUnbiased) + 1;

struct Case {
  Array x;
  Dims axes;
  std::vector<double> q = {0.5};
  QuantileMethod method = QuantileMethod::kLinear;
  bool skips_nan = true;
  std::optional<Array> mask = {};

  ConstView q_view() const { return {q.data(), {std::ssize(q)}}; }
  QuantileOptions options() const {
    QuantileOptions options{method};
    if (mask) options.where.emplace(*mask);
    return options;
  }
  Dims result_shape() const {
    Dims shape{std::ssize(q)};
    for (const int64_t extent : reduced_shape(x.shape, Axes(axes))) shape.push_back(extent);
    return shape;
  }
  // tests/api/test_order.py holds positions to NumPy's.
  cpu::Position position(size_t level, size_t count) const {
    return cpu::Levels{q, method, false}.position(static_cast<int64_t>(level),
                                                  static_cast<int64_t>(count));
  }
  std::string plan() const { return describe_quantile(x, std::ssize(q), Axes(axes)); }

  std::vector<Values> flags() const {
    return slices_of(mask ? *mask : Array::of(kBool, {}, {1}), x.shape, axes);
  }
  // Empty if the slice has no result.
  Values sorted(const Values& slice, const Values& slice_flags) const {
    Values values = selected(slice, slice_flags);
    if (std::erase_if(values, [](Real value) { return std::isnan(value); }) > 0 && !skips_nan)
      return {};
    std::ranges::sort(
        values, [](Real a, Real b) { return a == b ? std::signbit(a) > std::signbit(b) : a < b; });
    return values;
  }
};

bool is_between(Real result, Real lower, Real upper, Real fraction, DType dtype) {
  if (fraction == 0 || lower == upper) {
    return result == rounded(dtype, rounded(is_float(dtype) ? kFloat64 : dtype, lower)) &&
           (std::signbit(result) == std::signbit(lower) ||
            (fraction > 0 && std::signbit(result) == std::signbit(upper)));
  }
  const Real exact = lower * (1 - fraction) + upper * fraction;
  if (std::isnan(exact)) return std::isnan(result);
  const Real slack = 2 * ulp(kFloat64, std::max(std::abs(lower), std::abs(upper)));
  return result == rounded(dtype, exact) ||
         std::abs(result - exact) <= ulp(dtype, exact) / 2 + slack;
}

AssertionResult is_as_sorted(const Case& given, const Layout& layout = {}) {
  const bool keeps_dtype =
      is_float(given.x.dtype) || (cpu::only_picks(given.method) && !given.mask);
  const DType dtype = keeps_dtype ? given.x.dtype : kFloat64;
  const std::vector<Values> slices = slices_of(given.x, given.x.shape, given.axes);
  const std::vector<Values> flags = given.flags();
  std::vector<Values> sorted;
  for (size_t i = 0; i < slices.size(); ++i) sorted.push_back(given.sorted(slices[i], flags[i]));
  const Bits before = given.x.bits();
  Bits first;
  return on_every_target([&]() -> AssertionResult {
    const Array out(dtype, given.result_shape(), layout);
    (given.skips_nan ? nanquantile : quantile)(given.x, given.q_view(), Axes(given.axes), out,
                                               given.options(), {});
    const auto failure = [&] {
      return testing::AssertionFailure() << given.x.describe() << ", " << given.plan() << ": ";
    };
    if (!out.gaps_are_untouched() || given.x.bits() != before) return failure() << "a stray write";
    if (!first.empty()) return same_bits(promised_bits(out), first) << given.plan();
    first = promised_bits(out);
    const Values results = out.values();
    for (size_t i = 0; i < results.size(); ++i) {
      const Values& values = sorted[i % sorted.size()];
      const auto [rank, fraction] = given.position(i / sorted.size(), values.size());
      if (values.empty() ? std::isnan(results[i])
                         : is_between(results[i], values[rank], values[rank + (fraction > 0)],
                                      fraction, dtype)) {
        continue;
      }
      return failure() << "result " << i << " is " << results[i] << "; expected rank " << rank
                       << " of " << values.size() << ", " << (values.empty() ? kNan : values[rank]);
    }
    return testing::AssertionSuccess();
  });
}

Case any_case(Random& random, DType dtype, const Dims& shape, const Dims& axes) {
  Case drawn{patterned(random, dtype, shape, fenced_layout(random, shape.size(), true)), axes};
  drawn.q.resize(random.pick({1, 1, 1, 2, 3, 5, 12, 40}));
  for (double& q : drawn.q)
    q = random.pick({0.0, 1.0, 0.5, 0.5, 0.999, random.unit(), random.unit()});
  if (random.one_in(2)) drawn.method = static_cast<QuantileMethod>(random.below(kMethods));
  drawn.skips_nan = !random.one_in(3);
  if (random.one_in(4)) drawn.mask = random_mask(random, shape);
  return drawn;
}

// Rows, columns, or anything.
Case any_case(Random& random, DType dtype, int64_t elements) {
  const int64_t slices = std::min<int64_t>(random.pick({1, 1, 2, 3, 9, 20, 70}), elements);
  if (random.one_in(3)) return any_case(random, dtype, {slices, elements / slices}, {1});
  if (random.one_in(2)) return any_case(random, dtype, {elements / slices, slices}, {0});
  const Dims shape = random.shape(elements);
  return any_case(random, dtype, shape, random.axes(shape.size()));
}

TEST(Quantile, EveryMethodInAnyLayoutAndOnAnyData) {
  Random random(1);
  std::map<std::string, int> seen;
  for (int i = 0; i < (kSanitized ? 700 : 1600); ++i) {
    const AnySelectLimits limits(random);
    const Case given =
        any_case(random, kDTypes[i % kDTypes.size()], 1 + random.below(i % 4 == 0 ? 12'000 : 2500));
    ++seen[method_in(given.plan())];
    ASSERT_TRUE(is_as_sorted(given, fenced_layout(random, given.result_shape().size(), false)))
        << "case " << i;
  }
  for (const char* method : {"network", "counting", "partition", "brackets", "histogram"})
    EXPECT_GT(seen[method], 25) << method;
}

// Every rank of every size of network, and of the merges on either side of a power of two.
TEST(Quantile, EveryShortLength) {
  Random random(2);
  for (int64_t length = 1; length <= 260; length += length < 70 ? 1 : 19) {
    for (const DType dtype : {kUint8, kFloat16, kFloat32, kInt64}) {
      Case given{random.array(dtype, {length, 37}, Content::kSpread, {.fence = any_fence(random)}),
                 {0}};
      ASSERT_TRUE(is_as_sorted(given));
      given.q.clear();
      for (int64_t rank = 0; rank < length; ++rank) given.q.push_back((rank + 0.5) / length);
      given.method = QuantileMethod::kInvertedCdf;
      ASSERT_TRUE(is_as_sorted(given));
    }
  }
}

// With the limits as they are shipped.
TEST(Quantile, OnBothSidesOfEachBorder) {
  Random random(3);
  const WithThreads threads(3);
  const tuning::SelectThresholds limits;
  struct Border {
    DType dtype;
    int64_t length, slices, quantiles;
    std::string before, after;
  };
  const Border borders[] = {
      {kUint8, 127, 70, 1, "counting", "counting"},
      {kUint8, 127, 70, 5, "network", "network"},
      {kFloat32, limits.least_counted_steps - 1, 70, 1, "network", "counting"},
      {kFloat64, limits.most_counted_steps, 9, 2, "counting", "partition"},
      {kFloat32, limits.most_sorted_steps, 17, 5, "network", "partition"},
      {kFloat32, 32, 1, 1, "network", "partition"},
      {kFloat32, limits.packed_row_bytes / 4, 2, 1, "partition", "brackets"},
      {kFloat64, limits.packed_row_bytes / 8, 3, 3, "partition", "brackets"},
      {kInt16, 4 * limits.most_bins - 1, 1, 5, "partition", "histogram"}};
  for (const auto& [dtype, length, slices, quantiles, before, after] : borders) {
    for (const int64_t past : {0, 1}) {
      const int axis = static_cast<int>(random.below(2));
      const Dims shape = axis == 0 ? Dims{length + past, slices} : Dims{slices, length + past};
      Case given{patterned(random, dtype, shape, {.fence = any_fence(random)}), {axis}};
      while (std::ssize(given.q) < quantiles) given.q.push_back(random.unit());
      EXPECT_EQ(method_in(given.plan()), past == 0 ? before : after) << given.x.describe();
      ASSERT_TRUE(is_as_sorted(given));
    }
  }
}

TEST(Quantile, ManyThreadsKeepTheQuickMethod) {
  const WithThreads threads(256);
  for (const Dims& shape : {Dims{1024, 40'000}, Dims{60, 200'000}, Dims{1, 50'000'000}}) {
    const std::string plan = describe_quantile({nullptr, kFloat32, shape}, 1, {1});
    EXPECT_EQ(method_in(plan), "brackets") << plan;
    EXPECT_EQ(plan.ends_with("together"), shape[0] == 1) << plan;
  }
}

// Counting gives up on some of these, and the ties of others hold its floor down.
TEST(Quantile, CountingOnTiesAndTails) {
  Random random(6);
  for (int i = 0; i < 130; ++i) {
    const DType dtype = kDTypes[i % kDTypes.size()];
    Case given = any_case(random, dtype, {400 + random.below(700), 33}, {0});
    given.q.resize(1 + random.below(2), random.unit());
    if (i % 3 != 2) {
      Values values = given.x.values();
      for (Real& value : values) {
        value = i % 3 == 0 ? std::round(std::exp(4 * random.unit()))
                           : (random.unit() - 0.5) * std::exp(40 * random.unit());
      }
      given.x.set_values(values);
    }
    ASSERT_EQ(method_in(given.plan()), "counting");
    ASSERT_TRUE(is_as_sorted(given)) << "case " << i;
  }
}

TEST(Quantile, NeverOverflowsAndHasLimitsAtInfinity) {
  const auto at = [](DType dtype, Real a, Real b, double q) {
    const Array out(is_float(dtype) ? dtype : kFloat64, {});
    quantile(Array::of(dtype, {2}, {b, a}), {&q, {}}, {0}, out);
    return out.values()[0];
  };
  for (const DType dtype : kFloats) {
    const Real most = highest(dtype);
    EXPECT_EQ(at(dtype, -most, most, 0.5), 0);
    EXPECT_LE(std::abs(at(dtype, -most, most, 0.75) - most / 2), ulp(dtype, most / 2));
    EXPECT_EQ(at(dtype, most / 2, most, 0.5), rounded(dtype, most * 0.75));
    EXPECT_EQ(at(dtype, 1, kInfinity, 0), 1);
    EXPECT_EQ(at(dtype, 1, kInfinity, 0.1), kInfinity);
    EXPECT_EQ(at(dtype, -kInfinity, 1, 0.9), -kInfinity);
    EXPECT_EQ(at(dtype, kInfinity, kInfinity, 0.3), kInfinity);
    EXPECT_TRUE(std::isnan(at(dtype, -kInfinity, kInfinity, 0.3)));
  }
  EXPECT_EQ(at(kInt8, -128, 127, 0.5), -0.5);
  EXPECT_EQ(at(kUint64, 0, highest(kUint64), 0.5), 0x1p63);
}

TEST(Quantile, SubnormalsCountInAnyFloatMode) {
  Bits bits(5001);
  std::iota(bits.begin(), bits.end(), 1);
  const Array x(kFloat32, {5001});
  const Array middle(kFloat32, {});
  const Array best(kFloat32, {1});
  x.set_bits(bits);
  const uint64_t mode = cpu::float_mode();
  cpu::set_float_mode(mode | cpu::kFlushesResults | cpu::kReadsSubnormalsAsZero);
  median(x, {0}, middle);
  topk(x, 1, 0, best, Array(kInt64, {1}));
  cpu::set_float_mode(mode);
  EXPECT_EQ(middle.bits(), Bits{2501});
  EXPECT_EQ(best.bits(), Bits{5001});
}

TEST(Quantile, MayOverwriteItsInput) {
  Random random(4);
  const Array x = random.array(kFloat32, {9, 3000}, Content::kSpread);
  const Array apart(kFloat32, {3000});
  median(x, {0}, apart);
  median(x, {0}, x.at(0, 8));
  EXPECT_EQ(x.at(0, 8).bits(), apart.bits());
}

TEST(Quantile, RefusesBeforeItWrites) {
  const Array x = Array::of(kInt32, {2, 2}, {1, 2, 3, 4});
  const Array out = Array::of(kInt32, {2}, {7, 7});
  const Array mask = Array::of(kBool, {2}, {1, 0});
  const double q[] = {0.5, 1.5};
  EXPECT_THROW(median(x, {0}, out), DTypeError);
  EXPECT_THROW(median(x, {0}, out, {QuantileMethod::kLower, mask}), ValueError);
  EXPECT_THROW(median(x, {0}, out, {static_cast<QuantileMethod>(kMethods)}), ValueError);
  EXPECT_THROW(median(x, {2}, out, {QuantileMethod::kLower}), AxisError);
  EXPECT_THROW(median(x, {0}, out, {QuantileMethod::kLower}, {.device = Device::kCuda}),
               DTypeError);
  EXPECT_THROW(quantile(x, {q, {2}}, Axes::all(), out, {QuantileMethod::kLower}), ValueError);
  EXPECT_EQ(out.values(), Values({7, 7}));
  percentile(x, {q, {2}}, Axes::all(), out, {QuantileMethod::kHigher});
  EXPECT_EQ(out.values(), Values({2, 2}));
}

// Slice by slice.
std::vector<Values> expected_gradient(const Case& given, const Values& dy) {
  std::vector<Values> slices = slices_of(given.x, given.x.shape, given.axes);
  const std::vector<Values> flags = given.flags();
  for (size_t s = 0; s < slices.size(); ++s) {
    const Values slice = slices[s];
    const Values sorted = given.sorted(slice, flags[s]);
    std::ranges::fill(slices[s], 0);
    const auto pay = [&](Real value, Real amount) {
      std::vector<size_t> ties;
      for (size_t i = 0; i < slice.size(); ++i) {
        if (flags[s][i] != 0 && (std::isnan(value) ? std::isnan(slice[i]) : slice[i] == value))
          ties.push_back(i);
      }
      for (const size_t i : ties) slices[s][i] += amount / ties.size();
    };
    for (size_t level = 0; level < given.q.size(); ++level) {
      const Real amount = dy[level * slices.size() + s];
      const auto [rank, fraction] = given.position(level, sorted.size());
      if (!sorted.empty()) pay(sorted[rank], amount * (1 - fraction));
      if (fraction > 0) pay(sorted[rank + 1], amount * fraction);
      if (sorted.empty() && !given.skips_nan) pay(kNan, amount);
    }
  }
  return slices;
}

TEST(Quantile, TiesShareTheGradient) {
  Random random(5);
  for (int i = 0; i < 240; ++i) {
    const AnySelectLimits limits(random);
    const DType dtype = kFloats[i % kFloats.size()];
    const Case given = any_case(random, dtype, 1 + random.below(3000));
    const Dims shape = given.result_shape();
    const Array dy = random.array(kFloats[random.below(4)], shape, Content::kSmallIntegers,
                                  fenced_layout(random, shape.size(), true));
    const Array dx(dtype, given.x.shape, fenced_layout(random, given.x.rank(), false));
    (given.skips_nan ? nanquantile_backward : quantile_backward)(
        given.x, given.q_view(), Axes(given.axes), dy, dx, given.options(), {});
    ASSERT_TRUE(dx.gaps_are_untouched());
    const std::vector<Values> expected = expected_gradient(given, dy.values());
    const std::vector<Values> actual = slices_of(dx, dx.shape, given.axes);
    for (size_t s = 0; s < expected.size(); ++s) {
      for (size_t at = 0; at < expected[s].size(); ++at) {
        ASSERT_LE(std::abs(actual[s][at] - expected[s][at]), ulp(dtype, expected[s][at]) + 1e-12)
            << "case " << i << ", " << given.x.describe() << ", slice " << s << ", place " << at;
      }
    }
  }
}

}  // namespace
}  // namespace axfold::test
