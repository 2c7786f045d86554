// Every kernel whose order of arithmetic matters, against the scalar model, bit for bit.
#include <cstring>

#include "api/recipe.h"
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

#include "all_families.h"

namespace axfold::test {
namespace {

using reducers::Lane;

// The bits of reducer R's results, by the model. Its input is converted to T.
template <class R, class T>
Bits modelled(const Array& x, const Dims& axes) {
  model::Axes reduced;
  Array firsts = x;
  for (const int64_t axis : axes) {
    reduced.push_back({x.shape[axis], x.byte_strides[axis]});
    firsts.shape[axis] = 1;
  }
  const int64_t bytes = size_of(x.dtype);
  Bits results[2];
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
    const auto result = R::finish(state, {static_cast<double>(model::count_of(reduced)), 0});
    using Raw = reducers::Unsigned<sizeof(T)>;
    if constexpr (reducers::kResults<R> == 2) {
      results[0].push_back(reducers::reinterpreted<Raw>(result.first));
      results[1].push_back(reducers::reinterpreted<Raw>(result.second));
    } else {
      results[0].push_back(reducers::reinterpreted<Raw>(result));
    }
  }
  results[0].insert(results[0].end(), results[1].begin(), results[1].end());
  const Array all(dtype_of<T>(), {std::ssize(results[0])});
  all.set_bits(results[0]);
  return promised_bits(all);
}

// Runs the model with the reducer of that name, unless its order is free.
template <class T>
struct Modeller : reducers::Reader {
  std::string_view wanted;
  const Array& x;
  const Dims& axes;
  std::optional<Bits>& bits;

  void reducers(auto... entries) { (consider(entries), ...); }
  void hot_reducers(auto... entries) { reducers(entries...); }

  template <template <class> class R>
  void consider(reducers::Named<R> entry) {
    // What gives another type than T serves another reduction, and has no row.
    using Result = decltype(R<Lane<T>>::finish(R<Lane<T>>::start(), {}));
    if constexpr (!R<Lane<T>>::kOrderFree && !R<Lane<T>>::kWeighed &&
                  sizeof(Result) == reducers::kResults<R<Lane<T>>> * sizeof(T)) {
      if (entry.name == wanted) bits = modelled<R<Lane<T>>, T>(x, axes);
    }
  }
};

template <class... Families>
struct Model {
  static std::optional<Bits> bits_of(Reduction reduction, const Array& x, const Dims& axes) {
    const Recipe recipe = recipe_for(reduction, x.dtype, 2, {});
    std::optional<Bits> bits;
    with_type(recipe.reads, [&]<class T>(T /*zero*/) {
      Modeller<T> modeller{{}, recipe.reducer, x, axes, bits};
      (Families::template list<T>(modeller), ...);
    });
    return bits;
  }
};

void expect_model(const Array& x, const Dims& axes) {
  int compared = 0;
  for (const Row& row : all_rows()) {
    const Reduction reduction = reduction_named(row.name);
    const auto expected = reducers::WithFamilies<Model>::bits_of(reduction, x, axes);
    if (!expected) continue;
    ++compared;
    EXPECT_TRUE(on_every_target([&] {
      if (rounds_differently(reduction)) return testing::AssertionSuccess();
      return same_bits(reduced_bits(reduction, x, axes), *expected);
    })) << text(row.name, " over ", axes, " of ", x.describe());
  }
  EXPECT_GT(compared, 0);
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

TEST(Order, AboutTheLongestPlainRow) {
  Random random(6);
  for (const DType dtype : {kFloat16, kFloat32, kFloat64}) {
    for (const int64_t length : {4081, 4095, 4096, 4097}) {
      expect_model(random.cancelling(dtype, {2, length}, {.swapped = length == 4095}), {1});
    }
  }
}

TEST(Order, OfManyShortSlices) {
  Random random(7);
  for (int64_t length = 1; length <= 130 && !HasFailure(); length += 1 + length / 12) {
    const DType dtype = random.pick({kBFloat16, kFloat32, kFloat32, kFloat64});
    expect_model(random.cancelling(dtype, {70, length}), {1});
    expect_model(random.cancelling(dtype, {length, 70}), {0});
    expect_model(random.cancelling(dtype, {33, length, 5}), {1});
  }
}

TEST(Order, OfShortRunsWithOutputsBetweenTheirSteps) {
  Random random(8);
  for (const int64_t run : {16, 26, 63, 64, 70}) {
    for (const int64_t width : {16, 17}) {
      expect_model(random.cancelling(kFloat32, {20, 2, run, width}), {0, 2});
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
    if (x.size() > 1 && random.one_in(4)) x.at(0, 0).set_values(Values(x.size(), kNan));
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

TEST(Order, OfIntegersThatAreReadAsFloats) {
  Random random(5);
  for (int i = 0; i < 60 && !HasFailure(); ++i) {
    const Array x =
        random.any_array(random.pick({kInt8, kUint16, kInt32, kInt64}), random.shape(2000));
    expect_model(x, random.axes(x.rank()));
  }
}

TEST(Order, OwesNothingToTheThresholds) {
  const WithLowThresholds low;
  Random random(4);
  expect_model_of_random_cases(random, 200, 12'000);
}

}  // namespace
}  // namespace axfold::test
