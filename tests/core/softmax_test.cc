// Softmax, its logarithm and their gradients, against long double.
#include <algorithm>
#include <cmath>

#include "companions.h"
#include "tensor/text.h"

namespace axfold::test {
namespace {

enum class Form : uint8_t { kPlain, kLog, kGradient, kLogGradient };
constexpr std::array kForms = {Form::kPlain, Form::kLog, Form::kGradient, Form::kLogGradient};

Array computed(Form form, const Array& x, const Dims& axes, const Array& dy,
               const SoftmaxOptions& options, const Layout& layout = {}) {
  Array out(dy.dtype, x.shape, layout);
  if (form == Form::kPlain) softmax(x, Axes(axes), out, options);
  if (form == Form::kLog) log_softmax(x, Axes(axes), out, options);
  if (form == Form::kGradient) softmax_backward(x, Axes(axes), dy, out, options);
  if (form == Form::kLogGradient) log_softmax_backward(x, Axes(axes), dy, out, options);
  return out;
}

void expect_slice(Form form, DType dtype, Values x, const Values& dy, const Values& flags,
                  std::vector<Expected>& expected) {
  const auto ulps = [&](Real count, Real at) {
    return count * ulp(size_of(dtype) == 2 ? kFloat32 : dtype, at);
  };
  for (size_t i = 0; i < x.size(); ++i) x[i] = flags[i] != 0 ? rounded(dtype, x[i]) : -kInfinity;
  const size_t peak = std::ranges::max_element(x) - x.begin();
  const Real top = x[peak] == -kInfinity ? 0 : x[peak];
  Real rest = 0;
  for (size_t i = 0; i < x.size(); ++i) rest += i == peak ? 0 : std::exp(x[i] - top);
  const auto share = [&](size_t i) { return std::exp(x[i] - top) / (1 + rest); };
  Real total = 0;
  Real magnitude = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    const Real term = flags[i] == 0 ? 0 : (form == Form::kGradient ? share(i) * dy[i] : dy[i]);
    total += term;
    magnitude += std::abs(term);
  }
  for (size_t i = 0; i < x.size(); ++i) {
    if (flags[i] == 0) {
      expected.push_back({form == Form::kLog ? -kInfinity : 0});
    } else if (form == Form::kPlain) {
      expected.push_back({share(i), ulps(6, share(i))});
    } else if (form == Form::kLog) {
      const Real value = (x[i] - top) - std::log1p(rest);
      expected.push_back({value, std::isinf(value) ? 0 : ulps(6, value)});
    } else if (form == Form::kGradient) {
      const Real scale = share(i) * (std::abs(dy[i]) + magnitude);
      // A slice that is folded rounds its terms to the output's dtype.
      expected.push_back({share(i) * (dy[i] - total),
                          ulps(12, scale) + (size_of(dtype) == 2 ? ulp(dtype, scale) : 0)});
    } else {
      expected.push_back(
          {dy[i] - share(i) * total, ulps(12, std::abs(dy[i]) + share(i) * magnitude)});
    }
  }
}

void expect_all_forms(Random& random, DType input, DType dtype, const Dims& shape,
                      const Dims& axes) {
  const int rank = shape.size();
  const Array x(input, shape, random.one_in(2) ? Layout() : random.input_layout(rank));
  const Real offset =
      size_of(input) < 4 || size_of(dtype) < 4 ? 0 : random.pick({0.0, -300.0, 1e6});
  const Real spread = random.pick({1, 8, 60});
  Values values(x.size());
  for (Real& value : values) {
    value =
        is_float(input) && random.one_in(30) ? -kInfinity : offset + (random.unit() - 0.5) * spread;
  }
  x.set_values(values);
  const Array dy = random.array(dtype, shape, Content::kNearOne,
                                random.one_in(2) ? Layout() : random.input_layout(rank));
  const bool is_masked = random.one_in(3);
  const Array mask = is_masked ? random_mask(random, shape) : Array::of(kBool, {}, {1});
  const Layout layout = random.one_in(2) ? Layout() : random.output_layout(rank);
  const auto slices = slices_of(x, shape, axes);
  const auto dys = slices_of(dy, shape, axes);
  const auto flags = slices_of(mask, shape, axes);
  for (const Form form : kForms) {
    std::vector<Expected> expected;
    for (size_t s = 0; s < slices.size(); ++s)
      expect_slice(form, dtype, slices[s], dys[s], flags[s], expected);
    Bits first;
    ASSERT_TRUE(on_every_target([&] {
      const Array out =
          computed(form, x, axes, dy, is_masked ? SoftmaxOptions{mask} : SoftmaxOptions(), layout);
      if (!out.gaps_are_untouched()) return testing::AssertionFailure() << "a stray write";
      if (!first.empty() && !rounds_differently(kLogSumExp))
        return same_bits(promised_bits(out), first);
      first = promised_bits(out);
      return matches(by_slice(out, axes), expected);
    })) << text("form ", static_cast<int>(form), " over ", axes, " of ", x.describe(), " as ",
                dtype, is_masked ? ", masked" : "");
    if (is_masked) continue;
    const WithThreads other(5);
    ASSERT_TRUE(same_bits(promised_bits(computed(form, x, axes, dy, {mask}, layout)),
                          promised_bits(computed(form, x, axes, dy, {}, layout))));
  }
}

TEST(Softmax, OfAnyShapeAndLayout) {
  Random random(1);
  for (int i = 0; i < (kSanitized ? 40 : 250) && !HasFailure(); ++i) {
    const AnyPaths paths(random);
    const DType dtype = random.pick({kFloat32, kFloats[i % 4]});
    const DType input = random.one_in(5) ? random.pick({kFloat64, kFloat16, kInt16}) : dtype;
    const Dims shape = random.shape(1 + random.below(5000));
    expect_all_forms(random, input, dtype, shape, random.axes(shape.size()));
  }
}

TEST(Softmax, OfEveryShortRow) {
  Random random(2);
  for (int64_t length = 1; length <= (kSanitized ? 40 : 100) && !HasFailure(); ++length) {
    const DType dtype = length % 3 == 0 ? kFloat64 : kFloat32;
    expect_all_forms(random, dtype, dtype, {19, length}, {1});
  }
}

TEST(Softmax, OfSlicesTooLongForTheCache) {
  Random random(3);
  for (const DType dtype : kFloats)
    expect_all_forms(random, dtype, dtype, {4100, 64 / size_of(dtype)}, {0});
  expect_all_forms(random, kFloat32, kBFloat16, {4100, 16}, {0});
  if (!kSanitized) expect_all_forms(random, kFloat32, kFloat32, {(1 << 18) + 3}, {0});
}

TEST(Softmax, ARowHasTheSameBitsAloneAsInABatch) {
  Random random(4);
  for (const Dims& shape : {Dims{37, 5}, Dims{37, 77}, Dims{77, 37}}) {
    const Array x = random.array(kFloat32, shape, Content::kNearOne);
    for (const int axis : {0, 1}) {
      const Array line = x.at(1 - axis, 3);
      const Array whole = computed(Form::kPlain, x, {axis}, x, {});
      EXPECT_TRUE(
          same_bits(computed(Form::kPlain, line, {line.rank() == 2 ? axis : 0}, line, {}).bits(),
                    whole.at(1 - axis, 3).bits()));
    }
  }
}

TEST(Softmax, OfSpecialValues) {
  for (const int64_t length : {3, 40, 5000}) {
    for (const Real special : {kNan, kInfinity, -kInfinity}) {
      const Array x(kFloat32, {length}, {.gap_bytes = length > 40 ? 60 : 0});
      Values values(length, special == -kInfinity ? special : 1);
      values[1] = special;
      x.set_values(values);
      Values flags(length, 1);
      flags[2] = 0;
      const Array mask = Array::of(kBool, {length}, flags);
      for (const Form form : {Form::kPlain, Form::kLog}) {
        const Real nothing = form == Form::kLog ? -kInfinity : 0;
        std::vector<Expected> expected(length, {special == -kInfinity ? nothing : kNan});
        expected[2] = {nothing};
        EXPECT_TRUE(on_every_target([&] {
          return matches(computed(form, x, {0}, x, {mask}), expected);
        })) << length
            << ' ' << special;
      }
    }
  }
}

}  // namespace
}  // namespace axfold::test
