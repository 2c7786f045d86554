// The arguments of the array API's one signature, (name, x, options, arrays), as C++ values.
#pragma once

#include <optional>
#include <vector>

#include "api/grouped_spec.h"
#include "api/quantile_spec.h"
#include "api/result_spec.h"
#include "arrays.h"
#include "axfold/softmax.h"
#include "cuda/device.h"
#include "stack.h"

namespace axfold::python {

// What was not given is None. The dicts must outlive it.
struct Call {
  Call(std::string_view name, nb::handle x, const nb::dict& options, const nb::dict& arrays);
  struct Plain {};
  Call(std::string_view name, nb::handle x, nb::handle axis, nb::handle out, Plain /*tag*/)
      : name(name), x(x), axis(axis), out(out) {}

  std::string_view name;
  nb::handle x;
  // Options.
  nb::handle axis = Py_None, keepdims = Py_None, dtype = Py_None, correction = Py_None,
             alpha = Py_None, reduction = Py_None, serial = Py_None, initial = Py_None,
             exact = Py_None, allows_void = Py_None, holds_times = Py_None, q = Py_None,
             method = Py_None, k = Py_None, largest = Py_None, groups = Py_None,
             fill_value = Py_None, q_is_weak = Py_None, of_weights = Py_None,
             unread_shape = Py_None;
  // Arrays; `w` is a tuple of them. `q` may be among them too.
  nb::handle out = Py_None, w = Py_None, y = Py_None, dy = Py_None, where = Py_None,
             hidden = Py_None, weights = Py_None, before = Py_None, after = Py_None,
             labels = Py_None, lengths = Py_None, indices = Py_None;

  // Then `name` is that of the reduction of each group or segment.
  bool is_grouped() const { return !labels.is_none() || !lengths.is_none(); }
};

inline constexpr std::string_view kTranspose = "transpose";
inline constexpr std::string_view kEqualizationScale = "equalization_scale";
inline constexpr std::string_view kTopk = "topk";
inline constexpr std::string_view kReduceBackward = "reduce_backward";

inline bool is_scan(std::string_view name) { return name == "cumsum" || name == "nancumsum"; }
inline bool is_softmax(std::string_view name) { return name == "softmax" || name == "log_softmax"; }

Dims integers_from(std::string_view operation, nb::handle given);
Axes axes_from(std::string_view operation, nb::handle axis, const ConstView& x);
double correction_from(std::string_view operation, nb::handle given);
int64_t integer_from(Argument argument, nb::handle given);
std::optional<Number> optional_number(Argument argument, nb::handle given);
// Sets `view`, unless the array is None.
void take_input(Arrays& arrays, Argument argument, nb::handle array,
                std::optional<ConstView>& view);

// What all calls on numbers have in common.
struct TypedCall {
  TypedCall(Arrays& arrays, const Call& call);

  // For a new result, whose axes lie in memory as those of `order` do; see Arrays::empty().
  nb::object new_result(Arrays& arrays, DType result, const Dims& shape, const Dims& order) const {
    return arrays.empty(result, shape, order, model, bfloat16_model);
  }

  // A `serial` call stays on its thread, for a caller that keeps the other cores busy itself.
  Context context(Context placed) const {
    if (executor != nullptr) placed.executor = executor;
    return placed;
  }

  nb::handle model;
  ConstView x;
  std::optional<DType> dtype;
  nb::object bfloat16_model;  // the NumPy dtype that was asked for, or that of the weights, or null
  Executor* executor;
};

// What reductions of slices and of groups have in common. It points into itself.
struct FoldCall : TypedCall {
  FoldCall(Arrays& arrays, const Call& call);
  FoldCall(const FoldCall&) = delete;
  FoldCall& operator=(const FoldCall&) = delete;
  ~FoldCall() = default;

  ReduceOptions options;
  std::optional<ConstView> hidden;
  Unwrapped unwrapped;
};

struct ReductionCall : FoldCall {
  ReductionCall(Arrays& arrays, const Call& call);

  Reduction reduction;
  Axes axes;
  bool keepdims;
  ReductionSpec spec;
};

// With labels and no number of groups, that is left 0, since finding it needs their values.
GroupedArguments grouped_arguments(Arrays& arrays, const Call& call, Reduction reduction,
                                   const ConstView& x);

struct ScanCall : TypedCall {
  ScanCall(Arrays& arrays, const Call& call);

  ScanSpec spec;
};

struct SoftmaxCall : TypedCall {
  SoftmaxCall(Arrays& arrays, const Call& call);

  Axes axes;
  SoftmaxOptions options;
  SoftmaxSpec spec;
};

// It points into itself. `q` is read on the host, wherever x lies.
struct QuantileCall : TypedCall {
  QuantileCall(Arrays& arrays, const Call& call, const QuantileForm& form);
  QuantileCall(const QuantileCall&) = delete;
  QuantileCall& operator=(const QuantileCall&) = delete;
  ~QuantileCall() = default;

  nb::object q_array;
  ConstView q;
  Axes axes;
  bool keepdims;
  QuantileOptions options;
  std::optional<ConstView> hidden;
  QuantileArguments arguments;
  AxisSet reduced;
  DType result;
};

struct TopkCall : TypedCall {
  TopkCall(Arrays& arrays, const Call& call);

  int64_t k;
  int axis;
};

struct TransposeCall {
  TransposeCall(Arrays& arrays, const Call& call);

  Records x;
  Dims permutation;
};

struct EqualizationCall {
  EqualizationCall(Arrays& arrays, const Call& call);

  ConstView x;
  std::vector<ConstView> weights;
  double alpha;
  DType result;
};

// Calls work(context) on the arrays' device. It must not call Python.
void compute(Arrays& arrays, int64_t elements, const auto& work) {
  // Below this a call is over in microseconds, and handing the GIL on would cost more.
  constexpr int64_t kElementsWorthReleasing = 4096;
  const graph::Placement placement = arrays.placement();
  Context context = placement.context();
  const bool is_tiny = elements < kElementsWorthReleasing;
  context.executor = arrays.executor(is_tiny);
  if (placement.is_gpu() && !is_stack_short()) context.allocator = arrays.allocator();
  std::optional<ReleasedGil> released;
  if (!is_tiny) released.emplace();
  with_enough_stack([&] {
    std::optional<cuda::DeviceScope> scope;
    if (placement.is_gpu()) scope.emplace(placement.gpu);
    work(context);
  });
}

}  // namespace axfold::python
