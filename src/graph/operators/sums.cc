// Sums of whole tensors, plain and weighted.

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
}

}  // namespace axfold::graph
