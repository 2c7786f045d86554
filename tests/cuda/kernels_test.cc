// The shapes at which a GPU changes kernel. The CPU's tests, which run here too, cover the rest.

#include <cmath>

#include "checks.h"
#include "cuda/walk.h"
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
           Case{{70, 49}, {1}, "70 rows of 49 on a GPU, in 1 chunks of 4 strands"},
           Case{{9, 1000}, {1}, "9 rows of 1000 on a GPU, in 1 chunks of 32 strands"},
           Case{{2, 8200}, {1}, "2 rows of 8200 on a GPU, in 1 chunks of 256 strands"},
           Case{{2, 33'001}, {1}, "2 rows of 33001 on a GPU, in 2 chunks of 256 strands"},
           Case{{21, 132}, {0}, "132 columns of 21 on a GPU, in 1 chunks of 1 strands"},
           Case{{1029, 36}, {0}, "36 columns of 1029 on a GPU, in 2 chunks of 8 strands"},
           Case{{9001, 3}, {0}, "3 columns of 9001 on a GPU, in 2 chunks of 64 strands"},
           Case{{40, 3, 20}, {0, 2}, "3 rows of 800 on a GPU, in 1 chunks of 32 strands"},
       }) {
    for (const DType dtype : {kFloat32, kFloat64, kBFloat16, kInt16}) {
      const Array x = random.array(dtype, shape, random.content());
      const Array y = result_for(kSum, x, axes);
      EXPECT_EQ(ReducePlan(kSum, x, Axes(axes), y, {}, kGpu).describe(),
                std::string("sum: ") + plan);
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

// Alone it has a thread of its own; in the batch it shares one with three neighbours.
TEST(GpuShapes, AColumnHasTheSameBitsAloneOrInABatch) {
  Random random(3);
  for (const int64_t length : {7, 300, 2100}) {
    const Array x = random.array(kFloat32, {length, 64}, Content::kSpread);
    for (const Reduction reduction : {kSum, kNormL1, kNormL2, kNanMean}) {
      EXPECT_TRUE(same_bits(reduced_bits(reduction, x.at(1, 37), {0}),
                            promised_bits(reduced(reduction, x, {0}).at(0, 37))));
    }
  }
}

TEST(GpuShapes, SplitFloat64IsRescued) {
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
             {{1500, 3}, {1, 0}},
             {{3, 1500}, {1, 0}},
             {{66, 34, 2}, {1, 0, 2}},  // words of two elements
             {{5, 6, 7, 3, 9}, {4, 3, 2, 1, 0}},
         }) {
      ASSERT_TRUE(transposes_rightly(random.array(dtype, shape, Content::kSpread), order));
    }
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
  EXPECT_EQ(place.innermost, 4'999'999'999);
  EXPECT_EQ(place.offset[0], 4 * 4'999'999'999 - (int64_t{2} << 40));
}

TEST(GpuLimits, TooManyBlocksAreRefused) {
  const OnGpu<uint8_t> bytes({2});
  const ConstView from(bytes.data, kUint8, {int64_t{1} << 42}, {0});
  const View to(bytes_of(bytes.data) + 1, kUint8, from.shape);
  EXPECT_THROW(transpose(from, {0}, to, kGpu), ValueError);
}

}  // namespace
}  // namespace axfold::test
