// Runs the library and holds it against the reference.
#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "random.h"
#include "reference.h"

namespace axfold::test {

using testing::AssertionResult;

// Sanitizers bring their own allocator, and limit fork and the address space.
#ifdef AXFOLD_SANITIZED
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

inline constexpr auto kNamedByValue = [](const auto& info) {
  return std::string(name_of(info.param));
};

// Runs `check` on each target that this machine has, best first, until it fails.
AssertionResult on_every_target(const std::function<AssertionResult()>& check);

// Promise 2's one exception: the active target has no fused multiply-add for the exponential.
bool rounds_differently(Reduction reduction);

// Sets the pool's size for a scope.
class WithThreads {
 public:
  explicit WithThreads(int count) { set_num_threads(count); }
  WithThreads(const WithThreads&) = delete;
  WithThreads& operator=(const WithThreads&) = delete;
  ~WithThreads() { set_num_threads(before_); }

 private:
  int before_ = get_num_threads();
};

// For a scope, makes arrays of a few kilobytes take the paths of those of many megabytes.
class WithLowThresholds {
 public:
  WithLowThresholds();
  WithLowThresholds(const WithLowThresholds&) = delete;
  WithLowThresholds& operator=(const WithLowThresholds&) = delete;
  ~WithLowThresholds();
};

Array result_for(Reduction reduction, const ConstView& x, const Dims& axes,
                 const ReduceOptions& options = {}, const Layout& layout = {});
Array reduced(Reduction reduction, const ConstView& x, const Dims& axes,
              const ReduceOptions& options = {}, const Context& context = {});
Array gradient(Reduction reduction, const Array& x, const Dims& axes, const Array& dy,
               const BackwardOptions& options = {});

// With every NaN the same, since payloads are not promised.
Bits promised_bits(const Array& array);
// Those of a reduction's results; none if it refuses.
Bits reduced_bits(Reduction reduction, const ConstView& x, const Dims& axes,
                  const Context& context = {});

// Nothing, if the reduction must refuse. `result` is the dtype of its result.
std::optional<std::vector<Expected>> expected_results(Reduction reduction, const Array& x,
                                                      const Dims& axes, DType result);

AssertionResult same_bits(const Bits& actual, const Bits& expected);
AssertionResult matches(const Array& actual, const std::vector<Expected>& expected);

// These run on every target, and check too that nothing is written between the outputs.
AssertionResult reduces_rightly(std::span<const Reduction> reductions, const Array& x,
                                const Dims& axes, const ReduceOptions& options = {},
                                const Layout& out = {});
AssertionResult pairs_rightly(const Array& x, const Dims& axes, const Layout& out = {},
                              double correction = 0);
AssertionResult transposes_rightly(const Array& x, const Dims& permutation, const Layout& out = {});
AssertionResult differentiates_rightly(Reduction reduction, const Array& x, const Dims& axes,
                                       const Array& dy, const BackwardOptions& options = {},
                                       const Layout& out = {});

}  // namespace axfold::test
