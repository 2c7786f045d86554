// Promise 3, with the special value in each position; and all patterns of the 16-bit floats.

#include <cmath>
#include <numeric>

#include "checks.h"
#include "cpu/float_mode.h"

namespace axfold::test {
namespace {

constexpr std::array kComparing = {kMin,    kMax,    kAbsMax,    kArgMin,   kArgMax,
                                   kNanMin, kNanMax, kNanArgMin, kNanArgMax};

// Slice i has `odd` at position i and, if it repeats, at every later one.
void check_each_position(std::span<const Reduction> reductions, DType dtype, int64_t side,
                         Real usual, Real odd, bool repeats) {
  Values values;
  for (int64_t i = 0; i < side; ++i) {
    for (int64_t j = 0; j < side; ++j) values.push_back(j == i || (repeats && j > i) ? odd : usual);
  }
  for (const Dims& order : {Dims{0, 1}, Dims{1, 0}}) {
    ASSERT_TRUE(reduces_rightly(reductions, Array::of(dtype, {side, side}, values, {order}), {1}))
        << odd << " among " << usual;
  }
}

TEST(SpecialValues, EveryPairInEveryReduction) {
  for (const DType dtype : kFloats) {
    const Values specials = {kNan,  -kNan, kInfinity,      -kInfinity,    0.0L,
                             -0.0L, 1,     highest(dtype), lowest(dtype), -ulp(dtype, 0)};
    for (const Real usual : specials) {
      for (const Real odd : specials) {
        for (const int64_t side : {2, 19}) {
          check_each_position(kReductions, dtype, side, usual, odd, false);
        }
      }
    }
  }
}

TEST(SpecialValues, InEachPositionOfALongerSlice) {
  for (const DType dtype : {kFloat16, kFloat32, kFloat64}) {
    check_each_position(kComparing, dtype, 277, 1, kNan, false);
    check_each_position(kComparing, dtype, 277, -kInfinity, -kNan, true);
    check_each_position(kComparing, dtype, 277, 0.0L, -0.0L, false);
    check_each_position(kComparing, dtype, 277, -0.0L, 0.0L, true);
  }
}

TEST(SpecialValues, TheFirstOfATieAtTheEndsOfTheRange) {
  for (const DType dtype : kDTypes) {
    check_each_position(std::array{kArgMax, kAbsMax}, dtype, 277, lowest(dtype), highest(dtype),
                        true);
    check_each_position(std::array{kArgMin, kMin}, dtype, 277, highest(dtype), lowest(dtype), true);
  }
}

TEST(SpecialValues, TheFirstInCOrderHoweverWorkIsSplit) {
  Random random(1);
  for (int i = 0; i < 40; ++i) {
    const WithThreads threads(random.pick({1, 2, 3, 7}));
    const DType dtype = random.pick({kUint8, kInt16, kFloat16, kFloat32, kFloat32, kFloat64});
    const Dims shape = random.shape(200'000);
    const Array x(dtype, shape, random.output_layout(shape.size()));
    Bits bits(x.size());
    const uint64_t winner = encode(dtype, is_float(dtype) && random.one_in(2) ? kNan : 7);
    int64_t first = x.size();
    for (int copies = 0; copies < 5; ++copies) {
      const int64_t place = random.below(x.size());
      bits[place] = winner;
      first = std::min(first, place);
    }
    x.set_bits(bits);
    ASSERT_TRUE(on_every_target([&] {
      return matches(reduced(kArgMax, x, all_axes(x.rank())), {{static_cast<Real>(first)}});
    })) << x.describe();
  }
}

// Past its first groups, a row searches only those that beat the best so far.
TEST(SpecialValues, LateInALongRow) {
  Random random(2);
  const Values specials = {kNan, -kNan, 0.0L, -0.0L, 1, -1, kInfinity, -kInfinity};
  for (int i = 0; i < 100; ++i) {
    const auto special = [&] { return specials[random.below(std::ssize(specials))]; };
    Values values(4000, special());
    for (int odd = 0; odd < 3; ++odd) values[random.below(4000)] = special();
    const Array x = Array::of(random.pick({kFloat32, kFloat64}), {4000}, values);
    ASSERT_TRUE(reduces_rightly(kComparing, x, {0}));
  }
}

TEST(SpecialValues, SubnormalsAreComparedExactlyThoughTheThreadFlushesThem) {
  Random random(3);
  for (const Dims& shape : {Dims{40, 3}, Dims{40, 21}, Dims{40, 3000}}) {
    Values values(shape[0] * shape[1]);
    for (Real& value : values) value = ulp(kFloat32, 0) * (random.below(2001) - 1000);
    const Array x = Array::of(kFloat32, shape, values);
    for (const Reduction reduction : kComparing) {
      const Bits exact = reduced(reduction, x, {1}).bits();
      const uint64_t mode = cpu::float_mode();
      const uint64_t flushing = mode | cpu::kReadsSubnormalsAsZero;
      cpu::set_float_mode(flushing);
      const Array flushed = reduced(reduction, x, {1});
      EXPECT_NE(cpu::float_mode() & cpu::kReadsSubnormalsAsZero, 0);
      cpu::set_float_mode(mode);
      EXPECT_TRUE(same_bits(flushed.bits(), exact)) << name_of(reduction);
    }
  }
}

// A batch takes shortcuts that a row alone does not.
TEST(SpecialValues, FlushingGivesARowTheSameBitsAloneAsInABatch) {
  const WithLowThresholds low;
  const Real subnormal = 0x1p-127L;
  Values values;
  for (int row = 0; row < 400; ++row)
    values.insert(values.end(), {0x1p-126L, 0, 0, 0, 0, 0, 0, 0, subnormal});
  const Array x = Array::of(kFloat32, {400, 9}, values);
  const Array dy = Array::of(kFloat32, {400}, Values(400, subnormal));
  const Array one_dy = Array::of(kFloat32, {1}, {subnormal});
  const uint64_t mode = cpu::float_mode();
  cpu::set_float_mode(mode | cpu::kFlushesResults);
  const Array batch[] = {reduced(kSum, x, {1}), gradient(kMax, x, {1}, dy)};
  const Array alone[] = {reduced(kSum, x.at(0, 0), {1}), gradient(kMax, x.at(0, 0), {1}, one_dy)};
  cpu::set_float_mode(mode);
  for (int i = 0; i < 2; ++i)
    EXPECT_TRUE(same_bits(batch[i].at(0, 0).bits(), alone[i].bits())) << i;
}

class HalfFloats : public testing::TestWithParam<DType> {
 protected:
  static Array every_pattern(const Dims& shape) {
    Bits bits(1 << 16);
    std::iota(bits.begin(), bits.end(), 0);
    Array x(GetParam(), shape);
    x.set_bits(bits);
    return x;
  }
};
INSTANTIATE_TEST_SUITE_P(Each, HalfFloats, testing::Values(kFloat16, kBFloat16), kNamedByValue);

// A sum over no axes converts each element, and does nothing else.
AssertionResult converts_exactly(const Array& x, DType to) {
  std::vector<Expected> expected;
  for (const Real value : x.values()) expected.push_back({rounded(to, value)});
  return on_every_target([&] { return matches(reduced(kSum, x, {}, {.dtype = to}), expected); });
}

TEST_P(HalfFloats, EveryPatternConvertsExactly) {
  for (const DType to : kFloats) EXPECT_TRUE(converts_exactly(every_pattern({1 << 16}), to));
}

TEST_P(HalfFloats, EveryMidpointRoundsToEvenAndItsNeighboursAway) {
  for (const DType from : {kFloat32, kFloat64}) {
    Values values;
    for (const Real value : every_pattern({1 << 16}).values()) {
      if (!std::isfinite(value)) continue;
      const Real midpoint = value + std::copysign(ulp(GetParam(), value) / 2, value);
      const Real step = ulp(from, midpoint);
      values.insert(values.end(), {midpoint - step, midpoint, midpoint + step});
    }
    values.insert(values.end(), {kNan, kInfinity, highest(from), ulp(from, 0)});
    EXPECT_TRUE(converts_exactly(Array::of(from, {std::ssize(values)}, values), GetParam()))
        << "from " << name_of(from);
  }
}

TEST_P(HalfFloats, EveryPatternInEveryReduction) {
  EXPECT_TRUE(reduces_rightly(kReductions, every_pattern({2, 1 << 15}), {0}));
  EXPECT_TRUE(reduces_rightly(kComparing, every_pattern({1 << 15, 2}), {1}));
  EXPECT_TRUE(reduces_rightly(kReductions, every_pattern({256, 256}), {1}));
}

}  // namespace
}  // namespace axfold::test
