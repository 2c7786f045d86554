// where and initial: against the reference on what is selected, and against the plain bits.
#include <algorithm>
#include <cmath>

#include "companions.h"
#include "tensor/text.h"

namespace axfold::test {
namespace {

std::vector<Array> results_of(Reduction reduction, const ConstView& x, const Dims& axes,
                              const ReduceOptions& options) {
  std::vector<Array> outs = {result_for(reduction, x, axes, options)};
  if (row_of(reduction).parts) {
    outs.push_back(result_for(reduction, x, axes, options));
    reduce(reduction, x, Axes(axes), {outs[0], outs[1]}, options);
  } else {
    reduce(reduction, x, Axes(axes), outs[0], options);
  }
  return outs;
}

// Nothing, if the reduction must refuse.
std::optional<Expected> expected_of(Reduction reduction, DType input, DType result,
                                    const Values& slice, const Values& flags,
                                    std::optional<Real> initial) {
  Values kept = selected(slice, flags);
  if (size_of(input) == 8 && result == kFloat64) {
    for (Real& element : kept) element = rounded(result, element);
  }
  if (initial) kept.push_back(*initial);
  if (kept.empty() && is_float(input) && (reduction == kNanMin || reduction == kNanMax)) {
    return Expected{kNan};
  }
  std::optional<Expected> expected = exact(reduction, result, kept);
  if (expected && row_of(reduction).typing == Typing::kIndex) {  // it counts every element
    size_t place = 0;
    for (Real before = expected->value; flags[place] == 0 || before-- > 0;) ++place;
    expected->value = place;
  }
  return expected;
}

AssertionResult selects_rightly(Reduction reduction, const Array& x, const Dims& axes,
                                const Array& mask, std::optional<Real> initial = {}) {
  ReduceOptions options{.where = mask};
  if (initial) options.initial.emplace(static_cast<double>(*initial));
  const std::vector<Values> slices = slices_of(x, x.shape, axes);
  const std::vector<Values> flags = slices_of(mask, x.shape, axes);
  const DType result = result_dtype(reduction, x.dtype);
  std::vector<Expected> expected[2];
  bool refuses = false;
  for (int part = 0; part < row_of(reduction).results(); ++part) {
    for (size_t i = 0; i < slices.size(); ++i) {
      const auto one =
          expected_of(parts_of(reduction)[part], x.dtype, result, slices[i], flags[i], initial);
      refuses |= !one;
      expected[part].push_back(one.value_or(Expected{}));
    }
  }
  AssertionResult verdict = on_every_target([&] {
    try {
      const std::vector<Array> outs = results_of(reduction, x, axes, options);
      if (refuses) return testing::AssertionFailure() << "expected a ValueError";
      const AssertionResult right = matches(outs[0], expected[0]);
      return right && outs.size() == 2 ? matches(outs[1], expected[1]) : right;
    } catch (const ValueError& error) {
      return AssertionResult(refuses) << error.what();
    }
  });
  return verdict << text("\nfor ", name_of(reduction), " over ", axes, " of ", x.describe(),
                         ", where ", mask.describe());
}

class Masks : public testing::TestWithParam<DType> {};
INSTANTIATE_TEST_SUITE_P(Each, Masks, testing::ValuesIn(kDTypes), kNamedByValue);

TEST_P(Masks, LeaveOutWhatTheyDoNotSelect) {
  Random random(400 + static_cast<int>(GetParam()));
  for (int i = 0; i < (is_float(GetParam()) ? 30 : 10) / (kSanitized ? 3 : 1); ++i) {
    const AnyPaths paths(random);
    const Array x = random.any_array(GetParam(), random.shape(1 + random.below(3000)));
    const Dims axes = random.axes(x.rank());
    const Array mask = random_mask(random, x.shape);
    for (const Row& row : all_rows()) {
      ASSERT_TRUE(selects_rightly(reduction_named(row.name), x, axes, mask));
      if (!row.takes_initial) continue;
      ASSERT_TRUE(
          selects_rightly(reduction_named(row.name), x, axes, mask, GetParam() == kBool ? 1 : 3));
    }
  }
}

// The plan joins axes that the mask does not, and cuts them anywhere.
TEST(MasksThatBroadcast, AreFoundFromAnyBlock) {
  Random random(1);
  for (int i = 0; i < (kSanitized ? 40 : 250); ++i) {
    const AnyPaths paths(random);
    const DType dtype = random.pick({kFloat32, kFloat64, kUint8, kInt16});
    const Dims shape = random.shape(2000 + random.below(kSanitized ? 8000 : 30'000));
    Layout layout{.reversed = random.one_in(4) ? random.bits() : 0};
    if (random.one_in(4)) layout.order = random.permutation(shape.size());
    const Array x = random.array(dtype, shape, Content::kSmallIntegers, layout);
    const Array mask = random_mask(random, shape);
    ASSERT_TRUE(
        selects_rightly(random.pick({kSum, kMean, kArgMax}), x, random.axes(x.rank()), mask));
  }
}

// Every other slice has a mask that is all true.
struct HalfMasked {
  Array mask;
  std::vector<bool> is_whole;

  HalfMasked(Random& random, const Dims& shape, const Dims& axes) : mask(kBool, shape) {
    const int64_t slices = element_count(reduced_shape(shape, Axes(axes)));
    Values flags;
    for (int64_t slice = 0; slice < slices; ++slice) {
      is_whole.push_back(slice % 2 == 0);
      for (int64_t i = 0; i < mask.size() / slices; ++i) {
        flags.push_back(slice % 2 == 0 || i == 0 || random.one_in(2));
      }
    }
    by_slice(mask, axes).set_values(flags);
  }

  // Those of the whole slices, from an array that has equally many for each.
  Bits of_whole(const Bits& bits) const {
    Bits kept;
    for (size_t i = 0; i < bits.size(); ++i) {
      if (is_whole[i / (bits.size() / is_whole.size())]) kept.push_back(bits[i]);
    }
    return kept;
  }
};

TEST_P(Masks, ThatAreAllTrueChangeNoBit) {
  Random random(500 + static_cast<int>(GetParam()));
  const DType dtype = GetParam();
  for (int i = 0; i < (is_float(dtype) ? 40 : 8) / (kSanitized ? 4 : 1); ++i) {
    const Dims shape = random.shape(1 + random.below(i % 8 == 0 && !kSanitized ? 60'000 : 3000));
    const Layout layout = random.input_layout(shape.size());
    const Array x = is_float(dtype) && i % 2 == 0
                        ? random.cancelling(dtype, shape, layout)
                        : random.array(dtype, shape, Content::kSpread, layout);
    const Dims axes = random.axes(x.rank());
    const HalfMasked half(random, shape, axes);
    for (const Row& row : all_rows()) {
      const Reduction reduction = reduction_named(row.name);
      ReduceOptions options{.correction = row.typing == Typing::kVariance ? i % 3 * 1.0 : 0};
      if (row.takes_dtype && random.one_in(3)) options.dtype = kFloats[random.below(4)];
      const std::vector<Array> plain = results_of(reduction, x, axes, options);
      options.where = half.mask;
      const std::vector<Array> masked = results_of(reduction, x, axes, options);
      for (size_t part = 0; part < plain.size(); ++part) {
        ASSERT_TRUE(same_bits(half.of_whole(promised_bits(masked[part])),
                              half.of_whole(promised_bits(plain[part]))))
            << text(row.name, " over ", axes, " of ", x.describe(), " as ", plain[0].dtype);
      }
    }
  }
}

Array gradient_where(Reduction reduction, const Array& x, const Dims& axes, const Array& dy,
                     const BackwardOptions& options) {
  const Array dx(x.dtype, x.shape);
  const Array y = reduced(reduction, x, axes, {.where = options.where, .initial = options.initial});
  reduce_backward(reduction, x, Axes(axes), y, dy, dx, options);
  return by_slice(dx, axes);
}

TEST(MaskedGradients, AreThoseOfWhatIsSelected) {
  Random random(2);
  for (int i = 0; i < (kSanitized ? 16 : 80); ++i) {
    const AnyPaths paths(random);
    const DType dtype = kFloats[i % 4];
    const Dims shape = random.shape(1 + random.below(2500));
    const Content content = random.pick({Content::kSmallIntegers, Content::kNearOne});
    const Array x = random.array(dtype, shape, content, random.input_layout(shape.size()));
    const Dims axes = random.axes(x.rank());
    const Array mask = random_mask(random, shape);
    const Array dy = random.array(dtype, reduced_shape(shape, Axes(axes)), Content::kNearOne);
    const std::vector<Values> slices = slices_of(x, shape, axes);
    const std::vector<Values> flags = slices_of(mask, shape, axes);
    const Values dys = dy.values();
    const bool has_void =
        std::ranges::any_of(flags, [](const Values& f) { return selected(f, f).empty(); });
    for (const Reduction reduction : kDifferentiable) {
      const Row& row = row_of(reduction);
      BackwardOptions options{.where = mask};
      if (row.takes_initial && (has_void || random.one_in(2))) options.initial.emplace(2);
      if (has_void && row.needs_elements && !options.initial) continue;
      std::vector<Expected> expected;
      for (size_t s = 0; s < slices.size(); ++s) {
        Values kept = selected(slices[s], flags[s]);
        if (options.initial) kept.push_back(2);
        const auto some = kept.empty() ? std::vector<Expected>()
                                       : exact_gradient(reduction, dtype, kept, dys[s], {});
        for (size_t k = 0, next = 0; k < flags[s].size(); ++k) {
          expected.push_back(flags[s][k] != 0 ? some[next++] : Expected{0});
        }
      }
      ASSERT_TRUE(on_every_target([&] {
        return matches(gradient_where(reduction, x, axes, dy, options), expected);
      })) << text(row.name, " over ", axes, " of ", x.describe(), ", where ", mask.describe());
    }
  }
}

TEST(MaskedGradients, OfWholeSlicesAreThePlainBits) {
  Random random(3);
  for (int i = 0; i < (kSanitized ? 8 : 40); ++i) {
    const DType dtype = kFloats[i % 4];
    const Array x = random.array(dtype, random.shape(1 + random.below(3000)), Content::kNearOne);
    const Dims axes = random.axes(x.rank());
    const HalfMasked half(random, x.shape, axes);
    const Array dy = random.array(dtype, reduced_shape(x.shape, Axes(axes)), Content::kNearOne);
    for (const Reduction reduction : kDifferentiable) {
      const Array masked = gradient_where(reduction, x, axes, dy, {.where = half.mask});
      const Array plain = gradient_where(reduction, x, axes, dy, {});
      ASSERT_TRUE(
          same_bits(half.of_whole(promised_bits(masked)), half.of_whole(promised_bits(plain))))
          << text(name_of(reduction), " over ", axes, " of ", x.describe());
    }
  }
}

TEST(AStandIn, NeverWinsATie) {
  const Array mask = Array::of(kBool, {4}, {0, 1, 0, 1});
  for (const DType dtype : kDTypes) {
    for (const bool is_greatest : {false, true}) {
      const Real end = is_float(dtype) ? kInfinity : highest(dtype);
      const Real worst = is_greatest ? (is_float(dtype) ? -end : lowest(dtype)) : end;
      const Array x = Array::of(dtype, {4}, Values(4, worst));
      EXPECT_TRUE(selects_rightly(is_greatest ? kArgMax : kArgMin, x, {0}, mask));
      if (!is_float(dtype)) continue;
      const Array dy = Array::of(dtype, {}, {1});
      EXPECT_EQ(gradient_where(is_greatest ? kMax : kMin, x, {0}, dy, {.where = mask}).values(),
                (Values{0, 0.5, 0, 0.5}));
    }
  }
}

TEST(Initial, IsPartOfTheTotal) {
  const Array largest = Array::of(kFloat64, {2}, Values(2, highest(kFloat64)));
  const double back = -static_cast<double>(highest(kFloat64));
  EXPECT_EQ(reduced(kSum, largest, {0}, {.initial = back}).values()[0], highest(kFloat64));
  EXPECT_EQ(reduced(kSum, Array::of(kInt8, {2}, {100, 100}), {0}, {.initial = 1000}).values()[0],
            1200);
  EXPECT_EQ(reduced(kMax, Array(kUint8, {3, 0}), {1}, {.initial = 7}).values(), Values(3, 7));
  EXPECT_TRUE(std::isnan(reduced(kNanSum, largest, {0}, {.initial = NAN}).values()[0]));
}

}  // namespace
}  // namespace axfold::test
