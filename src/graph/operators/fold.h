// The library's reductions under Caffe2's rules: the result has the input's dtype, an integer mean
// truncates, an empty slice has a value, and tied extremes each get the whole gradient.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "api/prepared_reduction.h"
#include "axfold/reduce.h"
#include "graph/operators/support.h"

namespace axfold::graph {

// What an empty slice gives.
enum class Empty : uint8_t {
  kZero,
  kFarthest,  // the lowest finite value from a max, and the highest from a min
  kError,
};

struct Fold {
  Reduction reduction;
  Dims axes;  // in range, not negative and without repeats
  Empty empty = Empty::kZero;
  bool average = false;  // for the L1 norm or the sum of squares of floats: divide by the count
};

// The number of elements in each slice.
int64_t slice_size(const Dims& shape, const Dims& axes);

// The `axes` argument of the Reduce operators, resolved against a shape, and its docs.
Dims axes_argument(const Call& call, const Dims& shape);
std::vector<ArgumentDoc> axes_argument_docs();

// The axis that a possibly negative number stands for.
int64_t checked_axis(int64_t axis, const Dims& shape);

// A fold planned for one layout of the input. The output is dense.
class PreparedFold {
 public:
  PreparedFold(const Fold& fold, const ConstView& x, const Placement& placement);

  // Sums a dense array over the axes along which `part` was broadcast to it.
  static PreparedFold sum_to(const TensorType& whole, const Dims& part, const Placement& placement);

  void run(const void* x, void* y, const Context& context);

 private:
  void plan_integer_mean(const ConstView& x, const Axes& axes, const Dims& kept,
                         const Placement& placement);
  void run_integer_mean(const void* x, void* y, const Context& context);

  Reduction reduction_;
  Empty empty_;
  DType dtype_;
  int64_t slice_size_;
  int64_t output_size_;
  std::optional<ReducePlan> plan_;  // none for an average, or if the slices are empty
  std::shared_ptr<const PreparedReduction> average_;
  // An int64 mean sums the high and the low halves apart, so that neither sum overflows.
  std::optional<ReducePlan> low_plan_;
  std::optional<Elementwise> join_halves_;
  Tensor sums_;
  Tensor low_sums_;
};

// `y` and `dy` are dense. Sums and means read neither `x` nor `y`, and only extremes and the L2
// norm read `y`.
void fold_backward(const Fold& fold, const ConstView& x, const void* y, const void* dy,
                   const View& dx, const Context& context);

}  // namespace axfold::graph
