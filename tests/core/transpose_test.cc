#include <algorithm>

#include "checks.h"

namespace axfold::test {
namespace {

constexpr std::array kWidths = {kUint8, kFloat16, kFloat32, kFloat64};

// Random bits include signalling NaNs, which arithmetic would change.
Array noise(Random& random, DType dtype, const Dims& shape, const Layout& layout = {}) {
  Array x(dtype, shape, layout);
  Bits bits(x.size());
  for (uint64_t& element : bits) element = random.bits() >> (64 - 8 * size_of(dtype));
  x.set_bits(bits);
  return x;
}

TEST(Transpose, EveryPermutationOfSmallRanks) {
  Random random(1);
  for (const DType dtype : kWidths) {
    for (const Dims& shape : {Dims{}, Dims{70}, Dims{33, 67}, Dims{17, 3, 35}, Dims{4, 0, 3},
                              Dims{5, 9, 2, 17}, Dims{2, 3, 1, 5, 4}}) {
      const Array x = noise(random, dtype, shape);
      Dims order = all_axes(shape.size());
      do {
        ASSERT_TRUE(transposes_rightly(x, order));
      } while (std::next_permutation(order.begin(), order.end()));
    }
  }
}

TEST(Transpose, EveryShortSide) {
  Random random(2);
  for (const DType dtype : kWidths) {
    for (int64_t side = 1; side <= 70; ++side) {
      const int64_t other = 1 + random.below(300);
      ASSERT_TRUE(transposes_rightly(noise(random, dtype, {side, other}), {1, 0}));
      ASSERT_TRUE(transposes_rightly(noise(random, dtype, {other, side}), {1, 0}));
      ASSERT_TRUE(transposes_rightly(noise(random, dtype, {9, 19, side}), {1, 0, 2}));
    }
  }
}

TEST(Transpose, BatchesOfSmallMatrices) {
  Random random(7);
  for (int i = 0; i < 200; ++i) {
    const int64_t batch = 30 + random.below(random.pick({40, 700}));
    const Dims shape{batch, 2 + random.below(random.pick({6, 40})), 2 + random.below(9)};
    const Array x = noise(random, kWidths[i % 4], shape);
    ASSERT_TRUE(transposes_rightly(x, {0, 2, 1}));
    ASSERT_TRUE(transposes_rightly(x.permuted({1, 0, 2}), {2, 1, 0}));
  }
}

// A short side goes on along an axis that is too long to be listed, or faces one.
TEST(Transpose, ShortSidesBesideLongAxes) {
  Random random(8);
  for (int i = 0; i < 80; ++i) {
    const int64_t side = 2 + random.below(14);
    const int64_t length = 180 + random.below(900);
    const Array x = noise(random, kWidths[i % 4], {length, 2 + random.below(9), side});
    ASSERT_TRUE(transposes_rightly(x, {2, 1, 0}));
    const Array y = noise(random, kWidths[i % 4], {5 + random.below(20), length, side});
    ASSERT_TRUE(transposes_rightly(y, {2, 1, 0}));
    const Array z = noise(random, kWidths[i % 4], {side, length, 5 + random.below(20)});
    ASSERT_TRUE(transposes_rightly(z, {2, 1, 0}));
  }
}

// Tiles are moved to where the lines begin.
TEST(Transpose, RowsOfWholeLinesAtAnyAlignment) {
  Random random(9);
  for (const DType dtype : kWidths) {
    for (const int shift : {0, 1, 8, 16, 40, 63}) {
      const Dims shape{(4 + random.below(3)) * 64 / size_of(dtype), 16 + random.below(70)};
      ASSERT_TRUE(transposes_rightly(noise(random, dtype, shape), {1, 0}, {.shift_bytes = shift}));
    }
  }
}

TEST(Transpose, AnyLayoutInAndOut) {
  Random random(3);
  for (int i = 0; i < 700; ++i) {
    const WithThreads threads(random.pick({1, 2, 3}));
    const Dims shape = random.shape(1 + random.below(random.pick({300, 5000, 5000, 100'000})));
    const int rank = shape.size();
    const Array x = noise(random, kWidths[i % 4], shape, random.input_layout(rank));
    const Dims order = random.permutation(rank);
    ASSERT_TRUE(transposes_rightly(x, order, random.output_layout(rank)));
  }
}

// Beyond the caches, stores may bypass them, and then the output's alignment matters.
TEST(Transpose, ManyMegabytes) {
  Random random(4);
  const auto check = [&](DType dtype, const Dims& shape, const Dims& order, int64_t shift) {
    const WithThreads threads(random.pick({1, 2, 3}));
    EXPECT_TRUE(transposes_rightly(noise(random, dtype, shape), order, {.shift_bytes = shift}));
  };
  check(kFloat32, {2048, 2304}, {1, 0}, 16);
  check(kFloat32, {1499, 1501}, {1, 0}, 0);
  check(kFloat32, {3, 3, 499, 501}, {0, 2, 3, 1}, 4);
  check(kFloat64, {2, 401, 499, 3}, {0, 3, 1, 2}, 1);
  check(kFloat64, {150, 160, 99}, {1, 0, 2}, 8);
  check(kFloat64, {41, 37, 39, 43}, {3, 2, 1, 0}, 0);
  check(kFloat16, {2051, 1049}, {1, 0}, 2);
  check(kUint8, {2100, 2111}, {1, 0}, 0);
}

TEST(Transpose, Rank64) {
  Random random(5);
  Dims shape;
  for (int i = 0; i < kMaxRank; ++i) shape.push_back(i % 5 == 0 ? 2 : 1);
  for (const DType dtype : kWidths) {
    const Array x = noise(random, dtype, shape);
    ASSERT_TRUE(transposes_rightly(x, random.permutation(kMaxRank)));
  }
}

TEST(Transpose, OutMayBeTheInput) {
  Random random(6);
  for (const int64_t side : {2, 33, 400}) {
    for (const DType dtype : kWidths) {
      const Array x = noise(random, dtype, {side, side}, random.output_layout(2));
      const Bits expected = x.permuted({1, 0}).bits();
      transpose(x, {-1, 0}, x);
      ASSERT_TRUE(same_bits(x.bits(), expected)) << x.describe();
    }
  }
}

TEST(SwappedChannels, OfLongRowsAtAnyAlignment) {
  Random random(9);
  for (int i = 0; i < 120; ++i) {
    const DType dtype = random.pick({kUint8, kUint8, kUint16});
    const Dims shape = {1 + random.below(3), 800 + random.below(300), 2 + random.below(7)};
    const Layout in = {.reversed = random.pick<uint64_t>({0b100, 0b101}),
                       .fence = random.pick({Fence::kBefore, Fence::kAfter})};
    const Array x = random.array(dtype, shape, Content::kSpread, in);
    ASSERT_TRUE(transposes_rightly(x, {0, 1, 2}, {.shift_bytes = random.below(64)}));
  }
}

}  // namespace
}  // namespace axfold::test
