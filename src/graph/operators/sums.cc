// Sums of whole tensors or of rows, plain and weighted, and Scale.

#include "graph/operators/families.h"
#include "graph/operators/fold.h"
#include "graph/operators/support.h"

namespace axfold::graph {
namespace {

Types sum_types(const Call& call) {
  const TensorType& first = typed_input(call, 0, Accepts::kArithmetic);
  for (int i = 1; i < call.input_count(); ++i) {
    if (call.input(i) != first) reject_input(call, i, text(first, ", like the first input"));
  }
  return {first};
}

Step plan_sum(const Call& call) {
  const TensorType& y = call.output(0);
  return [add = elementwise(Formula::kAdd, y, y.shape, y.shape)](const Operands& io) {
    Tensor& total = *io.outputs[0];
    if (io.inputs.size() == 1) copy_elements(*io.inputs[0], total, io.context);
    for (size_t i = 1; i < io.inputs.size(); ++i) {
      add.run(total.data(), {i == 1 ? io.inputs[0]->data() : total.data(), io.inputs[i]->data()},
              io.context);
    }
  };
}

void make_sum_gradient(GradientBuilder& g) {
  for (std::string& gradient : g.result().inputs) gradient = g.dy(0);
}

// Checks the pairs of a tensor and its weight that start at input `first`.
void check_pairs(const Call& call, int first, const TensorType& x) {
  if ((call.input_count() - first) % 2 != 0) {
    fail("the schema takes a weight for each tensor, but the last tensor has none");
  }
  for (int i = first; i < call.input_count(); i += 2) {
    expect_elements(call, i, x);
    expect_elements(call, i + 1, {x.dtype, {1}});
  }
}

Types weighted_sum_types(const Call& call) {
  const TensorType& x = typed_input(call, 0, Accepts::kFloats);
  check_pairs(call, 0, x);
  return {x};
}

Step plan_weighted_sum(const Call& call) {
  const TensorType& y = call.output(0);
  return [scale = elementwise(Formula::kMultiply, y, y.shape, Dims()),
          add = elementwise(Formula::kAddScaled, y, y.shape, y.shape, Dims())](const Operands& io) {
    void* total = io.outputs[0]->data();
    scale.run(total, {io.inputs[0]->data(), io.inputs[1]->data()}, io.context);
    for (size_t i = 2; i < io.inputs.size(); i += 2) {
      add.run(total, {total, io.inputs[i]->data(), io.inputs[i + 1]->data()}, io.context);
    }
  };
}

void make_weighted_sum_gradient(GradientBuilder& g) {
  const int count = static_cast<int>(g.forward().inputs.size());
  const bool on_weights = Arguments(g.forward()).flag("grad_on_w");
  Strings inputs{g.dy(0)};
  Strings outputs;
  for (int i = 0; i < count; ++i) inputs.push_back(g.x(i));
  for (int i = 0; i < count; i += 2) outputs.push_back(g.dx(i));
  for (int i = 1; on_weights && i < count; i += 2) outputs.push_back(g.dx(i));
  g.add("WeightedSumGradient", std::move(inputs), std::move(outputs));
  g.result().tolerates_in_place = !on_weights && g.x(0) == g.y(0);
}

Types weighted_sum_gradient_types(const Call& call) {
  const TensorType& dy = typed_input(call, 0, Accepts::kFloats);
  check_pairs(call, 1, dy);
  Types types;
  for (int i = 1; i < call.input_count(); i += 2) types.push_back(call.input(i));
  if (call.arguments().flag("grad_on_w")) types.resize(2 * types.size(), {dy.dtype, {1}});
  return types;
}

Step plan_weighted_sum_gradient(const Call& call) {
  const TensorType& dy = call.input(0);
  const bool on_weights = call.arguments().flag("grad_on_w");
  return [on_weights, scale = elementwise(Formula::kMultiply, dy, dy.shape, Dims()),
          multiply = elementwise(Formula::kMultiply, dy, dy.shape, dy.shape),
          sum = PreparedFold::sum_to(dy, {}, call.placement())](const Operands& io) mutable {
    const size_t pairs = io.inputs.size() / 2;
    for (size_t i = 0; i < pairs; ++i) {
      void* dx = io.outputs[i]->data();
      if (on_weights) {  // dx holds the products for a moment
        multiply.run(dx, {io.inputs[0]->data(), io.inputs[2 * i + 1]->data()}, io.context);
        sum.run(dx, io.outputs[pairs + i]->data(), io.context);
      }
      scale.run(dx, {io.inputs[0]->data(), io.inputs[2 * i + 2]->data()}, io.context);
    }
  };
}

Step plan_scaling(const Call& call) {
  const TensorType& y = call.output(0);
  const auto factor = static_cast<float>(call.arguments().number("scale", 1));
  return [scale = elementwise(Formula::kMultiply, y, y.shape, Dims()),
          held = float_scalar(factor, to_dtype(y.dtype), call.placement().context())](
             const Operands& io) {
    scale.run(io.outputs[0]->data(), {io.inputs[0]->data(), held.data()}, io.context);
  };
}

Types scaling_types(const Call& call) {
  call.arguments().number("scale", 1);
  return {typed_input(call, 0, Accepts::kFloats)};
}

Types front_weighted_sum_types(const Call& call) {
  const TensorType& x = typed_input(call, 0, Accepts::kFloats);
  const int count = call.arguments().integer("num_reduce_dim", 1);
  if (count < 0 || count > x.shape.size()) {
    fail("num_reduce_dim is ", count, "; expected 0..", x.shape.size(), " for shape ", x.shape);
  }
  const std::span<const int64_t> extents = x.shape;
  expect_type(call, 1, {x.dtype, Dims(extents.first(count))});
  return {{x.dtype, Dims(extents.subspan(count))}};
}

Step plan_front_weighted_sum(const Call& /*call*/) {
  return [](const Operands& io) {
    const Tensor& w = *io.inputs[1];
    Tensor& y = *io.outputs[0];
    const DType dtype = to_dtype(y.dtype());
    reduce(Reduction::kSum, ConstView(io.inputs[0]->data(), dtype, {w.size(), y.size()}), {0},
           View(y.data(), dtype, {y.size()}),
           {.weights = ConstView(w.data(), dtype, {w.size(), 1})}, without_scratch(io.context));
  };
}

void make_front_weighted_sum_gradient(GradientBuilder& g) {
  const std::string shape = "_" + g.y(0) + "_dims";
  std::erase_if(g.add("Shape", {g.x(0)}, {shape}).arguments,
                [](const Argument& argument) { return argument.name == "axes"; });
  g.add("ReduceFrontWeightedSumGradient", {g.x(1), g.dy(0), shape}, {g.dx(0)});
}

// The shapes of w and dY settle that of X, so inference needs no values.
Types front_weighted_sum_gradient_types(const Call& call) {
  TensorType dx = typed_input(call, 0, Accepts::kFloats);
  expect_dtype(call, 1, dx.dtype);
  for (const int64_t extent : call.input(1).shape) dx.shape.push_back(extent);
  return {dx};
}

Step plan_front_weighted_sum_gradient(const Call& call) {
  const TensorType& dx = call.output(0);
  if (const Dims given = call.shape_in(2); given != dx.shape) {
    fail("blob '", call.def().inputs[2], "' holds the shape ", given, "; expected ", dx.shape,
         ", that of the weights followed by that of the gradient");
  }
  const int64_t rows = call.input(0).size();
  const int64_t columns = call.input(1).size();
  return [outer = elementwise(Formula::kMultiply, {dx.dtype, {rows, columns}}, Dims{rows, 1},
                              Dims{columns})](const Operands& io) {
    outer.run(io.outputs[0]->data(), {io.inputs[0]->data(), io.inputs[1]->data()}, io.context);
  };
}

}  // namespace

void add_sums(Registry& registry) {
  const ArgumentDoc grad_on_w{"grad_on_w", "0", "Give the weights gradients too."};
  registry.add({.type = "Sum",
                .doc = "The sum of tensors that all have one shape.",
                .inputs = "X0, ...",
                .outputs = "Y",
                .shape_rule = sum_types,
                .gradient = make_sum_gradient},
               plan_sum);
  registry.add({.type = "WeightedSum",
                .doc = "The sum of each tensor times its weight, with X0's shape. The tensors have"
                       " equally many elements, and each weight has one.",
                .inputs = "X0, w0, ...",
                .outputs = "Y",
                .arguments = {grad_on_w},
                .shape_rule = weighted_sum_types,
                .gradient = make_weighted_sum_gradient},
               plan_weighted_sum);
  registry.add({.type = "WeightedSumGradient",
                .doc = "The gradient of WeightedSum: that of every tensor, and then, with"
                       " grad_on_w, that of every weight.",
                .inputs = "dY, X0, w0, ...",
                .outputs = "dX0, ...",
                .arguments = {grad_on_w},
                .shape_rule = weighted_sum_gradient_types},
               plan_weighted_sum_gradient);
  registry.add({.type = "Scale",
                .doc = "X times a number.",
                .inputs = "X",
                .outputs = "Y",
                .arguments = {{"scale", "1.0", "The number, which is rounded to float32."}},
                .shape_rule = scaling_types,
                .gradient = [](GradientBuilder& g) { g.add("Scale", {g.dy(0)}, {g.dx(0)}); }},
               plan_scaling);
  const ArgumentDoc num_reduce_dim{"num_reduce_dim", "1", "How many axes to reduce."};
  registry.add({.type = "ReduceFrontWeightedSum",
                .doc = "The sum of w times X over the first axes of X, whose shape w has. Only X"
                       " gets a gradient.",
                .inputs = "X, w",
                .outputs = "Y",
                .arguments = {num_reduce_dim},
                .shape_rule = front_weighted_sum_types,
                .gradient = make_front_weighted_sum_gradient},
               plan_front_weighted_sum);
  registry.add({.type = "ReduceFrontWeightedSumGradient",
                .doc = "The gradient of ReduceFrontWeightedSum. The last input is the shape of X.",
                .inputs = "w, dY, shape",
                .outputs = "dX",
                .shape_rule = front_weighted_sum_gradient_types},
               plan_front_weighted_sum_gradient);
}

}  // namespace axfold::graph
