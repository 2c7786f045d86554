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
  Coverage coverage({"separate chunks", "3 workers", "fetching ahead", "in strips", "in place"});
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
  Coverage coverage({"streamed in runs", "streamed in tiles", "buffered", "fetching ahead"});
  for (int i = 0; i < 600; ++i) {
    const WithThreads threads(random.pick({1, 2, 3}));
    const DType dtype = random.pick({kUint8, kUint16, kUint32, kUint64});
    const int64_t line = 64 / size_of(dtype);
    // Tiles are streamed only into rows of whole cache lines.
    const bool is_even = random.one_in(2);
    const Dims shape =
        is_even ? Dims{1 + random.below(3), line * (1 + random.below(10)), line + random.below(50)}
                : random.shape(1000 + random.below(20'000));
    const Dims order = is_even ? Dims{0, 2, 1} : random.permutation(shape.size());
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

}  // namespace
}  // namespace axfold::test
