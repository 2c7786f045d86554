// The arguments of the array API's one signature, (name, x, options, arrays), as C++ values.
#pragma once

#include <optional>
#include <vector>

#include "api/result_spec.h"
#include "arrays.h"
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
             alpha = Py_None, reduction = Py_None, serial = Py_None;
  // Arrays; `w` is a tuple of them.
  nb::handle out = Py_None, w = Py_None, y = Py_None, dy = Py_None;
};

inline constexpr std::string_view kTranspose = "transpose";
inline constexpr std::string_view kEqualizationScale = "equalization_scale";
inline constexpr std::string_view kReduceBackward = "reduce_backward";

Dims integers_from(std::string_view operation, nb::handle given);
Axes axes_from(std::string_view operation, nb::handle axis, const ConstView& x);
double correction_from(std::string_view operation, nb::handle given);

struct ReductionCall {
  ReductionCall(Arrays& arrays, const Call& call);

  // For a new result, whose axes lie in memory as those of `order` do; see Arrays::empty().
  nb::object new_result(Arrays& arrays, const Dims& shape, const Dims& order) const {
    return arrays.empty(spec.recipe.result, shape, order, model, requested_dtype);
  }

  // A `serial` call stays on its thread, for a caller that keeps the other cores busy itself.
  Context context(Context placed) const {
    placed.executor = executor;
    return placed;
  }

  Reduction reduction;
  nb::handle model;
  ConstView x;
  Axes axes;
  bool keepdims;
  nb::object requested_dtype;  // null if none is
  ReduceOptions options;
  ReductionSpec spec;
  Executor* executor;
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
void compute(const Arrays& arrays, int64_t elements, const auto& work) {
  // Below this a call is over in microseconds, and handing the GIL on would cost more.
  constexpr int64_t kElementsWorthReleasing = 4096;
  const graph::Placement placement = arrays.placement();
  std::optional<ReleasedGil> released;
  if (elements >= kElementsWorthReleasing) released.emplace();
  with_enough_stack([&] {
    std::optional<cuda::DeviceScope> scope;
    if (placement.is_gpu()) scope.emplace(placement.gpu);
    work(placement.context());
  });
}

}  // namespace axfold::python
