// What only a C++ caller can get wrong. The Python tests cover the mistakes that both can make.

#include "checks.h"

namespace axfold::test {
namespace {

class Errors : public testing::Test {
 protected:
  template <class Exception>
  AssertionResult refuses(std::string_view words, const std::function<void()>& call) const {
    const Bits before = out_.bits();
    try {
      call();
    } catch (const Exception& error) {
      if (std::string_view(error.what()).find(words) == std::string_view::npos) {
        return testing::AssertionFailure() << "the message is: " << error.what();
      }
      return same_bits(out_.bits(), before);
    }
    return testing::AssertionFailure() << "nothing was thrown";
  }

  const Array x_ = Random(1).array(kFloat32, {3, 3}, Content::kSpread);
  const Array out_{kFloat32, {3, 3}};
  const Array row_ = out_.at(0, 0);
};

TEST_F(Errors, Axes) {
  EXPECT_TRUE(refuses<AxisError>("sum: axis 2 is out of range for shape (3, 3); expected -2..1",
                                 [&] { reduce(kSum, x_, {2}, row_); }));
  EXPECT_TRUE(refuses<AxisError>("axis", [&] { reduce(kSum, x_, {INT64_MIN}, row_); }));
  EXPECT_TRUE(refuses<ValueError>("twice", [&] { reduce(kSum, x_, {0, -2}, row_); }));
  EXPECT_TRUE(refuses<ValueError>("permutation", [&] { transpose(x_, {0, 0}, out_); }));
  EXPECT_TRUE(refuses<ValueError>("64", [] { Dims(std::vector<int64_t>(kMaxRank + 1, 1)); }));
}

TEST_F(Errors, MalformedViews) {
  for (const ConstView& x :
       {ConstView(x_.data, kFloat32, {3, -3}, {12, 4}), ConstView(x_.data, kFloat32, {3, 3}, {12}),
        ConstView(x_.data, kFloat32, {3, 3}, {INT64_MIN, 4}),
        ConstView(x_.data, kFloat32, {INT64_MAX, 3}, {0, 4})}) {
    EXPECT_TRUE(refuses<ValueError>("x has shape", [&] { reduce(kSum, x, {0}, row_); }));
    EXPECT_TRUE(refuses<ValueError>("x has shape", [&] { transpose(x, {1, 0}, out_); }));
    EXPECT_TRUE(refuses<ValueError>("x has shape",
                                    [&] { reduce_backward(kMax, x, {0}, row_, row_, out_); }));
  }
  const View repeating(out_.data, kFloat32, {3}, {0});
  EXPECT_TRUE(refuses<ValueError>("overlap", [&] { reduce(kSum, x_, {0}, repeating); }));
}

TEST_F(Errors, AnOutputIsRefusedJustIfItsElementsOverlap) {
  Random random(1);
  std::array<int16_t, 512> memory{};
  for (int trial = 0; trial < 3000; ++trial) {
    View out(&memory[256], kInt16, {}, {});
    std::vector<int64_t> offsets = {0};
    for (int axis = 0; axis < 3; ++axis) {
      out.shape.push_back(1 + random.below(4));
      out.byte_strides.push_back(random.below(61) - 30);
      const int64_t before = std::ssize(offsets);
      for (int64_t i = 0; i < before * (out.shape.back() - 1); ++i) {
        offsets.push_back(offsets[i] + out.byte_strides.back());
      }
    }
    std::ranges::sort(offsets);
    const auto meet = [](int64_t low, int64_t high) { return high - low < 2; };
    const auto write = [&] { reduce(kMax, Array(kInt16, out.shape), {}, out); };
    if (std::ranges::adjacent_find(offsets, meet) == offsets.end()) {
      ASSERT_NO_THROW(write()) << "trial " << trial;
    } else {
      ASSERT_TRUE(refuses<ValueError>("overlap", write)) << "trial " << trial;
    }
  }
}

TEST_F(Errors, NullData) {
  const View null(nullptr, kFloat32, {3, 3});
  const std::array<ConstView, 1> weights = {null};
  const View scales(out_.data, kFloat32, {3});
  for (const auto& call : std::initializer_list<std::function<void()>>{
           [&] { reduce(kSum, null, {0}, row_); },
           [&] { reduce(kSum, x_, {}, null); },
           [&] { minmax(x_, {}, out_, null); },
           [&] {
             transpose(null, {1, 0}, out_);
           },
           [&] { reduce_backward(kMax, null, {0}, x_.at(0, 0), x_.at(0, 0), out_); },
           [&] { equalization_scale(x_, weights, scales); },
       }) {
    EXPECT_TRUE(refuses<ValueError>("null", call));
  }
}

TEST_F(Errors, NumbersThatAreNotInAnEnum) {
  const ConstView unknown(x_.data, static_cast<DType>(99), {3, 3}, {12, 4});
  EXPECT_TRUE(refuses<DTypeError>("99", [&] { reduce(kSum, unknown, {0}, row_); }));
  EXPECT_TRUE(
      refuses<ValueError>("99", [&] { reduce(static_cast<Reduction>(99), x_, {0}, row_); }));
}

TEST_F(Errors, Options) {
  EXPECT_TRUE(refuses<DTypeError>("max: dtype is float32",
                                  [&] { reduce(kMax, x_, {0}, row_, {.dtype = kFloat32}); }));
  EXPECT_TRUE(refuses<ValueError>("1..1024", [] { set_num_threads(0); }));
}

TEST_F(Errors, PairsNeedSeparateOutputsOfOneLayout) {
  EXPECT_TRUE(refuses<ValueError>("separate", [&] { minmax(x_, {0}, row_, row_); }));
  const Array column = out_.at(1, 0).permuted({1, 0});
  EXPECT_TRUE(refuses<ValueError>("strides", [&] { moments(x_, {0}, out_.at(0, 1), column); }));
}

TEST_F(Errors, Gradients) {
  const Array y = x_.at(0, 0);
  EXPECT_TRUE(refuses<ValueError>("argmax has no gradient",
                                  [&] { reduce_backward(kArgMax, x_, {0}, y, y, out_); }));
  EXPECT_TRUE(
      refuses<ValueError>("dy has shape", [&] { reduce_backward(kMax, x_, {0}, y, x_, out_); }));
  const Array whole(kInt32, {3, 3});
  EXPECT_TRUE(refuses<DTypeError>("expected a float type", [&] {
    reduce_backward(kNormL2, whole, {}, whole, whole, Array(kInt32, {3, 3}));
  }));
}

}  // namespace
}  // namespace axfold::test
