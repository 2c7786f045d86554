// An array that is cut into chunks, folded and merged, against the reference for the whole.

#include <algorithm>

#include "api/chunked_reduction.h"
#include "checks.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold::test {
namespace {

using Bytes = std::vector<std::byte>;

std::vector<ChunkedReduction::Partial> views_of(std::span<const Bytes> partials) {
  return {partials.begin(), partials.end()};
}

// `x` is cut along the first of `axes`, at `edges`. All chunks but the last are merged beforehand.
std::vector<Array> in_chunks(Reduction reduction, const Array& x, const Dims& axes,
                             std::span<const int64_t> edges) {
  const int axis = static_cast<int>(axes[0]);
  const ChunkedReduction chunked(reduction, x, Axes(axes), {}, {}, x.size());
  std::vector<Bytes> folded;
  for (size_t i = 1; i < edges.size(); ++i) {
    ConstView chunk = x;
    chunk.data = bytes_of(chunk.data) + edges[i - 1] * x.byte_strides[axis];
    chunk.shape[axis] = edges[i] - edges[i - 1];
    Dims corner = x.shape;
    for (int k = 0; k < x.rank(); ++k) corner[k] = k == axis ? edges[i - 1] : 0;
    chunked.fold(chunk, nullptr, corner,
                 folded.emplace_back(chunked.partial_bytes(chunked.partial_shape(chunk.shape))));
  }
  std::array<Bytes, 2> last = {Bytes(folded[0].size()), folded.back()};
  chunked.merge(views_of(std::span(folded).first(folded.size() - 1)), last[0]);

  std::vector<Array> results;
  cpu::Results outs = {};
  for (int i = 0; i < row_of(reduction).results(); ++i) {
    outs[i] = bytes_of(results.emplace_back(result_for(reduction, x, axes)).data);
  }
  chunked.finish(views_of(last), outs);
  return results;
}

AssertionResult merges_rightly(Reduction reduction, const Array& x, const Dims& axes,
                               std::span<const int64_t> edges) {
  const DType dtype = result_dtype(reduction, x.dtype);
  const auto [one, other] = parts_of(reduction);
  const auto firsts = expected_results(one, x, axes, dtype);
  const auto seconds = expected_results(other, x, axes, dtype);
  return on_every_target([&] {
    try {
      const std::vector<Array> results = in_chunks(reduction, x, axes, edges);
      if (!firsts || !seconds) return testing::AssertionFailure() << "expected a ValueError";
      const AssertionResult right = matches(results.front(), *firsts);
      return right ? matches(results.back(), *seconds) : right;
    } catch (const ValueError& error) {
      return AssertionResult(!firsts) << error.what();
    }
  });
}

class Chunked : public testing::TestWithParam<DType> {};
INSTANTIATE_TEST_SUITE_P(Each, Chunked, testing::ValuesIn(kDTypes), kNamedByValue);

TEST_P(Chunked, KeepsTheBoundsOfTheWhole) {
  Random random(300 + static_cast<int>(GetParam()));
  for (int i = 0; i < (is_float(GetParam()) ? 40 : 10); ++i) {
    const Array x = random.any_array(GetParam(), random.shape(1 + random.below(1500)));
    const Dims axes = random.axes(x.rank());
    if (axes.empty()) continue;
    const int64_t extent = x.shape[static_cast<int>(axes[0])];
    std::array<int64_t, 5> edges = {0, extent};  // two that fall together give an empty chunk
    std::generate(edges.begin() + 2, edges.end(), [&] { return random.below(extent); });
    std::ranges::sort(edges);
    for (const Row& row : all_rows()) {
      ASSERT_TRUE(merges_rightly(reduction_named(row.name), x, axes, edges))
          << text(row.name, " over ", axes, " of ", x.describe());
    }
  }
}

TEST(Partials, OfOtherSlicesOrCutShortAreRefused) {
  const Array x(kFloat32, {4, 3});
  const Array wider(kFloat32, {4, 5});
  const ChunkedReduction chunked(kSum, x, {0}, {}, {}, 4);
  std::array partials = {Bytes(chunked.partial_bytes(chunked.partial_shape(x.shape))),
                         Bytes(chunked.partial_bytes(chunked.partial_shape(wider.shape)))};
  chunked.fold(x, nullptr, {}, partials[0]);
  chunked.fold(wider, nullptr, {}, partials[1]);
  EXPECT_THROW(chunked.result_shape(views_of(partials)), ValueError);
  for (const size_t size : {partials[0].size() - 1, size_t{3}}) {
    partials[1] = partials[0];
    partials[1].resize(size);
    EXPECT_THROW(chunked.result_shape(views_of(partials)), ValueError);
  }
}

}  // namespace
}  // namespace axfold::test
