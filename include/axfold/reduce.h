// Reductions along any axes, and their gradients.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "axfold/context.h"
#include "axfold/view.h"

namespace axfold {

enum class Reduction : uint8_t {
  kSum,
  kMean,
  kProd,
  kMin,
  kMax,
  kAbsMax,
  kNormL1,
  kNormL2,
  kSumSquares,
  kLogSumExp,
  kVar,
  kStd,
  kArgMin,  // over several axes, the flat C-order index within them
  kArgMax,
  kNanSum,  // a form whose name begins so skips NaN
  kNanMean,
  kNanVar,
  kNanStd,
  kNanMin,
  kNanMax,
  kNanArgMin,
  kNanArgMax,
  kMinMax,   // two results: kMin and kMax
  kMoments,  // two results: kMean and kVar
  kNanMinMax,
  kNanMoments,
  kNanProd,
  kAny,
  kAll,
  kCountNonzero,
  kCount,  // of the elements that are not NaN
  kPtp,
};

// The name of the Python function, such as "norm_l2".
std::string_view name_of(Reduction reduction);

using Number = std::variant<int64_t, uint64_t, double>;

// `where` and `weights` broadcast to `x` by NumPy's rule, and are never expanded.
struct ReduceOptions {
  // Variances divide by the count, or the weights' total, less this.
  double correction = 0;
  // For all that add or multiply: each element is converted to this, and the result has it.
  std::optional<DType> dtype = {};
  // Of bools or integers. An element has no effect where this is 0, but an index still counts it.
  std::optional<ConstView> where = {};
  // For sums, means and variances.
  std::optional<ConstView> weights = {};
  // For sums, products, kMin and kMax: one more element of each slice.
  std::optional<Number> initial = {};
  // For sums and means: the true result, rounded once.
  bool exact = false;
};

DType result_dtype(Reduction reduction, DType input, const ReduceOptions& options = {});
Dims reduced_shape(const Dims& shape, const Axes& axes, bool keepdims = false);

// `out` has result_dtype() and reduced_shape(), with or without keepdims. It may overlap `x`.
void reduce(Reduction reduction, const ConstView& x, const Axes& axes, const View& out,
            const ReduceOptions& options = {}, const Context& context = {});

// For a reduction with two results. The outputs have equal strides and do not overlap each other.
void reduce(Reduction reduction, const ConstView& x, const Axes& axes,
            const std::pair<View, View>& outs, const ReduceOptions& options = {},
            const Context& context = {});

inline void minmax(const ConstView& x, const Axes& axes, const View& min, const View& max,
                   const Context& context = {}) {
  reduce(Reduction::kMinMax, x, axes, {min, max}, {}, context);
}
inline void moments(const ConstView& x, const Axes& axes, const View& mean, const View& variance,
                    const Context& context = {}) {
  reduce(Reduction::kMoments, x, axes, {mean, variance}, {}, context);
}

// A reduction checked and planned once, for arrays laid out like `x` and `out`, whose data it does
// not touch. Each run reads `where` and `weights` at the addresses that the options gave. Copies
// share the plan, and any number of threads may run it at once.
class ReducePlan {
 public:
  ReducePlan(Reduction reduction, const ConstView& x, const Axes& axes, const View& out,
             const ReduceOptions& options = {}, const Context& context = {});
  ReducePlan(Reduction reduction, const ConstView& x, const Axes& axes,
             const std::pair<View, View>& outs, const ReduceOptions& options = {},
             const Context& context = {});

  // Given scratch_bytes() of scratch, this allocates nothing unless `out` overlaps an input, the
  // sum is exact, or a mask must be searched for an empty slice.
  void run(const void* x, void* out, const Context& context = {}) const;
  void run(const void* x, std::pair<void*, void*> outs, const Context& context = {}) const;

  size_t scratch_bytes() const;
  std::string describe() const;  // for people; the wording may change

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

// When several elements equal a slice's min, max or abs_max.
enum class Ties : uint8_t {
  kShare,  // they divide the gradient evenly, as in PyTorch and JAX
  kEach,   // each gets all of it, as in Caffe2
};

// What the elements of a slice get when its L2 norm is zero.
enum class ZeroNorm : uint8_t {
  kZero,
  kPassThrough,  // the gradient of the norm itself, as in Caffe2
};

struct BackwardOptions {
  double correction = 0;
  Ties ties = Ties::kShare;
  ZeroNorm zero_norm = ZeroNorm::kZero;
  // An L2 norm below this counts as zero; so does, in an L1 norm, a magnitude up to this.
  double zero_threshold = 0;

  // As the reduction had them.
  std::optional<ConstView> where = {};
  std::optional<ConstView> weights = {};
  std::optional<Number> initial = {};
  // Receives the gradient of the weights. It has their shape, and the dtype of `x`.
  std::optional<View> dweights = {};
};

// Writes the gradient `dx` of `x`, given the result `y` of the reduction and its gradient `dy`.
// All four have one float dtype; sums, and min and max with Ties::kEach, take integers too. Sum and
// mean do not read `x`. Only extremes, products, the L2 norm and the standard deviation read `y`.
// A NaN that was skipped gets 0, and so does what `where` left out. With that, `weights` or
// `initial`, the dtype must be a float. For two results, add the gradients of the two reductions.
void reduce_backward(Reduction reduction, const ConstView& x, const Axes& axes, const ConstView& y,
                     const ConstView& dy, const View& dx, const BackwardOptions& options = {},
                     const Context& context = {});

}  // namespace axfold
