// Promise 2. The comparisons with the reference hold small arrays to equal bits across targets;
// these arrays are large enough to be shared among threads.

#include <cstring>

#include "checks.h"
#include "tensor/text.h"

namespace axfold::test {
namespace {

AssertionResult same_everywhere(Reduction reduction, const std::function<Bits()>& compute,
                                std::initializer_list<int> thread_counts = {1, 2, 3, 7}) {
  Bits expected = compute();
  return on_every_target([&] {
    if (rounds_differently(reduction)) expected = compute();
    for (const int count : thread_counts) {
      const WithThreads threads(count);
      if (auto same = same_bits(compute(), expected); !same)
        return same << " for " << count << " threads";
    }
    return testing::AssertionSuccess();
  });
}

TEST(SameBits, ForAnyTargetAndThreadCount) {
  Random random(1);
  for (int i = 0; i < 88; ++i) {
    const DType dtype =
        random.pick({kFloat32, kFloat32, kFloat64, kFloat64, kDTypes[i % kDTypes.size()]});
    const Dims shape = random.shape(i % 8 == 0 ? 700'000 : 150'000);
    const Array x = random.any_array(dtype, shape);
    const Dims axes = random.axes(x.rank());
    for (const Reduction reduction :
         {kReductions[i % kReductions.size()], i % 2 == 0 ? kSum : kArgMax}) {
      SCOPED_TRACE(text(name_of(reduction), " over ", axes, " of ", x.describe()));
      ASSERT_TRUE(same_everywhere(reduction, [&] { return reduced_bits(reduction, x, axes); }));
    }
  }
}

TEST(SameBits, ForEveryReductionAndDtype) {
  Random random(2);
  for (const DType dtype : kDTypes) {
    for (const Content content : {Content::kSpread, Content::kNearOne, Content::kSpecial}) {
      const Array x = random.array(dtype, {11, 301}, content);
      for (const Reduction reduction : kReductions) {
        for (const Dims& axes : {Dims{0}, Dims{1}, Dims{0, 1}}) {
          SCOPED_TRACE(text(name_of(reduction), " over ", axes, " of ", x.describe()));
          const auto compute = [&] { return reduced_bits(reduction, x, axes); };
          ASSERT_TRUE(same_everywhere(reduction, compute, {1}));
        }
      }
    }
  }
}

TEST(SameBits, ForGradients) {
  Random random(3);
  for (int i = 0; i < 2 * std::ssize(kDifferentiable); ++i) {
    const Reduction reduction = kDifferentiable[i / 2];
    const DType dtype = i % 2 == 0 ? kFloat32 : kFloat64;
    const Array x = random.any_array(dtype, random.shape(100'000));
    const Dims axes = random.axes(x.rank());
    const Array dy = random.array(dtype, reduced_shape(x.shape, Axes(axes)), Content::kSpread);
    SCOPED_TRACE(text(name_of(reduction), " over ", axes, " of ", x.describe()));
    const auto compute = [&] { return promised_bits(gradient(reduction, x, axes, dy)); };
    ASSERT_TRUE(same_everywhere(reduction, compute));
  }
}

constexpr std::array kRounding = {kSum, kProd, kNormL2, kLogSumExp, kVar, kNanMean};

TEST(SameBits, AtAnyAddress) {
  Random random(4);
  for (int i = 0; i < 24; ++i) {
    const Array x = random.cancelling(kFloats[2 + i % 2], random.shape(i < 20 ? 3000 : 80'000));
    const Dims axes = random.axes(x.rank());
    for (const int64_t shift : {1, 4, 8, 32, 56}) {
      const Array moved(x.dtype, x.shape, {.shift_bytes = shift});
      std::memcpy(moved.data, x.data, x.size() * size_of(x.dtype));
      for (const Reduction reduction : kRounding) {
        ASSERT_TRUE(
            same_bits(reduced_bits(reduction, moved, axes), reduced_bits(reduction, x, axes)))
            << text(name_of(reduction), " over ", axes, " of ", moved.describe());
      }
    }
  }
}

void expect_same_alone(Random& random, const Array& batch, int axis, const Dims& axes) {
  const int64_t index = random.below(batch.shape[axis]);
  const Array part = batch.at(axis, index);
  const Array alone = Array::of(part.dtype, part.shape, part.values());
  for (const Reduction reduction : kRounding) {
    const Bits expected = promised_bits(reduced(reduction, batch, axes).at(0, index));
    ASSERT_TRUE(same_bits(reduced_bits(reduction, alone, axes), expected))
        << text(name_of(reduction), " over ", axes, " of item ", index, " in ", batch.describe());
  }
}

TEST(SameBits, ForARowAloneOrInABatch) {
  Random random(5);
  const WithThreads threads(3);
  for (const DType dtype : {kBFloat16, kFloat32, kFloat64}) {
    for (const int64_t length :
         {2, 3, 7, 9, 16, 31, 49, 64, 127, 128, 255, 256, 257, 777, 4096, 5000, 100'003}) {
      for (const int64_t rows : {int64_t{2}, 3 + 60'000 / length}) {
        expect_same_alone(random, random.cancelling(dtype, {rows, length}), 0, {1});
      }
    }
  }
}

TEST(SameBits, ForAnItemOfAnyShapeAloneOrInABatch) {
  Random random(6);
  for (int i = 0; i < 60 && !HasFailure(); ++i) {
    Dims shape = {2 + random.below(20)};
    for (const int64_t extent : random.shape(1 + random.below(6000))) shape.push_back(extent);
    Dims axes = random.axes(shape.size() - 1);
    for (int64_t& axis : axes) ++axis;
    expect_same_alone(random, random.cancelling(kFloats[2 + i % 2], shape), 0, axes);
  }
}

// A slice that overflows may be done again on another path. Its neighbours must not notice.
TEST(SameBits, WhateverTheOtherRowsHold) {
  Random random(7);
  for (const DType dtype : {kFloat32, kFloat64}) {
    for (const int64_t length : {5, 49, 1000}) {
      for (const int axis : {0, 1}) {
        const Array x = random.cancelling(dtype, axis == 0 ? Dims{length, 40} : Dims{40, length});
        for (const Reduction reduction : kRounding) {
          const Bits before = reduced_bits(reduction, x, {axis});
          for (const Real odd : {highest(dtype), ulp(dtype, 0), kInfinity, kNan}) {
            const Array changed = Array::of(dtype, x.shape, x.values());
            changed.at(1 - axis, 3).set_values(Values(length, odd));
            Bits after = reduced_bits(reduction, changed, {axis});
            after[3] = before[3];
            ASSERT_TRUE(same_bits(after, before)) << name_of(reduction) << " beside " << odd;
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace axfold::test
