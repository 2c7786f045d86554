// Promise 4: nothing outside an array is touched, and no count or offset is cut to 32 bits.

#include <sys/mman.h>

#include "companions.h"
#include "tensor/layout.h"

namespace axfold::test {
namespace {

void check_at_both_fences(Random& random, DType dtype, const Dims& shape, Layout layout) {
  for (const Fence fence : {Fence::kBefore, Fence::kAfter}) {
    layout.fence = fence;
    const Array x = random.array(dtype, shape, Content::kNearOne, layout);
    const Dims axes = random.axes(x.rank());
    const std::array reductions = {kSum, kMax, kArgMin,
                                   kReductions[random.below(std::ssize(kReductions))]};
    ASSERT_TRUE(reduces_rightly(reductions, x, axes, {}, {.fence = fence}));
    ASSERT_TRUE(transposes_rightly(x, random.permutation(x.rank()), {.fence = fence}));
    if (!is_float(dtype)) continue;
    const Array dy =
        random.array(dtype, reduced_shape(shape, Axes(axes)), Content::kSpread, {.fence = fence});
    ASSERT_TRUE(differentiates_rightly(kDifferentiable[random.below(std::ssize(kDifferentiable))],
                                       x, axes, dy, {}, {.fence = fence}));
  }
}

TEST(ProtectedPages, DenseArraysOfEveryShortExtent) {
  Random random(1);
  for (const DType dtype : {kInt8, kFloat16, kFloat32, kFloat64}) {
    for (int64_t extent = 1; extent <= 70 && !HasFailure(); ++extent) {
      const int64_t other = random.pick({16, 17, 64, 67});
      check_at_both_fences(random, dtype, {extent}, {});
      check_at_both_fences(random, dtype, {other, extent}, {});
      if (extent <= 17) check_at_both_fences(random, dtype, {extent, 4 * other}, {});
    }
  }
}

// A row's last group has every size, after one full group and after none.
TEST(ProtectedPages, EveryReductionOfRowsUpToTwoGroups) {
  Random random(7);
  for (const DType dtype : {kUint8, kFloat16, kFloat32, kFloat64}) {
    const int64_t step = dtype == kUint8 ? 64 : (dtype == kFloat64 ? 8 : 16);
    for (int64_t length = 1; length < 17 * step; length += step) {
      const Array x = random.array(dtype, {length}, Content::kNearOne, {.fence = Fence::kAfter});
      ASSERT_TRUE(reduces_rightly(kReductions, x, {0}));
    }
  }
}

TEST(ProtectedPages, AnyLayout) {
  Random random(2);
  for (int i = 0; i < 260 && !HasFailure(); ++i) {
    const Dims shape = random.shape(1 + random.below(i % 20 == 0 ? 60'000 : 2500));
    check_at_both_fences(random, kDTypes[i % kDTypes.size()], shape,
                         random.input_layout(shape.size()));
  }
}

// Kernels that overrun a run of a few elements, toward those that follow.
TEST(ProtectedPages, PixelsAndNarrowColumns) {
  Random random(6);
  for (int i = 0; i < 240; ++i) {
    const DType dtype = random.pick({kUint8, kUint8, kFloat16, kFloat32, kFloat64});
    const Dims shape{18 + random.below(60), 18 + random.below(30),
                     2 + random.below(i % 2 == 0 ? 2 : 10)};
    const Fence fence = random.pick({Fence::kBefore, Fence::kAfter});
    const Layout layout{.reversed = random.pick<uint64_t>({0, 0, 0, 2, 4, 6}),
                        .gap_bytes = random.one_in(5) ? size_of(dtype) : 0,
                        .padding = random.one_in(3),
                        .fence = fence};
    const Array x = random.array(dtype, shape, Content::kSpread, layout);
    for (const Dims& order : {Dims{0, 1, 2}, Dims{1, 0, 2}}) {
      ASSERT_TRUE(transposes_rightly(x, order, {.fence = fence}));
    }
    const Dims axes = random.one_in(3) ? Dims{0, 1} : Dims{1};
    ASSERT_TRUE(reduces_rightly(std::array{kSum, kArgMax}, x, axes, {}, {.fence = fence}));
  }
}

TEST(ProtectedPages, GradientsOfManyShortRows) {
  const WithLowThresholds low;
  Random random(8);
  for (int64_t length = 2; length <= 33; ++length) {
    for (const DType dtype : {kBFloat16, kFloat32, kFloat64}) {
      const Layout fenced{.fence = Fence::kAfter};
      const int64_t rows = 1 + random.below(6000 / length);
      const Array x = random.array(dtype, {rows, length}, Content::kNearOne, fenced);
      const Array dy = random.array(dtype, {rows}, Content::kSpread, fenced);
      ASSERT_TRUE(
          differentiates_rightly(random.pick({kSum, kMax, kNormL2, kVar}), x, {1}, dy, {}, fenced));
    }
  }
}

TEST(ProtectedPages, CompanionsScansAndSoftmaxes) {
  Random random(9);
  for (int i = 0; i < (kSanitized ? 100 : 400); ++i) {
    const AnyPaths paths(random);
    const DType dtype = kFloats[i % 4];
    const Dims shape = random.shape(1 + random.below(2500));
    const Dims own = shape_beside(random, shape);
    const Axes axes(random.axes(shape.size()));
    const int64_t axis = shape.empty() ? -1 : random.below(shape.size());
    const auto results = [&](const Layout& layout) {
      Random same(i);
      const Array x = same.array(dtype, shape, Content::kNearOne, layout);
      const Array mask = same.array(kBool, own, Content::kSpread, layout);
      const Array weights = same.array(dtype, own, Content::kNearOne, layout);
      const Array y(dtype, reduced_shape(shape, axes), layout);
      const Array whole(dtype, shape, layout);
      Bits all;
      const auto keep = [&](const Array& out) {
        std::ranges::copy(promised_bits(out), std::back_inserter(all));
      };
      for (const ReduceOptions& options :
           {ReduceOptions{.where = mask}, {.weights = weights}, {.exact = true}}) {
        reduce(kMean, x, axes, y, options);
        keep(y);
      }
      softmax(x, axes, whole, {mask});
      keep(whole);
      softmax_backward(x, axes, x, whole);
      keep(whole);
      if (axis >= 0) cumsum(x, axis, whole);
      keep(whole);
      return all;
    };
    for (const Fence fence : {Fence::kBefore, Fence::kAfter}) {
      ASSERT_TRUE(
          on_every_target([&] { return same_bits(results({.fence = fence}), results({})); }));
    }
  }
}

constexpr int64_t kFourGibibytes = int64_t{1} << 32;

// Only the pages that hold elements are ever backed by memory.
TEST(WideOffsets, RowsFarApart) {
  Random random(3);
  const auto pages = fenced_pages(2 * kFourGibibytes + 4096);
  for (const int64_t direction : {1, -1}) {
    Array far(kFloat32, {3, 70});
    far.data = pages.get() + (direction < 0 ? 2 * kFourGibibytes : 0);
    far.byte_strides[0] = direction * kFourGibibytes;
    const Array near = random.array(kFloat32, {70, 3}, Content::kSpread);
    transpose(near, {1, 0}, far);
    ASSERT_TRUE(same_bits(far.bits(), near.permuted({1, 0}).bits()));
    ASSERT_TRUE(transposes_rightly(far, {1, 0}));
    for (const Dims& axes : {Dims{0}, Dims{1}, Dims{0, 1}}) {
      ASSERT_TRUE(reduces_rightly(kReductions, far, axes));
    }
    ASSERT_TRUE(differentiates_rightly(kVar, far, {1}, Array::of(kFloat32, {3}, {1, 2, 3})));
  }
}

class Huge : public testing::Test {
 protected:
  static constexpr int64_t kRows = 2049;
  static constexpr int64_t kColumns = 1 << 20;
  static constexpr int64_t kCount = kRows * kColumns;

  void SetUp() override {
    if (kSanitized) GTEST_SKIP() << "too slow when each read is checked";
  }
};

TEST_F(Huge, CountsPass2To31) {
  Array ones = Array::of(kUint8, {kColumns}, Values(kColumns, 1));
  ones.shape = {kRows, kColumns};
  ones.byte_strides = {0, 1};
  EXPECT_TRUE(matches(reduced(kSum, ones, {0, 1}), {{kCount}}));
}

TEST_F(Huge, IndicesPass2To31) {
  const auto pages = fenced_pages(kCount);
  madvise(pages.get(), kCount, MADV_HUGEPAGE);  // fewer faults, where it is allowed

  pages.get()[kCount - 5] = pages.get()[kCount - 2] = std::byte{9};
  const ConstView x(pages.get(), kUint8, {kCount});
  EXPECT_TRUE(matches(reduced(kArgMax, x, {0}), {{kCount - 5}}));
  EXPECT_TRUE(matches(reduced(kSum, x, {0}), {{18}}));
}

// Overlapping rows hold that many elements in a few megabytes.
TEST_F(Huge, FloatIndicesPass2To31) {
  std::vector<float> series(kRows + kColumns - 1);
  series.back() = 1;
  const ConstView windows(series.data(), kFloat32, {kRows, kColumns}, {4, 4});
  EXPECT_TRUE(matches(reduced(kArgMax, windows, {0, 1}), {{kCount - 1}}));
}

}  // namespace
}  // namespace axfold::test
