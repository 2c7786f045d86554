#include "functions.h"

#include <nanobind/stl/string_view.h>

#include "api/checks.h"
#include "api/copy.h"
#include "api/unwrapped.h"
#include "axfold/axfold.h"
#include "call.h"
#include "from_python.h"
#include "gpu_arrays.h"
#include "numpy_arrays.h"
#include "tensor/layout.h"
#include "tensor_arrays.h"
#include "tensor_gate.h"

namespace axfold::python {
namespace {

nb::object run_reduction(Arrays& arrays, const Call& given) {
  const ReductionCall call(arrays, given);
  const Dims shape = shape_after(call.x.shape, call.spec.reduced, call.keepdims);
  const int64_t elements = std::max(element_count(call.x.shape), element_count(shape));
  const auto view_of = [&](nb::handle result) {
    return arrays.output({given.name, "out"}, result);
  };
  const auto reduce_into = [&](const View& out, const View* second_out = nullptr) {
    compute(arrays, elements, [&](const Context& context) {
      reduce_unwrapped(call.reduction, call.x, call.axes, out, second_out, call.options,
                       call.unwrapped, call.context(context));
    });
  };
  if (!given.out.is_none()) {
    const View out = view_of(given.out);
    check_shape(given.name, "out", out.shape, shape);
    reduce_into(out);
    return nb::borrow(given.out);
  }

  // As NumPy's, a result lies in memory in the input's order.
  const Dims order = shape_after(call.x.byte_strides, call.spec.reduced, call.keepdims);
  nb::object first = call.new_result(arrays, call.spec.recipe.result, shape, order);
  if (row_of(call.reduction).results() == 1) {
    reduce_into(view_of(first));
    return arrays.reduced(std::move(first));
  }
  nb::object second = call.new_result(arrays, call.spec.recipe.result, shape, order);
  const View second_out = view_of(second);
  reduce_into(view_of(first), &second_out);
  return nb::make_tuple(arrays.reduced(std::move(first)), arrays.reduced(std::move(second)));
}

nb::object run_groups(Arrays& arrays, const Call& given) {
  const FoldCall call(arrays, given);
  GroupedArguments arguments =
      grouped_arguments(arrays, given, reduction_named(given.name), call.x);
  const GroupedSpec spec = grouped_spec(arguments, call.options, call.unwrapped);
  Dims shape = spec.shape.result;
  if (arguments.groups && given.groups.is_none()) {
    compute(arrays, spec.shape.taken, [&](const Context& context) {
      arguments.groups = count_groups(arguments.keys, call.context(context));
    });
    shape = grouped_shape(arguments).result;
  }
  nb::object result = given.out.is_none()
                          ? call.new_result(arrays, spec.result, shape, call.x.byte_strides)
                          : nb::borrow(given.out);
  const View out = arrays.output({arguments.operation, "out"}, result);
  const int64_t elements =
      std::max({element_count(call.x.shape), element_count(shape), spec.shape.taken});
  compute(arrays, elements, [&](const Context& context) {
    run_grouped(arguments, out, call.options, call.unwrapped, call.context(context));
  });
  return result;
}

// `out` if it is given, and else a new array like `x`, with the view of either.
std::pair<nb::object, View> result_like_x(Arrays& arrays, const Call& given, const TypedCall& call,
                                          DType dtype, const Dims& shape) {
  nb::object result = given.out.is_none()
                          ? call.new_result(arrays, dtype, shape,
                                            shape == call.x.shape ? call.x.byte_strides : Dims())
                          : nb::borrow(given.out);
  const View out = arrays.output({given.name, "out"}, result);
  check_dtype(given.name, "out", out.dtype, dtype);
  return {std::move(result), out};
}

// Bytes that only the tasks of a Dask array pass to each other.
cpu::Carry* carries_from(Arrays& arrays, const Call& given, nb::handle array,
                         const ScanCall& call) {
  if (array.is_none()) return nullptr;
  const ConstView view = arrays.input({given.name, "the carries"}, array);
  const int64_t slices =
      call.spec.axis ? slice_length(call.x.shape, ~AxisSet().set(*call.spec.axis)) : 1;
  check_shape(given.name, "the carries", view.shape, {slices * int64_t{sizeof(cpu::Carry)}});
  check_shape(given.name, "the strides of the carries", view.byte_strides, {1});
  return static_cast<cpu::Carry*>(const_cast<void*>(view.data));
}

nb::object run_scan(Arrays& arrays, const Call& given) {
  const ScanCall call(arrays, given);
  const auto result = result_like_x(arrays, given, call, call.spec.result, call.spec.shape);
  const cpu::Carry* const before = carries_from(arrays, given, given.before, call);
  cpu::Carry* const after = carries_from(arrays, given, given.after, call);
  compute(arrays, element_count(call.x.shape), [&](const Context& context) {
    scan(given.name == "nancumsum", call.x, call.spec.axis, result.second, before, after,
         call.context(context));
  });
  return result.first;
}

nb::object run_softmax(Arrays& arrays, const Call& given) {
  const SoftmaxCall call(arrays, given);
  auto result = result_like_x(arrays, given, call, call.spec.result, call.x.shape);
  compute(arrays, element_count(call.x.shape), [&](const Context& context) {
    (given.name == "softmax" ? softmax : log_softmax)(call.x, call.axes, result.second,
                                                      call.options, call.context(context));
  });
  return given.out.is_none() ? arrays.reduced(std::move(result.first)) : result.first;
}

nb::object run_quantiles(Arrays& arrays, const Call& given, const QuantileForm& form) {
  const QuantileCall call(arrays, given, form);
  // The axes of `q` come first, in memory too.
  Dims shape = call.q.shape;
  Dims order;
  for (int i = 0; i < shape.size(); ++i) order.push_back(INT64_MAX - i);
  for (int i = 0; i < call.x.rank(); ++i) {
    if (call.reduced[i] && !call.keepdims) continue;
    shape.push_back(call.reduced[i] ? 1 : call.x.shape[i]);
    order.push_back(call.x.byte_strides[i]);
  }
  nb::object result = given.out.is_none() ? call.new_result(arrays, call.result, shape, order)
                                          : nb::borrow(given.out);
  const View out = arrays.output({given.name, "out"}, result);
  check_dtype(given.name, "out", out.dtype, call.result);
  check_shape(given.name, "out", out.shape, shape);
  compute(
      arrays, std::max(element_count(call.x.shape), element_count(shape)),
      [&](const Context& context) { run_quantile(call.arguments, out, call.context(context)); });
  return given.out.is_none() ? arrays.reduced(std::move(result)) : result;
}

nb::object run_topk(Arrays& arrays, const Call& given) {
  const TopkCall call(arrays, given);
  Dims shape = call.x.shape;
  shape[call.axis] = call.k;
  const nb::object values = call.new_result(arrays, call.x.dtype, shape, call.x.byte_strides);
  const nb::object indices = call.new_result(arrays, DType::kInt64, shape, call.x.byte_strides);
  const View values_view = arrays.output({kTopk, "values"}, values);
  const View indices_view = arrays.output({kTopk, "indices"}, indices);
  compute(arrays, element_count(call.x.shape), [&](const Context& context) {
    topk(call.x, call.k, call.axis, values_view, indices_view, {given.largest.ptr() != Py_False},
         call.context(context));
  });
  return nb::make_tuple(values, indices);
}

nb::object run_quantiles_backward(Arrays& arrays, const Call& given, const QuantileForm& form) {
  const QuantileCall call(arrays, given, form);
  const ConstView dy = arrays.input({form.name, "dy"}, given.dy);
  const auto dx = result_like_x(arrays, given, call, call.x.dtype, call.x.shape);
  compute(arrays, element_count(call.x.shape), [&](const Context& context) {
    run_quantile_backward(call.arguments, dy, dx.second, context);
  });
  return dx.first;
}

ConstView zeros(DType dtype, const Dims& shape) {
  static constexpr double kZero = 0;
  ConstView view(&kZero, dtype, shape, shape);
  std::ranges::fill(view.byte_strides, 0);
  return view;
}

// Of a reduction of slices or groups, a quantile, a softmax, or a scan along one axis. With
// `of_weights`, it gives a pair: the gradients of `x` and of the weights. A gradient that does not
// read `x` may be given its `unread_shape`, and in its place any array of its dtype.
nb::object run_backward(Arrays& arrays, const Call& call) {
  const auto name = from_python<std::string_view>(call.reduction);
  if (const QuantileForm* form = find_quantile_form(name))
    return run_quantiles_backward(arrays, call, *form);
  ConstView x = arrays.input({name, "x"}, call.x);
  if (!call.unread_shape.is_none()) x = zeros(x.dtype, integers_from(name, call.unread_shape));
  const Axes axes = axes_from(name, call.axis, x);
  const ConstView dy = arrays.input({name, "dy"}, call.dy);
  const ConstView y = call.y.is_none() ? dy : arrays.input({name, "y"}, call.y);
  BackwardOptions options{.correction = correction_from(name, call.correction),
                          .initial = optional_number({name, "initial"}, call.initial)};
  take_input(arrays, {name, "where"}, call.where, options.where);
  take_input(arrays, {name, "weights"}, call.weights, options.weights);
  nb::object dweights;
  if (options.weights && call.of_weights.ptr() == Py_True) {
    dweights = arrays.empty(x.dtype, options.weights->shape, {}, call.x, {});
    options.dweights = arrays.output({name, "dweights"}, dweights);
  }
  if (is_scan(name) && axes.list().size() != 1)
    fail(name, ": the axes are ", axes.list(), "; expected one");
  nb::object result = call.out.is_none()
                          ? arrays.empty(x.dtype, x.shape, x.byte_strides, call.x, {})
                          : nb::borrow(call.out);
  const View dx = arrays.output({name, "out"}, result);
  std::optional<GroupedArguments> grouped;
  if (call.is_grouped()) {
    grouped = grouped_arguments(arrays, call, reduction_named(name), x);
    if (grouped->groups) grouped->groups = dy.shape[resolve_axis(name, grouped->axis, dy.shape)];
  }
  int64_t elements = std::max(element_count(x.shape), element_count(dy.shape));
  if (grouped && grouped->indices)
    elements = std::max(elements, element_count(grouped->indices->shape));
  compute(arrays, elements, [&](const Context& context) {
    if (grouped) return run_grouped_backward(*grouped, y, dy, dx, options, context);
    if (name == "cumsum") return cumsum_backward(dy, axes.list()[0], dx, context);
    if (name == "nancumsum") return nancumsum_backward(x, dy, axes.list()[0], dx, context);
    if (name == "softmax") return softmax_backward(x, axes, dy, dx, {options.where}, context);
    if (name == "log_softmax")
      return log_softmax_backward(x, axes, dy, dx, {options.where}, context);
    reduce_backward(reduction_named(name), x, axes, y, dy, dx, options, context);
  });
  if (dweights.is_valid()) return nb::make_tuple(result, dweights);
  return result;
}

nb::object run_converting_transpose(Arrays& arrays, const Call& given) {
  const Dims permutation = TransposeCall(arrays, given).permutation;
  const TypedCall call(arrays, given);
  const DType dtype = call.dtype.value_or(call.x.dtype);
  nb::object result =
      given.out.is_none()
          ? call.new_result(arrays, dtype, transposed_shape(call.x.shape, permutation), {})
          : nb::borrow(given.out);
  const View out = arrays.output({given.name, "out"}, result);
  compute(arrays, element_count(call.x.shape),
          [&](const Context& context) { transpose(call.x, permutation, dtype, out, context); });
  return result;
}

nb::object run_transpose(Arrays& arrays, const Call& given) {
  const TransposeCall call(arrays, given);
  const ConstView x = call.x.view;
  nb::object result =
      given.out.is_none()
          ? arrays.empty_records(transposed_shape(x.shape, call.permutation), given.x)
          : nb::borrow(given.out);
  const Records out = arrays.output_records({given.name, "out"}, result, given.x);
  compute(arrays, element_count(x.shape), [&](const Context& context) {
    (given.out.is_none() ? transpose_into_new : transpose_records)(x, call.permutation, out.view,
                                                                   call.x.bytes, context);
  });
  return result;
}

nb::object run_equalization(Arrays& arrays, const Call& given) {
  const EqualizationCall call(arrays, given);
  int64_t elements = element_count(call.x.shape);
  for (const ConstView& w : call.weights) elements = std::max(elements, element_count(w.shape));
  nb::object result = arrays.empty(call.result, {call.x.shape.back()}, {}, {}, {});
  const View out = arrays.output({given.name, "out"}, result);
  compute(arrays, elements, [&](const Context& context) {
    equalization_scale(call.x, call.weights, out, call.alpha, context);
  });
  return result;
}

nb::object run(Arrays& arrays, const Call& call) {
  if (call.name == kTranspose) {
    return call.dtype.is_none() ? run_transpose(arrays, call)
                                : run_converting_transpose(arrays, call);
  }
  if (is_scan(call.name)) return run_scan(arrays, call);
  if (is_softmax(call.name)) return run_softmax(arrays, call);
  if (call.name == kEqualizationScale) return run_equalization(arrays, call);
  if (const QuantileForm* form = find_quantile_form(call.name))
    return run_quantiles(arrays, call, *form);
  if (call.name == kTopk) return run_topk(arrays, call);
  if (call.name == kReduceBackward) return run_backward(arrays, call);
  return call.is_grouped() ? run_groups(arrays, call) : run_reduction(arrays, call);
}

nb::any run_on_tensors(const TensorLibrary& library, const Call& call) {
  using enum TensorArrays::Layout;
  // A scan or a softmax that turns rows into columns as it goes is slower than a second pass.
  const bool is_map = is_scan(call.name) || is_softmax(call.name);
  TensorArrays tensors(library, is_map                         ? kRowsAsInput
                                : call.name == kReduceBackward ? kAsInput
                                                               : kContiguous);
  nb::object result = run(tensors, call);
  if (tensors.turned_rank() == 0) return as_any(std::move(result));
  nb::list same_axes;
  for (int i = 0; i < tensors.turned_rank(); ++i) same_axes.append(i);
  return as_any(run(tensors, {kTranspose, result, same_axes, Py_None, Call::Plain()}));
}

// None for a call that must go through the dispatcher.
nb::any run_if_plain(const TensorGate& gate, std::string_view name, nb::handle x,
                     const Keywords& options, const Keywords& arrays) {
  const TensorGate::Verdict verdict = gate.judge(x, arrays);
  if (verdict == TensorGate::Verdict::kNotPlain) return as_any(nb::none());
  const bool needs_gradient = verdict == TensorGate::Verdict::kNeedsGradient;
  if (needs_gradient || !gate.is_simple(x, options, arrays)) {
    return as_any(call(gate.run_in_python(), name, x, options, arrays, needs_gradient));
  }
  try {
    return run_on_tensors(gate.library(), {name, x, options, arrays});
  } catch (const UnreadableError&) {
    return as_any(nb::none());
  }
}

// The same for a reduction with no option but its axes, which is spared its dicts.
nb::any reduce_if_plain(const TensorGate& gate, std::string_view name, nb::handle x,
                        nb::handle axis) {
  const TensorGate::Verdict verdict = gate.judge(x);
  if (verdict == TensorGate::Verdict::kNotPlain) return as_any(nb::none());
  if (verdict == TensorGate::Verdict::kNeedsGradient) {
    nb::dict options;
    options["axis"] = axis;
    return as_any(call(gate.run_in_python(), name, x, options, nb::dict(), true));
  }
  try {
    return run_on_tensors(gate.library(), {name, x, axis, Py_None, Call::Plain()});
  } catch (const UnreadableError&) {
    return as_any(nb::none());
  } catch (const DTypeError&) {  // as for complex numbers; asking first would slow every call
    return as_any(nb::none());
  }
}

}  // namespace

void bind_functions(nb::module_& module) {
  module.def(
      "run",
      [](std::string_view name, nb::handle x, const Keywords& options, const Keywords& arrays) {
        return as_any(run(numpy_arrays(), {name, x, options, arrays}));
      },
      nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
  // run() for a call with no other options, which is spared its dicts.
  module.def(
      "run_plain",
      [](std::string_view name, nb::handle x, nb::handle axis, nb::handle out) {
        return as_any(run(numpy_arrays(), {name, x, axis, out, Call::Plain()}));
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none());
  module.attr("CARRY_BYTES") = sizeof(cpu::Carry);
  bind_tensor_arrays(module).def("run",
                                 [](const TensorLibrary& self, std::string_view name, nb::handle x,
                                    const Keywords& options, const Keywords& arrays) {
                                   return run_on_tensors(self, {name, x, options, arrays});
                                 });
  nb::class_<TensorGate>(module, "TensorGate")
      .def(nb::init<const TensorLibrary&, nb::tuple, const nb::tuple&, nb::callable>())
      .def("run", run_if_plain, nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def("reduce", reduce_if_plain, nb::arg(), nb::arg(), nb::arg().none());
  nb::module_ cuda = module.def_submodule("cuda");
  bind_gpu_arrays(cuda).def("run", [](GpuArrays& self, std::string_view name, nb::handle x,
                                      const Keywords& options, const Keywords& arrays) {
    return as_any(self.during([&] { return run(self, {name, x, options, arrays}); }));
  });
}

}  // namespace axfold::python
