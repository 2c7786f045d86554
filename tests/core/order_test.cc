// Every kernel whose order of arithmetic matters, against the scalar model, bit for bit.
#include <cstring>

#include "checks.h"
#include "order_model.h"
#include "reducers/lane.h"
#include "tensor/layout.h"
#include "tensor/text.h"

// A lane of a 16-bit float converts by the tests' own arithmetic.
namespace axfold::reducers {

template <class To, class T>
requires(std::is_class_v<To> || std::is_class_v<T>) Lane<To> to(Lane<T> a) {
  const test::Real value = test::decode(dtype_of<T>(), reinterpreted<Unsigned<sizeof(T)>>(a.value));
  return reinterpreted<To>(static_cast<Unsigned<sizeof(To)>>(test::encode(dtype_of<To>(), value)));
}

}  // namespace axfold::reducers

#include "reducers/logsumexp.h"
#include "reducers/product.h"
#include "reducers/variance.h"

namespace axfold::test {
namespace {

using reducers::Lane;

// The bits that reducer R gives for each slice, by the model. Its input is converted to T.
template <class R, class T>
Array modelled(const Array& x, const Dims& axes) {
  model::Axes reduced;
  Array firsts = x;
  for (const int64_t axis : axes) {
    reduced.push_back({x.shape[axis], x.byte_strides[axis]});
    firsts.shape[axis] = 1;
  }
  const int64_t bytes = size_of(x.dtype);
  Bits results;
  for (int64_t slice = 0; slice < firsts.size(); ++slice) {
    const std::byte* first = bytes_of(x.data);
    for (int64_t axis = x.rank() - 1, rest = slice; axis >= 0; rest /= firsts.shape[axis--]) {
      first += rest % firsts.shape[axis] * x.byte_strides[axis];
    }
    const auto load = [&](int64_t offset) -> Lane<T> {
      uint64_t raw = 0;
      std::memcpy(&raw, first + offset, bytes);
      if (x.byte_swapped) raw = __builtin_bswap64(raw) >> (64 - 8 * bytes);
      if (x.dtype != dtype_of<T>()) raw = encode(dtype_of<T>(), decode(x.dtype, raw));
      return reducers::reinterpreted<T>(static_cast<reducers::Unsigned<sizeof(T)>>(raw));
    };
    const auto state = model::state_of<typename R::Accumulator>(load, reduced, bytes, sizeof(T));
    const T result = R::finish(state, {static_cast<double>(model::count_of(reduced)), 0}).value;
    results.push_back(reducers::reinterpreted<reducers::Unsigned<sizeof(T)>>(result));
  }
  Array y(dtype_of<T>(), firsts.shape);
  y.set_bits(results);
  return y;
}

template <class T>
void expect_model(const Array& x, const Dims& axes) {
  using namespace reducers;  // NOLINT(google-build-using-namespace): this function lists them
  using V = Lane<T>;
  const auto check = [&]<class R>(Reduction reduction, R /*reducer*/) {
    const Bits expected = promised_bits(modelled<R, T>(x, axes));
    EXPECT_TRUE(on_every_target([&] {
      if (rounds_differently(reduction)) return testing::AssertionSuccess();
      return same_bits(reduced_bits(reduction, x, axes), expected);
    })) << text(name_of(reduction), " over ", axes, " of ", x.describe());
  };
  check(kSum, Sum<V>());
  check(kProd, Product<V>());
  check(kNormL2, NormL2<V>());
  check(kLogSumExp, LogSumExp<V>());
  check(kVar, Variance<V, Nan::kWins>());
  check(kNanMean, NanMean<V>());
}

void expect_model(const Array& x, const Dims& axes) {
  if (x.dtype == kFloat16) expect_model<Float16>(x, axes);
  if (x.dtype == kBFloat16) expect_model<BFloat16>(x, axes);
  if (x.dtype == kFloat32) expect_model<float>(x, axes);
  if (x.dtype == kFloat64) expect_model<double>(x, axes);
}

TEST(Order, OfEveryShortRowAndColumn) {
  Random random(1);
  for (const DType dtype : {kFloat32, kFloat64}) {
    for (int64_t length = 1; length <= 270 && !HasFailure(); ++length) {
      expect_model(random.cancelling(dtype, {3, length}), {1});
      expect_model(random.cancelling(dtype, {length, 3}), {0});
    }
  }
}

void expect_model_of_random_cases(Random& random, int count, int64_t elements) {
  for (int i = 0; i < count && !testing::Test::HasFailure(); ++i) {
    const WithThreads threads(random.pick({1, 2, 3}));
    const DType dtype = random.pick({kFloat16, kBFloat16, kFloat32, kFloat32, kFloat64, kFloat64});
    const Dims shape = random.shape(1 + random.below(elements));
    const Layout layout = random.input_layout(shape.size());
    const Array x = random.one_in(4) ? random.array(dtype, shape, Content::kNearOne, layout)
                                     : random.cancelling(dtype, shape, layout);
    expect_model(x, random.one_in(4) ? all_axes(x.rank()) : random.axes(x.rank()));
  }
}

TEST(Order, OfAnyLayout) {
  Random random(2);
  expect_model_of_random_cases(random, 300, 4000);
}

TEST(Order, OfSlicesWithSeveralChunks) {
  Random random(3);
  expect_model_of_random_cases(random, 40, 100'000);
  expect_model(random.cancelling(kFloat64, {1100, 70}), {0});
}

TEST(Order, OwesNothingToTheThresholds) {
  const WithLowThresholds low;
  Random random(4);
  expect_model_of_random_cases(random, 200, 12'000);
}

}  // namespace
}  // namespace axfold::test
