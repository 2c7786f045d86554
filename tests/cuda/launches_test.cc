// What the planners launch. No kernel runs here.
#include "launches.h"

#include "checks.h"
#include "support.h"
#include "tensor/text.h"

namespace axfold::test {
namespace {

constexpr unsigned kMultiprocessorsOfAnH100 = 132;
constexpr int64_t kMegabyte = 1'000'000;

class Launches : public testing::Test {
 protected:
  View array(int which, DType dtype, const Dims& shape) const {
    return {bytes_of(memory_.get()) + which * kRoom, dtype, shape};
  }

  static std::vector<cudaLaunchConfig_t> of(const emulation::Work& call) {
    cuda::synchronize(kGpu.stream);
    call();
    return emulation::skip_launches([] { cuda::synchronize(kGpu.stream); });
  }

  // Of 1 to 2 MB, with extents of any size.
  static Dims random_shape(Random& random, DType dtype) {
    const int64_t least = kMegabyte / size_of(dtype) + 1;
    Dims shape;
    for (int rank = static_cast<int>(random.below(4)); rank > 0; --rank) {
      const int64_t room = least / element_count(shape);
      const int64_t most = std::min(int64_t{2} << random.below(18), room);
      shape.push_back(random.below(2) == 0 ? most : 1 + random.below(most));
    }
    shape.push_back((least - 1) / element_count(shape) + 1);
    std::swap(shape.back(), shape[static_cast<int>(random.below(shape.size()))]);
    return shape;
  }

  static Dims random_axes(Random& random, const Dims& shape) {
    const int64_t chosen = 1 + random.below((1 << shape.size()) - 1);
    Dims axes;
    for (int i = 0; i < shape.size(); ++i) {
      if ((chosen >> i & 1) != 0) axes.push_back(i);
    }
    return axes;
  }

  static Dims kept(const Dims& shape, const Dims& axes) {
    Dims extents;
    for (int i = 0; i < shape.size(); ++i) {
      if (std::ranges::find(axes, i) == axes.end()) extents.push_back(shape[i]);
    }
    return extents;
  }

  static constexpr std::array kTypes = {kUint8, kBFloat16, kFloat32, kFloat64};

 private:
  static constexpr int64_t kRoom = 16 << 20;
  cuda::Memory memory_ = cuda::allocate(3 * kRoom, kGpu);
};

TEST_F(Launches, AReductionOfAMegabyteFillsAnH100) {
  Random random(1);
  for (int i = 0; i < 4000; ++i) {
    const DType dtype = kTypes[i % kTypes.size()];
    const Dims shape = random_shape(random, dtype);
    const Dims axes = random_axes(random, shape);
    const Reduction reduction = std::array{kSum, kMax, kVar, kArgMin}[random.below(4)];
    const View y = array(1, result_dtype(reduction, dtype), kept(shape, axes));
    const auto launches =
        of([&] { reduce(reduction, array(0, dtype, shape), Axes(axes), y, {}, kGpu); });
    ASSERT_GE(launches.at(0).gridDim.x, kMultiprocessorsOfAnH100)
        << name_of(reduction) << " of " << name_of(dtype) << text(shape) << " along " << text(axes);
  }
}

TEST_F(Launches, AGradientOfAMegabyteFillsAnH100) {
  Random random(2);
  for (int i = 0; i < 1500; ++i) {
    const DType dtype = kTypes[1 + i % (kTypes.size() - 1)];
    const Dims shape = random_shape(random, dtype);
    const Dims axes = random_axes(random, shape);
    const View y = array(1, dtype, kept(shape, axes));
    const Reduction reduction = random.below(2) == 0 ? kSum : kSumSquares;
    const auto launches = of([&] {
      reduce_backward(reduction, array(0, dtype, shape), Axes(axes), y, y, array(2, dtype, shape),
                      {}, kGpu);
    });
    ASSERT_GE(launches.at(0).gridDim.x, kMultiprocessorsOfAnH100)
        << name_of(reduction) << " of " << name_of(dtype) << text(shape) << " along " << text(axes);
  }
}

TEST_F(Launches, ATransposeOfAMegabyteFillsAnH100) {
  Random random(3);
  for (int i = 0; i < 2000; ++i) {
    const DType dtype = kTypes[i % kTypes.size()];
    const Dims shape = random_shape(random, dtype);
    Dims order;
    Dims permuted;
    for (int axis = 0; axis < shape.size(); ++axis) {
      order.push_back(axis);
      std::swap(order.back(), order[static_cast<int>(random.below(order.size()))]);
    }
    for (const int64_t axis : order) permuted.push_back(shape[static_cast<int>(axis)]);
    const auto launches =
        of([&] { transpose(array(0, dtype, shape), order, array(1, dtype, permuted), kGpu); });
    ASSERT_GE(launches.at(0).gridDim.x, kMultiprocessorsOfAnH100)
        << name_of(dtype) << text(shape) << " to " << text(order);
  }
}

TEST_F(Launches, Float64TakesNoMorePassesThanFloat32) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    for (const auto& [length, passes] : {std::pair{100, 1U}, {100'000, 2U}}) {
      const View x = array(0, dtype, {2, length});
      EXPECT_EQ(of([&] { reduce(kSum, x, {1}, array(1, dtype, {2}), {}, kGpu); }).size(), passes);
    }
  }
}

TEST_F(Launches, ScratchIsUnderATwentiethOfALargeInput) {
  for (const DType dtype : kTypes) {
    for (int64_t rows = 100; rows < 100'000; rows += rows / 8) {
      const ConstView x(nullptr, dtype, {rows, 1 << 16});
      ReduceOptions masked;
      masked.where = ConstView(array(0, kBool, {1}));
      ReduceOptions weighted;
      weighted.weights = ConstView(array(0, kFloat32, {1}));
      for (const ReduceOptions& options : {ReduceOptions(), masked, weighted}) {
        const View y(nullptr, result_dtype(kNanVar, dtype, options), {1 << 16});
        EXPECT_LT(ReducePlan(kNanVar, x, {0}, y, options, kGpu).scratch_bytes(),
                  element_count(x.shape) * size_of(dtype) / 20)
            << rows << " rows of " << name_of(dtype);
      }
    }
  }
}

}  // namespace
}  // namespace axfold::test
