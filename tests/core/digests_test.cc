// Users' bits must not change by accident, on any machine. A change that is meant goes in
// CHANGELOG.md, and the digests that these tests then print go here.
#include <map>

#include "cpu/dispatch.h"
#include "groupings.h"
#include "tensor/text.h"

namespace axfold::test {
namespace {

using Digests = std::map<std::string_view, uint64_t>;

// A reduction whose result is exact needs none: the reference holds it to every bit.
// clang-format off
const Digests kOfResults = {
    {"sum", 0xbd5154f0dba39e41},
    {"mean", 0x5b81f465e6cd7c24},
    {"prod", 0xfdb446a843bf5ce2},
    {"norm_l1", 0x263b510ac1a9aa7a},
    {"norm_l2", 0x77792a8a0b8b06a5},
    {"sum_squares", 0x1cf4748f4215de80},
    {"logsumexp", 0x46d32036a52025eb},
    {"var", 0xff7e667d4839b1f5},
    {"std", 0x5f1946835c9b734c},
    {"nansum", 0xef7e626638ff01f8},
    {"nanmean", 0x9efc727ddd6d954a},
    {"nanvar", 0x5fced67f8451d7f9},
    {"nanstd", 0x15b47b0b73a88634},
    {"moments", 0xd6c23eb16b32d5c6},
    {"nanmoments", 0x301dd486b5df3922},
    {"nanprod", 0x32869b135b314ad0},
};

const Digests kOfGroups = {
    {"sum", 0xe6e0ff1210ae030e},
    {"nanmean", 0x966f5e1d2357f54d},
    {"var", 0xe9ad88a74ee066db},
    {"prod", 0xab3a8222d756203a},
};

const Digests kOfGradients = {
    {"mean", 0xa73354ff9a37c2a6},
    {"prod", 0x6724b4eac1d4c5be},
    {"max", 0x9d4161eed0626c8c},
    {"norm_l2", 0x24bdbb607f7e9708},
    {"sum_squares", 0x41e1a1cbfd8573d4},
    {"logsumexp", 0x4c7e3db71a39df81},
    {"var", 0xbf950579d0bdd762},
    {"std", 0x21b9d0ded09bffa2},
    {"nanprod", 0xd46fb46875e35516},
    {"nanmean", 0xc06c81ab28312bc0},
    {"nanvar", 0xe2deab0a7884461c},
    {"nanstd", 0xc688ea670ffb967b},
};

const Digests kOfWeighted = {
    {"sum", 0xf3f38d28f857d169},
    {"nanmean", 0xa9883e26725ff746},
    {"var", 0x12389488c159ae38},
};

const Digests kOfMaps = {
    {"cumsum", 0x2463a573fb462421},
    {"softmax", 0x1dd4d32bd8daa2e9},
    {"log_softmax", 0x3a9db801f84f4a26},
};
// clang-format on

struct Case {
  Array x;
  Dims axes;
};

// Every dtype and content; every short row and column; and layouts long enough for chunks.
const std::vector<Case>& cases() {
  static const std::vector<Case> all = [] {
    Random random(1);
    std::vector<Case> made;
    for (const DType dtype : kDTypes) {
      for (const Content content : {Content::kSpread, Content::kNearOne, Content::kSpecial}) {
        const Array x = random.array(dtype, {11, 301}, content);
        for (const Dims& axes : {Dims{0}, Dims{1}, Dims{0, 1}}) made.push_back({x, axes});
      }
    }
    for (const DType dtype : {kFloat32, kFloat64}) {
      for (int64_t length = 1; length <= 270; ++length) {
        made.push_back({random.cancelling(dtype, {3, length}), {1}});
        made.push_back({random.cancelling(dtype, {length, 3}), {0}});
      }
      for (int i = 0; i < 40; ++i) {
        const Dims shape = random.shape(i % 8 == 0 ? 100'000 : 5000);
        const Layout layout = random.input_layout(shape.size());
        const Array x = i % 2 == 0 ? random.cancelling(dtype, shape, layout)
                                   : random.array(dtype, shape, Content::kNearOne, layout);
        made.push_back({x, random.axes(shape.size())});
      }
    }
    return made;
  }();
  return all;
}

void expect_digests(const Digests& stored, const auto& compute) {
  for (const auto& [name, expected] : stored) {
    if ((name == "logsumexp" || name.ends_with("softmax")) && rounds_differently(kLogSumExp))
      continue;
    uint64_t digest = 0;
    for (const Case& one : cases()) {
      for (const uint64_t element : compute(name, one)) digest = Random(digest ^ element).bits();
    }
    EXPECT_EQ(digest, expected) << text("{\"", name, "\", 0x", std::hex, digest, "},");
  }
}

TEST(Digests, AreStoredForEveryReductionWhoseOrderMatters) {
  for (const Row& row : all_rows()) {
    const bool is_exact = cpu::reducer_named(row.name, kFloat32).order_free;
    EXPECT_TRUE(is_exact || kOfResults.contains(row.name)) << "add {\"" << row.name << "\", 0}";
  }
}

TEST(Digests, OfResults) {
  expect_digests(kOfResults, [](std::string_view name, const Case& one) {
    return reduced_bits(reduction_named(name), one.x, one.axes);
  });
}

TEST(Digests, WithWeights) {
  expect_digests(kOfWeighted, [](std::string_view name, const Case& one) {
    const Array weights = Random(3).array(one.x.dtype, one.x.shape, Content::kNearOne);
    return promised_bits(reduced(reduction_named(name), one.x, one.axes, {.weights = weights}));
  });
}

TEST(Digests, OfScansAndSoftmaxes) {
  expect_digests(kOfMaps, [](std::string_view name, const Case& one) {
    if (!is_float(one.x.dtype) || one.axes.empty()) return Bits();
    const Array out(one.x.dtype, one.x.shape);
    if (name == "cumsum") cumsum(one.x, one.axes[0], out);
    if (name == "softmax") softmax(one.x, Axes(one.axes), out);
    if (name == "log_softmax") log_softmax(one.x, Axes(one.axes), out);
    return promised_bits(out);
  });
}

TEST(Digests, OfGroups) {
  expect_digests(kOfGroups, [](std::string_view name, const Case& one) {
    if (one.x.rank() == 0 || one.x.size() < 1000) return Bits();
    Random random(one.x.size());
    const RandomGroups groups(random, one.x.shape);
    if (element_count(groups.result_shape) > 100'000) return Bits();
    return promised_bits(groups.reduced(reduction_named(name), one.x));
  });
}

TEST(Digests, OfGradients) {
  expect_digests(kOfGradients, [](std::string_view name, const Case& one) {
    if (!is_float(one.x.dtype)) return Bits();
    const Array dy = Random(2).cancelling(one.x.dtype, reduced_shape(one.x.shape, Axes(one.axes)));
    return promised_bits(gradient(reduction_named(name), one.x, one.axes, dy));
  });
}

}  // namespace
}  // namespace axfold::test
