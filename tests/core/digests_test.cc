// Users' bits must not change by accident, on any machine. A change that is meant goes in
// CHANGELOG.md, and the digests that these tests then print go here.
#include <map>

#include "checks.h"
#include "cpu/dispatch.h"
#include "tensor/text.h"

namespace axfold::test {
namespace {

using Digests = std::map<std::string_view, uint64_t>;

// A reduction whose result is exact needs none: the reference holds it to every bit.
// clang-format off
const Digests kOfResults = {
    {"sum", 0xba1aab191b8ebb33},
    {"mean", 0xd522078c0465924e},
    {"prod", 0xdb1d395ffe9aed20},
    {"norm_l1", 0x801a2123368d95ae},
    {"norm_l2", 0x29a9a58d52cca51e},
    {"sum_squares", 0xda3d7b620e3b9c49},
    {"logsumexp", 0xb54af48010fbdd96},
    {"var", 0xf6534343bfbadd1e},
    {"std", 0xb057bc809b81a6bf},
    {"nansum", 0x3cf5b412065b9ec9},
    {"nanmean", 0x454c8992be363558},
    {"nanvar", 0xf62449ebf4e51589},
    {"nanstd", 0x34ef691743941ade},
    {"moments", 0xfb60dec5948190df},
    {"nanmoments", 0x82b75389e9c96b7a},
    {"nanprod", 0xa47f02f8ca80a95b},
};

const Digests kOfGradients = {
    {"mean", 0xa73354ff9a37c2a6},
    {"prod", 0x18c6b2807a036657},
    {"max", 0x9d4161eed0626c8c},
    {"norm_l2", 0xcb82df765246a7f1},
    {"sum_squares", 0x41e1a1cbfd8573d4},
    {"logsumexp", 0xe18f73ed52e44503},
    {"var", 0x590814dee73f8da8},
    {"std", 0xebd75dd7435452d5},
    {"nanprod", 0x5a5d0b0ee63ce2c5},
    {"nanmean", 0xc06c81ab28312bc0},
    {"nanvar", 0x8fde16373b5e6fe2},
    {"nanstd", 0x05d076c52be4d018},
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
    if (name == "logsumexp" && rounds_differently(kLogSumExp)) continue;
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

TEST(Digests, OfGradients) {
  expect_digests(kOfGradients, [](std::string_view name, const Case& one) {
    if (!is_float(one.x.dtype)) return Bits();
    const Array dy = Random(2).cancelling(one.x.dtype, reduced_shape(one.x.shape, Axes(one.axes)));
    return promised_bits(gradient(reduction_named(name), one.x, one.axes, dy));
  });
}

}  // namespace
}  // namespace axfold::test
