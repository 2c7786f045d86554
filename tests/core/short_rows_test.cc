// Many short rows, which hot reducers fold in registers.
#include "checks.h"

namespace axfold::test {
namespace {

// A row alone is staged, so it shares none of the kernels that its batch takes.
TEST(ShortRows, OfEveryLengthGiveTheBitsOfEachRowAlone) {
  Random random(1);
  for (int64_t length = 2; length < 64; ++length) {
    const Array x = random.cancelling(kFloat32, {37, length});
    Values overflowing(length, 0x1.8p127L);  // in a tree, but not in all
    for (int64_t i = length / 2; i < length; ++i) overflowing[i] = -0x1.8p127L;
    x.at(0, random.below(16)).set_values(overflowing);
    x.at(0, 36).at(1, random.below(length)).set_values({kNan});
    for (const Reduction reduction :
         {kSum, kMean, kNormL1, kNormL2, kVar, kNanMean, kMin, kArgMax}) {
      ASSERT_TRUE(on_every_target([&] {
        Bits alone;
        for (int64_t row = 0; row < 37; ++row)
          alone.push_back(reduced_bits(reduction, x.at(0, row), {1})[0]);
        return same_bits(reduced_bits(reduction, x, {1}), alone)
               << name_of(reduction) << " of " << length;
      }));
    }
  }
}

TEST(ShortRows, OfChannelsOfEveryType) {
  constexpr std::array kHot = {kSum, kMax, kAbsMax, kArgMin, kNormL2, kVar};
  Random random(2);
  for (const DType dtype : kDTypes) {
    for (const int64_t channels : {2, 3, 4}) {
      const Array x = random.array(dtype, {150, channels}, random.content());
      ASSERT_TRUE(reduces_rightly(kHot, x, {1}));
    }
  }
}

}  // namespace
}  // namespace axfold::test
