// Medians, quantiles and percentiles along any axes, and their gradients. They run on the CPU.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "axfold/context.h"
#include "axfold/view.h"

namespace axfold {

// NumPy's methods, under its names.
enum class QuantileMethod : uint8_t {
  kLinear,
  kLower,
  kHigher,
  kMidpoint,
  kNearest,
  kInvertedCdf,
  kAveragedInvertedCdf,
  kClosestObservation,
  kInterpolatedInvertedCdf,
  kHazen,
  kWeibull,
  kMedianUnbiased,
  kNormalUnbiased,
};

struct QuantileOptions {
  QuantileMethod method = QuantileMethod::kLinear;
  std::optional<ConstView> where = {};  // as in ReduceOptions
};

// The shape of `out` is that of `q`, and then reduced_shape(), with or without keepdims. It may
// overlap the inputs. Its dtype is any float type, or that of `x` if every result is an element of
// `x`, as with kLower. NaN wins, but the forms whose names begin so skip it. A slice with nothing
// in it gives NaN, and is an error if `out` holds integers.
void quantile(const ConstView& x, const ConstView& q, const Axes& axes, const View& out,
              const QuantileOptions& options = {}, const Context& context = {});
void nanquantile(const ConstView& x, const ConstView& q, const Axes& axes, const View& out,
                 const QuantileOptions& options = {}, const Context& context = {});

// The same, with `q` from 0 to 100.
void percentile(const ConstView& x, const ConstView& q, const Axes& axes, const View& out,
                const QuantileOptions& options = {}, const Context& context = {});
void nanpercentile(const ConstView& x, const ConstView& q, const Axes& axes, const View& out,
                   const QuantileOptions& options = {}, const Context& context = {});

// The same, for a `q` of rank 0 that is a half.
void median(const ConstView& x, const Axes& axes, const View& out,
            const QuantileOptions& options = {}, const Context& context = {});
void nanmedian(const ConstView& x, const Axes& axes, const View& out,
               const QuantileOptions& options = {}, const Context& context = {});

// `dy` has the shape of the result, and `dx` that of `x`. All three hold floats. Elements that tie
// share their gradient, and so do the NaNs that made a result NaN.
void quantile_backward(const ConstView& x, const ConstView& q, const Axes& axes,
                       const ConstView& dy, const View& dx, const QuantileOptions& options = {},
                       const Context& context = {});
void nanquantile_backward(const ConstView& x, const ConstView& q, const Axes& axes,
                          const ConstView& dy, const View& dx, const QuantileOptions& options = {},
                          const Context& context = {});

// How that many quantiles would be found. For people; the wording may change.
std::string describe_quantile(const ConstView& x, int64_t quantiles, const Axes& axes,
                              const Context& context = {});

}  // namespace axfold
