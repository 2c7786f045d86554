// LayerNorm and its gradient.

#include <cmath>

#include "graph/operators/blocks.h"
#include "graph/operators/families.h"
#include "graph/operators/fold.h"

namespace axfold::graph {
namespace {

struct LayerNormCall {
  Slicing slicing;
  TensorType statistic;
  bool is_affine;
};

LayerNormCall read_layer_norm(const Call& call, int x_index) {
  const TensorType& x = typed_input(call, x_index, Accepts::kFloats);
  const int64_t axis = checked_axis(call.arguments().integer("axis", 1), x.shape);
  TensorType statistic{x.dtype, Dims(std::span<const int64_t>(x.shape).first(axis))};
  statistic.shape.push_back(1);
  return {{x.shape, axis, x.shape.size()}, statistic, call.arguments().flag("elementwise_affine")};
}

double epsilon_argument(const Call& call) {
  const double epsilon = call.arguments().number("epsilon", 1e-5F);
  if (!(epsilon >= 0)) fail("epsilon is ", epsilon, "; expected 0 or more");
  return epsilon;
}

Types layer_norm_types(const Call& call) {
  const auto [slicing, statistic, is_affine] = read_layer_norm(call, 0);
  epsilon_argument(call);
  if (is_affine) {
    if (call.input_count() != 3) fail("with elementwise_affine, the schema takes gamma and beta");
    for (const int index : {1, 2})
      expect_elements(call, index, {statistic.dtype, {slicing.length}});
  }
  return {call.input(0), statistic, statistic};
}

// Writes (x - mean) / 2, which unlike the whole cannot overflow. The given mean was rounded, which
// at a large offset would swamp the deviations, so their own mean is taken off too.
void half_deviations(Block& block, const ConstView& x, const ConstView& mean, const View& out) {
  const View shift = block.new_statistics();
  block.apply(Formula::kMultiply, shift, {mean, block.constant(-0.5)});
  block.apply(Formula::kAddScaled, out, {shift, x, block.constant(0.5)});
  block.fold(Reduction::kMean, out, shift);
  block.apply(Formula::kSubtract, out, {out, shift});
}

void normalize_layer(Block& block, const Operands& io, double epsilon, bool is_affine) {
  const ConstView x = block.elements_of(*io.inputs[0]);
  const View y = block.elements_of(*io.outputs[0]);
  const View mean = block.statistics_of(*io.outputs[1]);
  const View deviation = block.statistics_of(*io.outputs[2]);
  block.fold(Reduction::kMean, x, mean);
  half_deviations(block, x, mean, y);
  block.fold(Reduction::kStd, y, deviation);
  block.add_in_quadrature(deviation, std::sqrt(epsilon) / 2);
  block.apply(Formula::kDivide, y, {y, deviation});
  block.apply(Formula::kAdd, deviation, {deviation, deviation});
  if (is_affine) {
    block.apply(Formula::kAddScaled, y,
                {block.along_slices(*io.inputs[2]), y, block.along_slices(*io.inputs[1])});
  }
}

Step plan_layer_norm(const Call& call) {
  return [form = read_layer_norm(call, 0), epsilon = epsilon_argument(call)](const Operands& io) {
    if (form.slicing.length == 0) {
      fill(0.0, io.outputs[1]->view(), io.context);
      fill(std::sqrt(epsilon), io.outputs[2]->view(), io.context);
    }
    for_each_block(form.slicing, form.statistic.dtype, io.context,
                   [&](Block& block) { normalize_layer(block, io, epsilon, form.is_affine); });
  };
}

void make_layer_norm_gradient(GradientBuilder& g) {
  Strings inputs{g.dy(0), g.y(0), g.y(1), g.y(2), g.x(0)};
  Strings outputs{g.dx(0)};
  if (Arguments(g.forward()).flag("elementwise_affine")) {
    if (g.forward().inputs.size() != 3) {
      fail("with elementwise_affine, the schema takes gamma and beta");
    }
    inputs.push_back(g.x(1));
    for (const int index : {1, 2}) outputs.push_back(g.dx(index));
  }
  g.add("LayerNormGradient", std::move(inputs), std::move(outputs));
}

Types layer_norm_gradient_types(const Call& call) {
  const auto [slicing, statistic, is_affine] = read_layer_norm(call, 4);
  const TensorType& x = call.input(4);
  for (const int index : {0, 1}) expect_elements(call, index, x);
  for (const int index : {2, 3}) expect_elements(call, index, statistic);
  if (!is_affine) return {x};
  if (call.input_count() != 6) fail("with elementwise_affine, the schema takes gamma");
  expect_elements(call, 5, {x.dtype, {slicing.length}});
  return {x, call.input(5), call.input(5)};
}

// Writes (x - mean) / std to dX. Y is not read, as gamma may have erased it.
void restore_standardized(Block& block, const Operands& io) {
  const View dx = block.elements_of(*io.outputs[0]);
  const View half = block.new_statistics();
  half_deviations(block, block.elements_of(*io.inputs[4]), block.statistics_of(*io.inputs[2]), dx);
  block.apply(Formula::kMultiply, half, {block.statistics_of(*io.inputs[3]), block.constant(0.5)});
  block.apply(Formula::kDivide, dx, {dx, half});
}

// From the standardized z in dX, and g = dY * gamma: (g - mean(g) - z * mean(g * z)) / std.
void differentiate_standardized(Block& block, const Operands& io, bool is_affine) {
  const View dx = block.elements_of(*io.outputs[0]);
  const View centred = block.new_elements();
  const View statistic = block.new_statistics();
  ConstView g = block.elements_of(*io.inputs[0]);
  if (is_affine) {
    block.apply(Formula::kMultiply, centred, {g, block.along_slices(*io.inputs[5])});
    g = centred;
  }
  block.fold(Reduction::kMean, g, statistic);
  block.apply(Formula::kSubtract, centred, {g, statistic});
  block.fold(Reduction::kSum, centred, statistic, {.weights = dx});
  block.apply(Formula::kDivide, statistic,
              {statistic, block.constant(-static_cast<double>(dx.shape[1]))});
  block.apply(Formula::kAddScaled, dx, {centred, dx, statistic});
  block.apply(Formula::kDivide, dx, {dx, block.statistics_of(*io.inputs[3])});
}

// With the standardized values in dX.
void differentiate_affine(const Slicing& slicing, const Operands& io) {
  const DType dtype = to_dtype(io.inputs[0]->dtype());
  const Dims rows{slicing.outer, slicing.length};
  const ConstView dy(io.inputs[0]->data(), dtype, rows);
  const Context context = without_scratch(io.context);
  reduce(Reduction::kSum, dy, {0}, View(io.outputs[1]->data(), dtype, {slicing.length}),
         {.weights = ConstView(io.outputs[0]->data(), dtype, rows)}, context);
  reduce(Reduction::kSum, dy, {0}, View(io.outputs[2]->data(), dtype, {slicing.length}), {},
         context);
}

Step plan_layer_norm_gradient(const Call& call) {
  return [form = read_layer_norm(call, 4)](const Operands& io) {
    const DataType dtype = form.statistic.dtype;
    for_each_block(form.slicing, dtype, io.context, [&](Block& block) {
      restore_standardized(block, io);
      if (!form.is_affine) differentiate_standardized(block, io, false);
    });
    if (!form.is_affine) return;
    differentiate_affine(form.slicing, io);
    for_each_block(form.slicing, dtype, io.context,
                   [&](Block& block) { differentiate_standardized(block, io, true); });
  };
}

}  // namespace

void add_layer_norm(Registry& registry) {
  const ArgumentDoc axis{"axis", "1", "Each slice spans all the axes from this one on."};
  const ArgumentDoc affine{"elementwise_affine", "0",
                           "Multiply by gamma and add beta, which each have a slice's size."};
  registry.add({.type = "LayerNorm",
                .doc = "(X - mean) / std in each slice, where std = sqrt(variance + epsilon). The"
                       " statistics have the shape of X before the axis, and then 1. Only the"
                       " gradient of Y is used.",
                .inputs = "X, gamma?, beta?",
                .outputs = "Y, mean, std",
                .arguments = {axis, {"epsilon", "1e-5", "It may not be negative."}, affine},
                .shape_rule = layer_norm_types,
                .gradient = make_layer_norm_gradient},
               plan_layer_norm);
  registry.add({.type = "LayerNormGradient",
                .doc = "The gradient of LayerNorm. The optional blobs go with elementwise_affine.",
                .inputs = "dY, Y, mean, std, X, gamma?",
                .outputs = "dX, dGamma?, dBeta?",
                .arguments = {axis, affine},
                .shape_rule = layer_norm_gradient_types},
               plan_layer_norm_gradient);
}

}  // namespace axfold::graph
