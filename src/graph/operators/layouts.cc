// Operators that move or repeat elements: the transposes and Expand.

#include <algorithm>

#include "api/copy.h"
#include "axfold/transpose.h"
#include "graph/operators/families.h"
#include "graph/operators/fold.h"
#include "graph/operators/support.h"

namespace axfold::graph {
namespace {

Dims listed_order(const Call& call) {
  Dims order = call.arguments().integers("axes");
  if (order.empty()) {
    order = range(0, call.input(0).shape.size());
    std::ranges::reverse(order);
  }
  return order;
}

Dims image_axes(const Call& call) {
  const int rank = call.input(0).shape.size();
  if (rank < 3) reject_input(call, 0, "at least 3 axes");
  return range(0, rank);
}

Dims channels_last(const Call& call) {
  Dims order = image_axes(call);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Dims channels_first(const Call& call) {
  Dims order = image_axes(call);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

Ints inverse_of(const Dims& order) {
  const int rank = order.size();
  Ints inverse(rank, -1);
  for (int i = 0; i < rank; ++i) {
    const int64_t axis = order[i] < 0 ? order[i] + rank : order[i];
    if (axis < 0 || axis >= rank || inverse[axis] >= 0) {
      fail("axes ", order, " are not a permutation of 0..", rank - 1);
    }
    inverse[axis] = i;
  }
  return inverse;
}

void make_transpose_gradient(GradientBuilder& g) {
  const Dims order = Arguments(g.forward()).integers("axes");
  for (Argument& argument : g.add("Transpose", {g.dy(0)}, {g.dx(0)}).arguments) {
    if (argument.name == "axes") argument.value = inverse_of(order);
  }
}

GradientMaker undone_by(const char* type) {
  return [type](GradientBuilder& g) { g.add(type, {g.dy(0)}, {g.dx(0)}); };
}

TransposePlan plan_transpose(const Call& call, const Dims& order) {
  const DType dtype = to_dtype(call.input(0).dtype);
  return {ConstView(nullptr, dtype, call.input(0).shape), order,
          View(nullptr, dtype, call.output(0).shape), call.placement().context()};
}

// Our own kernel takes what is beyond cuDNN's limits.
Step plan_cudnn_transpose(const Call& call) {
  const Dims order = listed_order(call);
  const Dims& shape = call.input(0).shape;
  const Dims dense = dense_strides(shape, to_dtype(call.input(0).dtype));
  Dims strides;
  for (const int64_t axis : order) strides.push_back(dense[checked_axis(axis, shape)]);
  return [strides, ours = plan_transpose(call, order)](const Operands& io) {
    const void* const x = io.inputs[0]->data();
    const View y = io.outputs[0]->view();
    if (!copy_with_cudnn({x, y.dtype, y.shape, strides}, y, io.context)) {
      ours.run(x, y.data, io.context);
    }
  };
}

void add_transpose(Registry& registry, const char* type, const char* doc,
                   Dims (*order_of)(const Call&), GradientMaker gradient,
                   std::vector<ArgumentDoc> arguments = {}) {
  const auto shape_rule = [order_of](const Call& call) -> Types {
    const TensorType& x = typed_input(call, 0, Accepts::kNonStrings);
    return {{x.dtype, transposed_shape(x.shape, order_of(call))}};
  };
  const auto kernel = [order_of](const Call& call) -> Step {
    return [plan = plan_transpose(call, order_of(call))](const Operands& io) {
      plan.run(io.inputs[0]->data(), io.outputs[0]->data(), io.context);
    };
  };
  registry.add({.type = type,
                .doc = doc,
                .inputs = "X",
                .outputs = "Y",
                .arguments = std::move(arguments),
                .shape_rule = shape_rule,
                .gradient = std::move(gradient)},
               kernel);
}

Types expand_types(const Call& call) {
  const TensorType& x = typed_input(call, 0, Accepts::kNonStrings);
  Dims shape = call.shape_in(1);
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < -1; })) {
    fail("blob '", call.def().inputs[1], "' holds ", shape, "; expected extents, or -1");
  }
  std::ranges::replace(shape, -1, 1);
  return {{x.dtype, broadcast_shape(x.shape, shape)}};
}

void run_expand(const Operands& io) {
  broadcast_copy(io.inputs[0]->view(), io.outputs[0]->view(), io.context);
}

void make_expand_gradient(GradientBuilder& g) {
  g.add("ExpandGradient", {g.dy(0), g.x(0)}, {g.dx(0)});
}

Types expand_gradient_types(const Call& call) {
  const TensorType& dy = typed_input(call, 0, Accepts::kArithmetic);
  const TensorType& x = call.input(1);
  expect_dtype(call, 1, dy.dtype);
  if (broadcast_shape(x.shape, dy.shape) != dy.shape) {
    reject_input(call, 0, text("an expansion of shape ", x.shape));
  }
  return {x};
}

Step plan_expand_gradient(const Call& call) {
  return [sum = PreparedFold::sum_to(call.input(0), call.input(1).shape, call.placement())](
             const Operands& io) mutable {
    sum.run(io.inputs[0]->data(), io.outputs[0]->data(), io.context);
  };
}

}  // namespace

void add_layouts(Registry& registry) {
  add_transpose(registry, "Transpose", "Reorders the axes: axis i of Y is axis axes[i] of X.",
                listed_order, make_transpose_gradient,
                {{"axes", "reversed", "A permutation. Negative entries count from the end."}});
  registry.add_kernel("Transpose", Device::kCuda, "CUDNN", plan_cudnn_transpose);
  add_transpose(registry, "NCHW2NHWC", "Moves axis 1 to the end. X has at least 3 axes.",
                channels_last, undone_by("NHWC2NCHW"));
  add_transpose(registry, "NHWC2NCHW", "Moves the last axis to place 1. X has at least 3 axes.",
                channels_first, undone_by("NCHW2NHWC"));
  registry.add({.type = "Expand",
                .doc = "Broadcasts X against a shape, with the two aligned at the right. An entry"
                       " of 1 or -1 keeps X's extent.",
                .inputs = "X, shape",
                .outputs = "Y",
                .shape_rule = expand_types,
                .gradient = make_expand_gradient},
               [](const Call&) { return run_expand; });
  registry.add({.type = "ExpandGradient",
                .doc = "The gradient of Expand.",
                .inputs = "dY, X",
                .outputs = "dX",
                .shape_rule = expand_gradient_types},
               plan_expand_gradient);
}

}  // namespace axfold::graph
