// Cumulative sums: their bound, their order, and what they promise of one output beside the next.
#include <algorithm>
#include <cmath>

#include "companions.h"
#include "tensor/text.h"

namespace axfold::test {
namespace {

Array scanned(const Array& x, std::optional<int64_t> axis, DType dtype, bool skips_nan = false,
              const Layout& layout = {}) {
  Array out(dtype, axis ? x.shape : Dims{x.size()}, layout);
  (skips_nan ? nancumsum : cumsum)(x, axis, out, {});
  return out;
}

void expect_slice(DType dtype, bool skips_nan, const Values& slice,
                  std::vector<Expected>& expected) {
  Real sum = 0;
  Real lost = 0;
  Real magnitude = 0;
  double specials = 0;
  uint64_t wrapped = 0;
  for (const Real element : slice) {
    if (!is_float(dtype)) {
      wrapped += encode(kUint64, element);
      expected.push_back({decode(dtype, wrapped)});
      continue;
    }
    const Real term = skips_nan && std::isnan(element) ? 0 : rounded(dtype, element);
    if (std::isfinite(term)) {
      const Real next = sum + term;
      lost += std::abs(sum) >= std::abs(term) ? (sum - next) + term : (term - next) + sum;
      sum = next;
      magnitude += std::abs(term);
    } else {
      specials += static_cast<double>(term);
    }
    expected.push_back(
        specials != 0
            ? Expected{specials}
            : Expected{sum + lost, 4 * ulp(size_of(dtype) == 2 ? kFloat32 : dtype, magnitude)});
  }
}

// The order does not depend on the layout, so a C-order copy on one thread gives the same bits.
TEST(Scan, OfAnyShapeAndLayout) {
  Random random(1);
  for (int i = 0; i < (kSanitized ? 150 : 700); ++i) {
    const DType input = random.pick({kFloat32, kFloat64, kInt64, kDTypes[i % kDTypes.size()]});
    DType dtype = result_dtype(kSum, input);
    if (random.one_in(5))
      dtype = is_float(input) ? kFloats[random.below(4)] : random.pick({kInt16, kFloat32});
    const Dims shape = random.shape(1 + random.below(i % 5 == 0 ? 40'000 : 4000));
    const Array x = random.one_in(2) ? random.any_array(input, shape)
                                     : random.array(input, shape, random.content());
    const bool is_flat = x.rank() == 0 || random.one_in(5);
    const auto axis = is_flat ? std::nullopt : std::optional(random.below(x.rank()));
    const Dims axes = axis ? Dims{*axis} : all_axes(x.rank());
    const bool skips_nan = random.one_in(3);
    std::vector<Expected> expected;
    for (const Values& slice : slices_of(x, shape, axes))
      expect_slice(dtype, skips_nan, slice, expected);

    const Array copy(input, shape);
    copy.set_bits(x.bits());
    const Array plain = scanned(copy, axis, dtype, skips_nan);
    const std::string what = text("along ", axes, " of ", x.describe(), " as ", dtype);
    ASSERT_TRUE(matches(axis ? by_slice(plain, axes) : plain, expected)) << what;
    const AnyPaths paths(random);
    const Layout layout = random.one_in(2) ? Layout() : random.output_layout(plain.rank());
    ASSERT_TRUE(on_every_target([&] {
      const Array out = scanned(x, axis, dtype, skips_nan, layout);
      if (!out.gaps_are_untouched()) return testing::AssertionFailure() << "a stray write";
      return same_bits(promised_bits(out), promised_bits(plain));
    })) << what;
  }
}

// Of many magnitudes, with runs of zeros, so that any rounding would show as a step down.
Array never_negative(Random& random, DType dtype, int64_t length) {
  Values values(length);
  for (Real& value : values)
    value = random.one_in(3) ? 0 : std::ldexp(random.unit(), -random.below(70));
  return Array::of(dtype, {length}, values);
}

TEST(Scan, NeverFallsUnlessTheInputIsNegative) {
  Random random(2);
  for (int i = 0; i < 40; ++i) {
    const AnyPaths paths(random);
    const Array x = never_negative(random, kFloats[i % 4], 1 + random.below(20'000));
    const Values terms = x.values();
    const Values totals = scanned(x, 0, x.dtype).values();
    for (size_t k = 1; k < totals.size(); ++k) {
      ASSERT_TRUE(terms[k] == 0 ? totals[k] == totals[k - 1] : totals[k] >= totals[k - 1]) << k;
    }
  }
}

TEST(Scan, AppendingChangesNoEarlierOutput) {
  Random random(3);
  for (const DType dtype : kFloats) {
    const Array x = random.cancelling(dtype, {70'000});
    const Bits whole = promised_bits(scanned(x, 0, dtype));
    for (const int64_t length : {1, 7, 47, 48, 129, 1000, 8193, 69'999}) {
      Array head = x;
      head.shape = {length};
      EXPECT_TRUE(same_bits(promised_bits(scanned(head, 0, dtype)),
                            {whole.begin(), whole.begin() + length}));
    }
  }
}

TEST(Scan, AnOverflowDoesNotSpoilWhatFollows) {
  for (const DType dtype : kFloats) {
    for (const size_t gap : {1, 200, 9000}) {
      const Real top = highest(dtype);
      Values values(3 * gap + 1, 0);
      values[0] = values[gap] = top;
      values[2 * gap] = values[3 * gap] = -top;
      const Values totals =
          scanned(Array::of(dtype, {std::ssize(values)}, values), 0, dtype).values();
      EXPECT_EQ((Values{totals[0], totals[gap], totals[2 * gap], totals[3 * gap]}),
                (Values{top, kInfinity, top, 0}));
    }
  }
}

TEST(Scan, DoesNotDrift) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    const int64_t length = kSanitized ? 100'000 : 3'000'000;
    const Array tenths = broadcast(Array::of(dtype, {}, {0.1L}), {length});
    const Real total = rounded(dtype, 0.1L) * length;
    EXPECT_LE(std::abs(scanned(tenths, 0, dtype).at(0, length - 1).values()[0] - total),
              ulp(dtype, total));
  }
}

TEST(Scan, HasAGradient) {
  const Array x = Array::of(kFloat32, {3}, {1, kNan, 2});
  const Array dy = Array::of(kFloat32, {3}, {1, 10, 100});
  const Array dx(kFloat32, {3});
  cumsum_backward(dy, 0, dx);
  EXPECT_EQ(dx.values(), (Values{111, 110, 100}));
  nancumsum_backward(x, dy, -1, x);
  EXPECT_EQ(x.values(), (Values{111, 0, 100}));
}

}  // namespace
}  // namespace axfold::test
