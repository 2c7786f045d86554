// The paths of large arrays: threads, streamed and buffered stores, fetching ahead, and slabs. With
// the thresholds lowered, small random cases take them on every target.
#include <map>

#include "checks.h"

namespace axfold::test {
namespace {

// Counts the plans that mention each path, so that the cases cannot drift away from one.
class Coverage {
 public:
  Coverage(std::initializer_list<std::string> paths) {
    for (const std::string& path : paths) counts_[path] = 0;
  }
  void add(const std::string& plan) {
    for (auto& [path, count] : counts_) count += plan.find(path) != std::string::npos;
  }
  void expect_each(int least) const {
    for (const auto& [path, count] : counts_) EXPECT_GE(count, least) << path;
  }

 private:
  std::map<std::string, int> counts_;
};

class LargePaths : public testing::Test {
  WithLowThresholds low_;
};

TEST_F(LargePaths, OfReductions) {
  Random random(1);
  Coverage coverage({"separate chunks", "3 workers", "fetching ahead", "far ahead", "in place",
                     "short slices", "rows ", "bridged"});
  for (int i = 0; i < 300; ++i) {
    const WithThreads threads(random.pick({1, 2, 3}));
    const DType dtype = random.pick({kFloat32, kFloat64, kDTypes[i % kDTypes.size()]});
    const Array x = random.any_array(dtype, random.shape(500 + random.below(8000)));
    const Dims axes = random.axes(x.rank());
    const std::array reductions = {kSum, kArgMax, kReductions[i % kReductions.size()]};
    ASSERT_TRUE(reduces_rightly(reductions, x, axes));
    coverage.add(ReducePlan(kArgMax, x, Axes(axes), result_for(kArgMax, x, axes)).describe());
  }
  coverage.expect_each(5);
}

TEST_F(LargePaths, OfTransposes) {
  Random random(2);
  Coverage coverage(
      {"streamed in runs", "streamed in tiles", "wrapping", "buffered", "fetching ahead"});
  for (int i = 0; i < 600; ++i) {
    const WithThreads threads(random.pick({1, 2, 3}));
    const DType dtype = random.pick({kUint8, kUint16, kUint32, kUint64});
    const int64_t line = 64 / size_of(dtype);
    // Rows that are whole cache lines, or not, and that are short enough to wrap, or not.
    const bool is_matrix = random.one_in(2);
    const int64_t rows = line * (1 + random.below(7)) + random.pick({0, 1}) * random.below(line);
    const Dims shape = is_matrix ? Dims{1 + random.below(3), rows, line + random.below(120)}
                                 : random.shape(1000 + random.below(20'000));
    const Dims order = is_matrix ? Dims{0, 2, 1} : random.permutation(shape.size());
    const Layout in = random.one_in(4) ? random.input_layout(shape.size()) : Layout();
    const Layout out = random.one_in(4) ? random.output_layout(shape.size())
                                        : Layout{.shift_bytes = random.pick({0, 1, 8, 16, 56})};
    const Array x = random.array(dtype, shape, Content::kSpread, in);
    ASSERT_TRUE(transposes_rightly(x, order, out));
    coverage.add(
        TransposePlan(x, order, Array(dtype, transposed_shape(shape, order), out)).describe());
  }
  coverage.expect_each(20);
}

TEST_F(LargePaths, OfGradients) {
  Random random(3);
  for (int i = 0; i < 240; ++i) {
    const WithThreads threads(random.pick({1, 2, 3}));
    const Reduction reduction = kDifferentiable[i % kDifferentiable.size()];
    const DType dtype = random.pick({kFloat32, kFloat32, kFloat64, kBFloat16});
    const Dims shape = random.shape(1000 + random.below(6000));
    const Dims axes = random.axes(shape.size());
    const Array x = random.array(dtype, shape, Content::kNearOne);
    const Array dy = random.array(dtype, reduced_shape(shape, Axes(axes)), Content::kSpread);
    const Layout out = {.shift_bytes = random.pick({0, 1, 8, 40})};
    ASSERT_TRUE(differentiates_rightly(reduction, x, axes, dy, {}, out));
  }
}

// Slices with no tie, a few with one, and many.
TEST_F(LargePaths, OfTheGradientsOfExtremesDownColumns) {
  Random random(4);
  for (const DType dtype : {kFloat32, kFloat64}) {
    for (const int64_t tied : {0, 2, 90}) {
      for (const Reduction reduction : {kMin, kMax}) {
        const WithThreads threads(random.pick({1, 2, 3}));
        const Layout layout = {.reversed = random.bits()};
        const Array x = random.array(dtype, {30, 10, 7, 13}, Content::kSpread, layout);
        const Real extreme = reduction == kMax ? 1000 : -1000;
        for (int64_t i = 0; i < tied; ++i) {
          const Array slice = x.at(3, i % 13).at(2, i / 13);
          for (const int64_t row : {3, 17})
            slice.at(1, i % 10).at(0, row).set_values({i == 1 ? kNan : extreme});
        }
        const Array dy = random.array(dtype, {7, 13}, Content::kSpread);
        ASSERT_TRUE(differentiates_rightly(reduction, x, {0, 1}, dy, {}, random.output_layout(4)));
      }
    }
  }
}

// No tie, or one in any slab, so that some slabs take one pass and others are done again.
TEST_F(LargePaths, OfTheGradientsOfExtremesAlongRows) {
  Random random(6);
  for (int i = 0; i < 90; ++i) {
    const WithThreads threads(random.pick({1, 2, 3}));
    const Reduction reduction = random.pick({kMin, kMax, kAbsMax});
    const DType dtype = random.pick({kFloat32, kFloat32, kFloat64, kBFloat16});
    const int64_t length = random.pick({3, 10, 49, 150});
    const int64_t rows = 5000 / length + random.below(20);
    const Array x = random.array(dtype, {rows, length}, Content::kNearOne);
    const Real extreme = reduction == kMax ? 1000 : -1000;
    for (int64_t row = 0; row < rows; ++row)
      x.at(0, row).at(1, random.below(length)).set_values({row == 7 ? kNan : extreme});
    for (int64_t tied = random.pick({0, 1, 1, 3}); tied > 0; --tied) {
      const Array slice = x.at(0, random.below(rows));
      slice.at(1, 0).set_values({2 * extreme});
      slice.at(1, length - 1).set_values({2 * extreme});
    }
    const Array dy = random.array(dtype, {rows}, Content::kSpread);
    const Layout out = {.shift_bytes = random.pick({0, 1, 8, 40})};
    ASSERT_TRUE(differentiates_rightly(reduction, x, {1}, dy, {}, out));
  }
}

TEST_F(LargePaths, PassNothingBackThroughAnExtremeThatNoElementEquals) {
  const Array x = Random(5).array(kFloat32, {300, 40}, Content::kSpread);
  const Array y = Array::of(kFloat32, {40}, Values(40, 1000));
  const Array dx(kFloat32, x.shape);
  reduce_backward(kMax, x, {0}, y, y, dx);
  EXPECT_EQ(dx.values(), Values(x.size(), 0));
}

}  // namespace
}  // namespace axfold::test
