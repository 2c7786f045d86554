#include "checks.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "cpu/dispatch.h"
#include "plan/tuning.h"
#include "tensor/layout.h"
#include "tensor/text.h"

namespace axfold::test {
namespace {

AssertionResult failure(const auto&... pieces) {
  return testing::AssertionFailure() << text(std::setprecision(18), pieces...);
}

AssertionResult and_no_stray_write(AssertionResult verdict, const Array& out) {
  if (verdict && !out.gaps_are_untouched()) verdict = failure("a write fell between elements");
  return verdict ? verdict : verdict << "\nin " << out.describe();
}

// The elements of `x`, gathered so that each slice lies in one piece.
struct Slices {
  Values elements;
  int64_t count;
  int64_t length = 1;
  bool has_wide_integers;

  Slices(const Array& x, const Dims& axes)
      : elements(by_slice(x, axes).values()),
        count(element_count(reduced_shape(x.shape, Axes(axes)))),
        has_wide_integers(x.dtype == kInt64 || x.dtype == kUint64) {
    for (const int64_t axis : axes) length *= x.shape[axis];
  }

  Slice operator[](int64_t i) const { return Slice(elements).subspan(i * length, length); }

  // Nothing, if the reduction must refuse.
  std::optional<std::vector<Expected>> expect(Reduction reduction, DType result,
                                              double correction = 0) const {
    if (length == 0 && !exact(reduction, result, {})) return std::nullopt;
    std::vector<Expected> results;
    results.reserve(count);
    Values slice;
    for (int64_t i = 0; i < count; ++i) {
      slice.assign((*this)[i].begin(), (*this)[i].end());
      if (has_wide_integers && result == kFloat64) {  // they become floats first, as in NumPy
        for (Real& element : slice) element = rounded(result, element);
      }
      const std::optional<Expected> one = exact(reduction, result, slice, correction);
      if (!one) return std::nullopt;
      results.push_back(*one);
    }
    return results;
  }
};

}  // namespace

AssertionResult on_every_target(const std::function<AssertionResult()>& check) {
  const cpu::Target before = cpu::active_target();
  AssertionResult verdict = testing::AssertionSuccess();
  for (const cpu::Target& target : cpu::usable_targets()) {
    cpu::activate_target(target);
    verdict = check();
    if (verdict) continue;
    verdict << "\non " << target.name << " with " << get_num_threads() << " threads";
    break;
  }
  cpu::activate_target(before);
  return verdict;
}

bool rounds_differently(Reduction reduction) {
  return reduction == kLogSumExp && cpu_target() == "baseline";
}

WithLowThresholds::WithLowThresholds() {
  tuning::thresholds = {.bytes_per_worker = 1024,
                        .task_bytes = 2048,
                        .near_bytes = 1024,
                        .far_bytes = 16'384,
                        .state_bytes = 2048,
                        .column_run_bytes = 256,
                        .staged_block_bytes = 2048,
                        .strip_bytes = 1024,
                        .direct_block_bytes = 4096,
                        .pass_bytes = 1024,
                        .streaming_bytes = 2048,
                        .streamed_tiles_bytes = 2048,
                        .streamed_row_bytes = 320,
                        .streamed_width_bytes = 64,
                        .wrapped_columns = 40,
                        .buffering_bytes = 8192,
                        .streamed_run_bytes = 128,
                        .cached_block = {128, 128, 1024},
                        .buffered_block = {256, 256, 4096},
                        .streamed_block = {256, 256, 8192},
                        .staged_map_bytes = 2048,
                        .direct_map_bytes = 8192,
                        .slab_bytes = 8192,
                        .least_slab_outputs = 4,
                        .large_gradient_bytes = 8192,
                        .own_slab_bytes = 1024,
                        .least_placed_slice = 4,
                        .scan_block_bytes = 2048,
                        .softmax_block_bytes = 1024,
                        .scan_round_bytes = 4096,
                        .exact_slab_outputs = 16,
                        .batch_bytes = 1024,
                        .wave_bytes = 4096,
                        .least_range_groups = 20};
}

WithLowThresholds::~WithLowThresholds() { tuning::thresholds = {}; }

Array result_for(Reduction reduction, const ConstView& x, const Dims& axes,
                 const ReduceOptions& options, const Layout& layout) {
  return {result_dtype(reduction, x.dtype, options), reduced_shape(x.shape, Axes(axes)), layout};
}

Array reduced(Reduction reduction, const ConstView& x, const Dims& axes,
              const ReduceOptions& options, const Context& context) {
  Array out = result_for(reduction, x, axes, options);
  reduce(reduction, x, Axes(axes), out, options, context);
  return out;
}

Array gradient(Reduction reduction, const Array& x, const Dims& axes, const Array& dy,
               const BackwardOptions& options) {
  Array dx(x.dtype, x.shape);
  const Array y = reduced(reduction, x, axes, {options.correction});
  reduce_backward(reduction, x, Axes(axes), y, dy, dx, options);
  return dx;
}

Bits promised_bits(const Array& array) {
  Bits bits = array.bits();
  if (!is_float(array.dtype)) return bits;
  const uint64_t infinity = encode(array.dtype, kInfinity);
  const uint64_t sign = encode(array.dtype, -0.0L);
  std::ranges::replace_if(
      bits, [&](uint64_t element) { return (element & ~sign) > infinity; }, ~uint64_t{0});
  return bits;
}

Bits reduced_bits(Reduction reduction, const ConstView& x, const Dims& axes,
                  const Context& context) {
  try {
    if (!row_of(reduction).parts) return promised_bits(reduced(reduction, x, axes, {}, context));
    const Array first = result_for(reduction, x, axes);
    const Array second = result_for(reduction, x, axes);
    reduce(reduction, x, Axes(axes), {first, second}, {}, context);
    Bits bits = promised_bits(first);
    for (const uint64_t element : promised_bits(second)) bits.push_back(element);
    return bits;
  } catch (const ValueError&) {
    if (row_of(reduction).typing != Typing::kIndex) throw;
    return {};
  }
}

std::optional<std::vector<Expected>> expected_results(Reduction reduction, const Array& x,
                                                      const Dims& axes, DType result) {
  return Slices(x, axes).expect(reduction, result);
}

AssertionResult same_bits(const Bits& actual, const Bits& expected) {
  if (actual == expected) return testing::AssertionSuccess();
  if (actual.size() != expected.size()) return failure("only one call gave a result");
  const auto [got, wanted] = std::ranges::mismatch(actual, expected);
  return failure("element ", got - actual.begin(), std::hex, " is ", *got, "; expected ", *wanted);
}

AssertionResult matches(const Array& actual, const std::vector<Expected>& expected) {
  const Values values = actual.values();
  if (values.size() != expected.size()) return failure("there are ", values.size(), " elements");
  for (size_t i = 0; i < values.size(); ++i) {
    if (expected[i].admits(actual.dtype, values[i])) continue;
    return failure("element ", i, " is ", values[i], "; expected ", expected[i].value, " within ",
                   expected[i].tolerance);
  }
  return testing::AssertionSuccess();
}

AssertionResult reduces_rightly(std::span<const Reduction> reductions, const Array& x,
                                const Dims& axes, const ReduceOptions& options, const Layout& out) {
  Slices slices(x, axes);
  if (options.dtype) {
    for (Real& element : slices.elements) element = rounded(*options.dtype, element);
  }
  for (const Reduction reduction : reductions) {
    const Array y = result_for(reduction, x, axes, options, out);
    const auto expected = slices.expect(reduction, y.dtype, options.correction);
    const Bits untouched = y.bits();
    Bits verified;
    AssertionResult verdict = on_every_target([&] {
      y.wipe();
      try {
        reduce(reduction, x, Axes(axes), y, options);
      } catch (const ValueError& error) {
        return expected ? failure(error.what()) : same_bits(y.bits(), untouched);
      }
      if (!expected) return failure("expected a ValueError");
      Bits bits = promised_bits(y);
      AssertionResult right = verified.empty() || rounds_differently(reduction)
                                  ? matches(y, *expected)
                                  : same_bits(bits, verified);
      verified = std::move(bits);
      return and_no_stray_write(right, y);
    });
    if (!verdict) {
      return verdict << text("\nfor ", name_of(reduction), " over ", axes, " of ", x.describe());
    }
  }
  return testing::AssertionSuccess();
}

AssertionResult pairs_rightly(const Array& x, const Dims& axes, const Layout& out,
                              double correction) {
  for (const Reduction pair : kPairs) {
    const auto [one, other] = parts_of(pair);
    const Array first = result_for(pair, x, axes, {}, out);
    const Array second = result_for(pair, x, axes, {}, out);
    const Slices slices(x, axes);
    const auto firsts = slices.expect(one, first.dtype, correction);
    const auto seconds = slices.expect(other, first.dtype, correction);
    AssertionResult verdict = on_every_target([&] {
      first.wipe();
      second.wipe();
      try {
        reduce(pair, x, Axes(axes), {first, second}, {correction});
      } catch (const ValueError& error) {
        return firsts && seconds ? failure(error.what()) : testing::AssertionSuccess();
      }
      if (!firsts || !seconds) return failure("expected a ValueError");
      const AssertionResult right = and_no_stray_write(matches(first, *firsts), first);
      return right ? and_no_stray_write(matches(second, *seconds), second) : right;
    });
    if (!verdict) {
      return verdict << text("\nfor ", name_of(pair), " over ", axes, " of ", x.describe());
    }
  }
  return testing::AssertionSuccess();
}

AssertionResult transposes_rightly(const Array& x, const Dims& permutation, const Layout& out) {
  const Bits expected = x.permuted(permutation).bits();
  const Array y(x.dtype, transposed_shape(x.shape, permutation), out);
  AssertionResult verdict = on_every_target([&] {
    y.wipe();
    transpose(x, permutation, y);
    return and_no_stray_write(same_bits(y.bits(), expected), y);
  });
  return verdict ? verdict : verdict << text("\nfor axes ", permutation, " of ", x.describe());
}

AssertionResult differentiates_rightly(Reduction reduction, const Array& x, const Dims& axes,
                                       const Array& dy, const BackwardOptions& options,
                                       const Layout& out) {
  const Slices slices(x, axes);
  const Values results = reduced(reduction, x, axes, {options.correction}).values();
  const Array y = Array::of(x.dtype, dy.shape, results, {.fence = out.fence});
  const Values dys = dy.values();
  std::vector<Expected> expected;
  for (int64_t i = 0; i < slices.count && slices.length > 0; ++i) {
    const auto more = exact_gradient(reduction, x.dtype, slices[i], dys[i], options);
    expected.insert(expected.end(), more.begin(), more.end());
  }
  const Array dx(x.dtype, x.shape, out);
  Bits verified;
  AssertionResult verdict = on_every_target([&] {
    dx.wipe();
    reduce_backward(reduction, x, Axes(axes), y, dy, dx, options);
    Bits bits = promised_bits(dx);
    AssertionResult right = verified.empty() || rounds_differently(reduction)
                                ? matches(by_slice(dx, axes), expected)
                                : same_bits(bits, verified);
    verified = std::move(bits);
    return and_no_stray_write(right, dx);
  });
  return verdict ? verdict
                 : verdict << text("\nfor the gradient of ", name_of(reduction), " over ", axes,
                                   " of ", x.describe(), ", dy ", dy.describe());
}

}  // namespace axfold::test
