// The shapes at which a GPU changes kernel. The CPU's tests, which run here too, cover the rest.

#include <cmath>

#include "checks.h"
#include "cuda/walk.h"
#include "launches.h"
#include "support.h"

namespace axfold::test {
namespace {

TEST(GpuShapes, EachTeamAndSplit) {
  struct Case {
    Dims shape;
    Dims axes;
    const char* plan;
  };
  Random random(1);
  for (const auto& [shape, axes, plan] : {
           Case{{300, 16}, {1}, "300 rows of 16 on a GPU, in 1 chunks of 1 strands"},
           Case{{70, 49}, {1}, "70 rows of 49 on a GPU, in 1 chunks of 2 strands"},
           Case{{9, 1000}, {1}, "9 rows of 1000 on a GPU, in 1 chunks of 32 strands"},
           Case{{2, 8200}, {1}, "2 rows of 8200 on a GPU, in 1 chunks of 256 strands"},
           Case{{2, 33'001}, {1}, "2 rows of 33001 on a GPU, in 4 chunks of 256 strands"},
           Case{{21, 132}, {0}, "132 columns of 21 on a GPU, in 1 chunks of 1 strands"},
           Case{{1029, 36}, {0}, "36 columns of 1029 on a GPU, in 4 chunks of 8 strands"},
           Case{{9001, 3}, {0}, "3 columns of 9001 on a GPU, in 5 chunks of 64 strands"},
           Case{{40, 3, 20}, {0, 2}, "3 rows of 800 on a GPU, in 1 chunks of 16 strands"},
           Case{{51, 2, 301}, {0, 2}, "2 rows of 15351 on a GPU, in 2 chunks of 256 strands"},
           Case{{3, 2, 17, 2, 5}, {0, 2, 4}, "4 rows of 255 on a GPU, in 1 chunks of 8 strands"},
           Case{{7, 2, 5, 2, 17}, {0, 2, 4}, "4 rows of 595 on a GPU, in 1 chunks of 16 strands"},
       }) {
    const Array floats(kFloat32, shape);
    EXPECT_EQ(
        ReducePlan(kSum, floats, Axes(axes), result_for(kSum, floats, axes), {}, kGpu).describe(),
        std::string("sum: ") + plan);
    for (const DType dtype : {kFloat32, kFloat64, kBFloat16, kInt16}) {
      const Array x = random.array(dtype, shape, random.content());
      ASSERT_TRUE(reduces_rightly(kReductions, x, axes));
      ASSERT_TRUE(pairs_rightly(x, axes));
    }
  }
}

TEST(GpuShapes, SoManyChunksThatWarpsMergeThem) {
  Random random(2);
  const Array x = random.array(kFloat32, {132'000, 32}, Content::kSmallIntegers);
  Array columns = x;
  columns.shape[1] = 2;
  EXPECT_TRUE(reduces_rightly(std::array{kSum, kVar, kArgMax}, columns, {0}));
}

constexpr std::array kHot = {kMean, kNormL2, kStd, kMin, kArgMax};

// A block fetches packs around them, from any address, and may not read beyond the array.
TEST(GpuShapes, StagedRowsOfEachLength) {
  Random random(6);
  for (const int64_t length : {2, 3, 4, 5, 6, 7, 8, 9, 15, 24, 63, 197}) {
    for (const DType dtype : {kFloat32, kFloat64, kFloat16, kUint8}) {
      const Layout layout{.padding = random.below(3),
                          .shift_bytes = random.below(16) * size_of(dtype)};
      const Array x = random.array(dtype, {9000 / length, length}, random.content(), layout);
      ASSERT_TRUE(reduces_rightly(kHot, x, {1}));
    }
  }
}

// There must be this many for a thread to take four.
TEST(GpuShapes, WideColumnsOfEachLength) {
  Random random(7);
  for (const Dims& shape : {Dims{2, 17'000}, {3, 17'000}, {13, 17'000}, {270, 2200}, {3000, 68}}) {
    const DType dtype = random.pick({kFloat32, kBFloat16});
    ASSERT_TRUE(reduces_rightly(kHot, random.array(dtype, shape, random.content()), {0}));
  }
  const Array bytes = random.array(kInt8, {15, 17'000}, Content::kSpread);
  ASSERT_TRUE(reduces_rightly(kHot, bytes, {0}, {}, {.reversed = 1}));
}

// The batch decides the kernel, and how a slice's strands are divided among blocks.
TEST(GpuShapes, ASliceHasTheSameBitsAloneOrInABatch) {
  Random random(3);
  for (const auto& [shape, axis] : {
           std::pair{Dims{300, 49}, 1},  // staged, or not
           {{70, 4001}, 1},              // two passes, or one
           {{5, 23'000}, 1},             // blocks of a warp, of several chunks
           {{35, 15'000}, 1},
           {{7, 17'000}, 0},  // wide, or not
           {{3000, 68}, 0},
           {{500, 520}, 0},
       }) {
    for (const DType dtype : {kFloat32, kFloat64}) {
      const Array x = random.cancelling(dtype, shape);
      for (const Reduction reduction : {kSum, kVar}) {
        EXPECT_TRUE(same_bits(reduced_bits(reduction, x.at(1 - axis, 4), {axis}),
                              promised_bits(reduced(reduction, x, {axis}).at(0, 4))))
            << x.describe();
      }
    }
  }
}

TEST(GpuShapes, NarrowFloatsAddUpInFloat64) {
  Random random(8);
  for (const DType dtype : {kFloat32, kBFloat16, kFloat16}) {
    for (const Dims& shape : {Dims{3, 4096}, {3, 4099}, {40, 11}}) {
      const Array x = random.array(dtype, shape, Content::kSpread);
      ASSERT_TRUE(reduces_rightly(std::array{kSum, kNormL2, kVar}, x, {1}, {.dtype = kFloat64}));
    }
  }
}

// Each strand has a scale of its own, and neighbours' may be the two extremes.
TEST(GpuShapes, Float64OfMixedMagnitudesStaysInRange) {
  Random random(9);
  for (int i = 0; i < 40; ++i) {
    const Real largest = random.pick({1e-320L, 1e-160L, 1e-80L, 1e80L, 1e150L, 1e300L});
    Values values(600);
    for (Real& value : values) value = random.one_in(2) ? 0 : random.unit() * 1e-315L;
    for (int k = 0; k < 3; ++k) values[random.below(600)] = random.unit() * largest;
    const Array x = Array::of(kFloat64, {600}, values);
    ASSERT_TRUE(reduces_rightly(std::array{kSum, kMean, kNormL2, kStd, kNanStd}, x, {0}));
  }
}

TEST(GpuShapes, AHugeElementWithNoWeightHidesNoTinyOnes) {
  const Array x = Array::of(kFloat64, {3}, {0x1p-700L, 0x3p-700L, 1e300L});
  const Array weights = Array::of(kFloat64, {3}, {1, 1, 0});
  EXPECT_EQ(reduced(kStd, x, {0}, {.weights = weights}).values(), Values{0x1p-700L});
}

// So large that a thread takes several steps.
TEST(GpuShapes, GradientsAlongEachAxis) {
  Random random(10);
  for (const auto& [shape, axis] : {std::pair{Dims{450, 768}, 1},
                                    {{450, 768}, 0},
                                    {{901, 403}, 1},
                                    {{901, 403}, 0},
                                    {{50'001, 3}, 1},
                                    {{50'001, 3}, 0},
                                    {{3000, 49}, 1}}) {
    const DType dtype = random.pick({kFloat32, kBFloat16, kFloat64});
    const Array x = random.array(dtype, shape, Content::kSpread);
    const Array dy = random.array(dtype, {shape[1 - axis]}, Content::kSpread);
    for (const Reduction reduction : {kSum, kMean, kNormL2}) {
      ASSERT_TRUE(differentiates_rightly(reduction, x, {axis}, dy));
    }
  }
}

TEST(GpuShapes, LongFloat64StaysInRange) {
  for (const Real magnitude : {1e307L, 1e-200L}) {
    Values values(2 * 33'000, 1);
    for (size_t i = 0; i < values.size() / 2; ++i) values[i] = i % 3 == 0 ? magnitude / 512 : 0;
    values[1] = values[2] = 10 * magnitude;
    const Array x = Array::of(kFloat64, {2, 33'000}, values);
    EXPECT_TRUE(reduces_rightly(std::array{kMean, kNormL2, kStd, kNanMean}, x, {1}));
    EXPECT_TRUE(pairs_rightly(x, {1}));
  }
}

TEST(GpuShapes, EachKindOfTileForEachWord) {
  Random random(4);
  for (const DType dtype : {kUint8, kInt16, kInt32, kInt64}) {
    for (const auto& [shape, order] : {
             std::pair{Dims{2, 144, 176}, Dims{0, 2, 1}},  // 16 bytes at a time
             {{16, 1040}, {1, 0}},
             {{1040, 16}, {1, 0}},
             {{131, 67}, {1, 0}},
             {{131, 160}, {1, 0}},  // packs on one side only
             {{160, 131}, {1, 0}},
             {{1501, 3}, {1, 0}},
             {{3, 1501}, {1, 0}},
             {{2, 2064, 3}, {0, 2, 1}},
             {{2, 7, 2064}, {0, 2, 1}},
             {{37, 16, 20}, {0, 2, 1}},  // several matrices to a tile
             {{66, 34, 2}, {1, 0, 2}},   // words of two elements
             {{5, 6, 7, 3, 9}, {4, 3, 2, 1, 0}},
         }) {
      ASSERT_TRUE(transposes_rightly(random.array(dtype, shape, Content::kSpread), order));
    }
  }
}

// Smaller arrays have smaller tiles, and fewer steps to a thread.
TEST(GpuShapes, FullTilesAndRuns) {
  Random random(11);
  for (const auto& [dtype, shape, order] : {
           std::tuple{kUint8, Dims{1520, 1440}, Dims{1, 0}},
           {kUint8, {1051, 1049}, {1, 0}},
           {kUint8, {730'000, 3}, {1, 0}},
           {kUint8, {3, 370'001}, {1, 0}},
           {kInt32, {5, 110'000}, {1, 0}},
           {kInt32, {740, 741}, {1, 0}},
           {kInt16, {40, 31, 201}, {1, 0, 2}},
       }) {
    ASSERT_TRUE(transposes_rightly(random.array(dtype, shape, Content::kSpread), order));
  }
}

TEST(GpuLimits, ASliceOfOnlyNanHasIndexMinusOne) {
  const OnGpu<float> x({2, 2});
  x.write({NAN, NAN, NAN, 1});
  const OnGpu<int64_t> places({2});
  reduce(kNanArgMin, x, {1}, places, {}, kGpu);
  EXPECT_EQ(places.read(), (std::vector<int64_t>{-1, 1}));
}

// Too many elements to emulate, so this takes the arithmetic that finds them by itself.
TEST(GpuLimits, IndicesAndOffsetsHave64Bits) {
  Random random(5);
  for (int i = 0; i < 10'000; ++i) {
    const auto any = [&] { return static_cast<int64_t>(random.bits() >> (1 + random.below(63))); };
    const int64_t divisor = std::max<int64_t>(any(), 1);
    const int64_t dividend =
        i % 2 == 0 ? any() : std::max<int64_t>(any() / divisor * divisor - 1, 0);
    ASSERT_EQ(cuda::Divisor(divisor).divide(dividend), dividend / divisor);
  }
  cuda::Walk<1> walk;
  cuda::Span span = walk.start(5'000'000'000, {4});
  walk.extend(span, 3, {-(int64_t{1} << 40)});
  const auto place = walk.at(span, span.volume - 1);
  EXPECT_EQ(place.position[0], 4'999'999'999);
  EXPECT_EQ(place.offset[0], 4 * 4'999'999'999 - (int64_t{2} << 40));
}

TEST(GpuLimits, ASliceMayHaveManyAxesThatDoNotJoin) {
  const OnGpu<uint8_t> bytes({1000});
  ConstView x(bytes.data, kUint8, {257}, {1});
  for (int axis = 0; axis < 24; ++axis) {
    x.shape.push_back(2);
    x.byte_strides.push_back(2 * axis + 3);
  }
  const OnGpu<uint64_t> total({});
  reduce(kSum, x, Axes::all(), total, {}, kGpu);
  EXPECT_EQ(emulation::skip_launches([] { cuda::synchronize(kGpu.stream); }).size(), 2U);
}

TEST(GpuLimits, TooManyBlocksAreRefused) {
  const OnGpu<uint8_t> bytes({2});
  const ConstView from(bytes.data, kUint8, {int64_t{1} << 44}, {0});
  const View to(bytes_of(bytes.data) + 1, kUint8, from.shape);
  EXPECT_THROW(transpose(from, {0}, to, kGpu), ValueError);
}

}  // namespace
}  // namespace axfold::test
