// A plan that loses a fast path still gives right results, so plans are tested for themselves.
#include "checks.h"
#include "tensor/text.h"

namespace axfold::test {
namespace {

AssertionResult says(const std::string& plan, std::initializer_list<std::string_view> phrases) {
  for (const std::string_view phrase : phrases) {
    const bool is_wanted = !phrase.starts_with("not ");
    if ((plan.find(phrase.substr(is_wanted ? 0 : 4)) != std::string::npos) != is_wanted) {
      return testing::AssertionFailure() << "expected '" << phrase << "' of " << plan;
    }
  }
  return testing::AssertionSuccess();
}

// A plan touches no data, so these arrays may be of any size.
AssertionResult reduction_says(Reduction reduction, const ConstView& x, const Dims& axes,
                               std::initializer_list<std::string_view> phrases) {
  const WithThreads threads(4);
  const View out(nullptr, result_dtype(reduction, x.dtype), reduced_shape(x.shape, Axes(axes)));
  return on_every_target(
      [&] { return says(ReducePlan(reduction, x, Axes(axes), out).describe(), phrases); });
}

AssertionResult transpose_says(const ConstView& x, const Dims& order,
                               std::initializer_list<std::string_view> phrases) {
  const WithThreads threads(4);
  const View out(nullptr, x.dtype, transposed_shape(x.shape, order));
  return says(TransposePlan(x, order, out).describe(), phrases);
}

ConstView dense(const Dims& shape, DType dtype = kFloat32) { return {nullptr, dtype, shape}; }

TEST(Plans, ReadLongRowsAndColumnsInPlace) {
  for (const Reduction reduction : {kSum, kVar, kMax, kArgMax}) {
    for (const DType dtype : kFloats) {
      const auto in_place = [&](const Dims& shape, const Dims& axes) {
        return reduction_says(reduction, dense(shape, dtype), axes, {"in place", "not staged"});
      };
      EXPECT_TRUE(in_place({500, 4096}, {1}));
      EXPECT_TRUE(in_place({500, 4096}, {0}));
      EXPECT_TRUE(in_place({500, 4096}, {0, 1}));
      EXPECT_TRUE(in_place({65'536, 3}, {0}));
      EXPECT_TRUE(in_place({32, 64, 56, 56}, {0, 2, 3}));
    }
  }
}

TEST(Plans, DealRowsAndNarrowColumnsToStrands) {
  EXPECT_TRUE(reduction_says(kSum, dense({9, 64}), {1}, {"rows in place"}));
  EXPECT_TRUE(reduction_says(kSum, dense({9, 32}, kFloat64), {1}, {"rows in place"}));
  EXPECT_TRUE(reduction_says(kSum, dense({9, 4095}), {1}, {"rows in place", "not tail"}));
  EXPECT_TRUE(reduction_says(kSum, dense({9, 4097}), {1}, {"16 strands @4], tail staged"}));
  EXPECT_TRUE(reduction_says(kSum, dense({256, 3}), {0}, {"16 strands @12, 3 kept @4]"}));
  EXPECT_TRUE(reduction_says(kSum, dense({256, 128}), {0}, {"not strands"}));
}

TEST(Plans, TakeShortSlicesStraightToTheirResults) {
  EXPECT_TRUE(reduction_says(kProd, dense({50'000, 3}), {1}, {"short slices deinterleaved"}));
  EXPECT_TRUE(reduction_says(kProd, dense({50'000, 63}), {1}, {"short slices transposed"}));
  EXPECT_TRUE(reduction_says(kArgMax, dense({4, 21, 5000}), {1}, {"short slices in place"}));
  EXPECT_TRUE(reduction_says(kSum, dense({3, 4}), {1}, {"1 tasks on 1 workers, short slices"}));
}

TEST(Plans, KeepShortRowsOfHotReducersInRegisters) {
  if (cpu_target() != "avx512" && cpu_target() != "avx2") GTEST_SKIP() << "it needs wide registers";
  const auto plan = [](Reduction reduction, int64_t length) {
    return ReducePlan(reduction, dense({50'000, length}), {1}, View(nullptr, kFloat32, {50'000}))
        .describe();
  };
  EXPECT_TRUE(says(plan(kNormL2, 3), {"short slices fused channels"}));
  EXPECT_TRUE(says(plan(kSum, 5), {"short slices fused rows"}));
  EXPECT_TRUE(says(plan(kVar, 63), {"short slices fused rows"}));
}

TEST(Plans, ReadThroughSmallGaps) {
  EXPECT_TRUE(reduction_says(kSum, {nullptr, kFloat32, {4096}, {8}}, {0}, {"in place, bridged"}));
  EXPECT_TRUE(
      reduction_says(kMax, {nullptr, kUint8, {4096, 3}, {4, 1}}, {0}, {"in place, bridged"}));
}

TEST(Plans, StageWhatAKernelCannotRead) {
  EXPECT_TRUE(reduction_says(kSum, {nullptr, kFloat32, {4096}, {12}}, {0}, {"staged"}));
  EXPECT_TRUE(reduction_says(kNormL2, dense({4096}, kInt32), {0}, {"staged"}));
  ConstView swapped = dense({4096});
  swapped.byte_swapped = true;
  EXPECT_TRUE(reduction_says(kSum, swapped, {0}, {"staged"}));
}

TEST(Plans, UseThreadsAndFetchAheadOnlyWhereItPays) {
  EXPECT_TRUE(reduction_says(kSum, dense({100, 100}), {1}, {"on 1 workers", "not fetching"}));
  EXPECT_TRUE(reduction_says(kSum, dense({512, 512}), {1}, {"on 4 workers", "not fetching"}));
  EXPECT_TRUE(reduction_says(kSum, dense({512, 4096}), {1}, {"fetching ahead"}));
  EXPECT_TRUE(reduction_says(kSum, dense({4096, 4096}), {1}, {"far ahead", "not separate"}));
  for (const Reduction reduction : {kSum, kMax}) {
    EXPECT_TRUE(reduction_says(reduction, dense({1 << 24}), {0}, {"separate chunks on 4 workers"}));
  }
}

TEST(Plans, StreamOnlyWhatOutgrowsTheCache) {
  EXPECT_TRUE(transpose_says(dense({64, 64}), {1, 0}, {"1 blocks on 1 workers ["}));
  EXPECT_TRUE(transpose_says(dense({512, 512}), {1, 0}, {"on 4 workers ["}));
  EXPECT_TRUE(transpose_says(dense({2048, 2048}), {1, 0}, {"streamed in tiles"}));
  EXPECT_TRUE(transpose_says(dense({128, 128, 256}), {1, 0, 2}, {"streamed in runs"}));
  EXPECT_TRUE(transpose_says(dense({2501, 2501}), {1, 0}, {"streamed in tiles"}));
  EXPECT_TRUE(transpose_says(dense({20, 30, 40, 50}), {3, 2, 1, 0}, {"of 600 x 2000"}));
  EXPECT_TRUE(transpose_says(dense({16, 32, 5000}), {0, 2, 1}, {"of 32 x 5000, wrapping"}));
  EXPECT_TRUE(transpose_says(dense({3, 2501, 2501}), {1, 2, 0}, {"buffered"}));
}

}  // namespace
}  // namespace axfold::test
