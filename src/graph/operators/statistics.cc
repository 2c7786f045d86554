// Reductions whose results are not one array of the input's dtype: indices, moments and scales.

#include "axfold/equalization.h"
#include "graph/operators/families.h"
#include "graph/operators/fold.h"
#include "graph/operators/support.h"

namespace axfold::graph {
namespace {

int64_t index_axis(const Call& call) {
  return checked_axis(call.arguments().integer("axis", -1), call.input(0).shape);
}

Types index_types(const Call& call) {
  const Dims& shape = typed_input(call, 0, Accepts::kNonStrings).shape;
  const int64_t axis = index_axis(call);
  if (shape[axis] == 0) reject_input(call, 0, text("at least one element along axis ", axis));
  return {
      {DataType::kInt64, reduced_shape(shape, {axis}, call.arguments().flag("keepdims", true))}};
}

void add_index(Registry& registry, const char* type, Reduction reduction,
               const std::string& extreme) {
  const auto kernel = [reduction](const Call& call) -> Step {
    const TensorType& x = call.input(0);
    const ReducePlan plan(reduction, ConstView(nullptr, to_dtype(x.dtype), x.shape),
                          {index_axis(call)}, View(nullptr, DType::kInt64, call.output(0).shape),
                          {}, call.placement().context());
    return [plan](const Operands& io) {
      plan.run(io.inputs[0]->data(), io.outputs[0]->data(), io.context);
    };
  };
  registry.add({.type = type,
                .doc = "The int64 index of the " + extreme +
                       " along one axis: that of the first NaN, or else of the first of a tie.",
                .inputs = "X",
                .outputs = "indices",
                .arguments = {{"axis", "-1", "The axis. A negative one counts from the end."},
                              {"keepdims", "1", "Keep the axis, with extent 1."}},
                .shape_rule = index_types},
               kernel);
}

TensorType moment_type(const Call& call, int x_index) {
  const TensorType& x = typed_input(call, x_index, Accepts::kFloats);
  const Axes axes(axes_argument(call, x.shape));
  return {x.dtype, reduced_shape(x.shape, axes, call.arguments().flag("keepdims", true))};
}

Types moments_types(const Call& call) { return {2, moment_type(call, 0)}; }

Step plan_moments(const Call& call) {
  return [axes = axes_argument(call, call.input(0).shape)](const Operands& io) {
    if (io.inputs[0]->size() == 0) {
      for (Tensor* output : io.outputs) fill(0.0, output->view(), io.context);
    } else {
      moments(io.inputs[0]->view(), Axes(axes), io.outputs[0]->view(), io.outputs[1]->view(),
              io.context);
    }
  };
}

void make_moments_gradient(GradientBuilder& g) {
  g.add("MomentsGradient", {g.dy(0), g.dy(1), g.x(0), g.y(0)}, {g.dx(0)});
}

Types moments_gradient_types(const Call& call) {
  const TensorType moment = moment_type(call, 2);
  for (const int index : {0, 1, 3}) expect_elements(call, index, moment);
  return {call.input(2)};
}

// The given mean was rounded, which at a large offset would swamp the deviations, so it is not
// read.
Step plan_moments_gradient(const Call& call) {
  const TensorType& x = call.input(2);
  const Dims axes = axes_argument(call, x.shape);
  const Dims kept = reduced_shape(x.shape, Axes(axes), true);
  Tensor count = Tensor::for_overwrite({x.dtype, {}}, call.placement());
  fill(slice_size(x.shape, axes), count.view(), call.placement().context());
  const Elementwise add_share = elementwise(Formula::kAddShare, x, x.shape, kept, Dims());
  return [axes, kept, add_share, count = std::move(count)](const Operands& io) {
    const View dx = io.outputs[0]->view();
    const ConstView d_variance(io.inputs[1]->data(), dx.dtype, kept);
    reduce_backward(Reduction::kVar, io.inputs[2]->view(), Axes(axes), d_variance, d_variance, dx,
                    {}, io.context);
    add_share.run(dx.data, {dx.data, io.inputs[0]->data(), count.data()}, io.context);
  };
}

Types scale_types(const Call& call) {
  const DataType dtype = typed_input(call, 0, Accepts::kFloats).dtype;
  const int64_t columns = ranked_input(call, 0, 2).shape[1];
  expect_dtype(call, 1, dtype);
  if (ranked_input(call, 1, 2).shape[1] != columns) {
    reject_input(call, 1, text(columns, " columns, as in blob '", call.def().inputs[0], "'"));
  }
  return {{dtype, {columns}}};
}

Types reported_scale_types(const Call& call) {
  const TensorType scale = scale_types(call)[0];
  return {{scale.dtype, {1, scale.shape[0]}}};
}

void run_scale(const Operands& io) {
  const ConstView weight = io.inputs[1]->view();
  if (io.inputs[0]->size() == 0 || io.inputs[1]->size() == 0) {
    fill(1.0, io.outputs[0]->view(), io.context);
  } else {
    equalization_scale(io.inputs[0]->view(), {&weight, 1}, io.outputs[0]->view(), 0.5, io.context);
  }
}

}  // namespace

void add_statistics(Registry& registry) {
  add_index(registry, "ArgMax", Reduction::kArgMax, "maximum");
  add_index(registry, "ArgMin", Reduction::kArgMin, "minimum");
  registry.add({.type = "Moments",
                .doc = "The mean and the variance over any axes. The variance divides by n, not by"
                       " n - 1. An empty slice gives 0.",
                .inputs = "X",
                .outputs = "mean, variance",
                .arguments = axes_argument_docs(),
                .shape_rule = moments_types,
                .gradient = make_moments_gradient},
               plan_moments);
  registry.add({.type = "MomentsGradient",
                .doc = "The gradient of Moments.",
                .inputs = "dMean, dVariance, X, mean",
                .outputs = "dX",
                .arguments = axes_argument_docs(),
                .shape_rule = moments_gradient_types},
               plan_moments_gradient);
  registry.add({.type = "ComputeEqualizationScale",
                .doc = "For X of shape (M, K) and W of shape (N, K), the square root of max|W| /"
                       " max|X| in each column, or 1 where either is 0. S has shape (K,), though"
                       " inference reports (1, K), as Caffe2's does.",
                .inputs = "X, W",
                .outputs = "S",
                .shape_rule = scale_types,
                .reported_shape_rule = reported_scale_types},
               [](const Call&) { return run_scale; });
}

}  // namespace axfold::graph
