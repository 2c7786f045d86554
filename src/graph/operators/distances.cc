// One number for each pair of rows: distances and the dot product.

#include "graph/operators/blocks.h"
#include "graph/operators/families.h"
#include "graph/operators/fold.h"

namespace axfold::graph {
namespace {

using PairWork = void (*)(Block&, const Operands&);

// A tensor with no axes is one row.
Slicing rows_of_pair(const Dims& shape) { return {shape, shape.empty() ? 0 : 1, shape.size()}; }

Types distance_types(const Call& call) {
  const TensorType& a = typed_input(call, 0, Accepts::kFloats);
  expect_type(call, 1, a);
  return {{a.dtype, {rows_of_pair(a.shape).outer}}};
}

Types distance_gradient_types(const Call& call) {
  expect_elements(call, 2, distance_types(call)[0]);
  return {2, call.input(0)};
}

View subtract_pair(const Block& block, const Operands& io, const View& out) {
  block.apply(Formula::kSubtract, out,
              {block.elements_of(*io.inputs[0]), block.elements_of(*io.inputs[1])});
  return out;
}

// The differences are halved, since the whole sum of their squares may not fit where its half does.
void squared_distance(Block& block, const Operands& io) {
  const View halves = subtract_pair(block, io, block.new_elements());
  const View y = block.statistics_of(*io.outputs[0]);
  block.apply(Formula::kMultiply, halves, {halves, block.constant(0.5)});
  block.fold(Reduction::kSumSquares, halves, y);
  block.apply(Formula::kAdd, y, {y, y});
}

void squared_distance_gradient(Block& block, const Operands& io) {
  const View da = subtract_pair(block, io, block.elements_of(*io.outputs[0]));
  block.apply(Formula::kMultiply, da, {da, block.statistics_of(*io.inputs[2])});
  block.apply(Formula::kNegate, block.elements_of(*io.outputs[1]), {da});
}

void l1_distance(Block& block, const Operands& io) {
  block.fold(Reduction::kNormL1, subtract_pair(block, io, block.new_elements()),
             block.statistics_of(*io.outputs[0]));
}

void l1_distance_gradient(Block& block, const Operands& io) {
  const View da = block.elements_of(*io.outputs[0]);
  const View db = subtract_pair(block, io, block.elements_of(*io.outputs[1]));
  const void* dy = block.statistics_of(*io.inputs[2]).data;
  fold_backward({Reduction::kNormL1, {1}}, db, dy, dy, da, block.context());
  block.apply(Formula::kNegate, db, {da});
}

void dot_product(Block& block, const Operands& io) {
  block.fold(Reduction::kSum, block.elements_of(*io.inputs[0]), block.statistics_of(*io.outputs[0]),
             {.weights = block.elements_of(*io.inputs[1])});
}

void dot_product_gradient(Block& block, const Operands& io) {
  for (const int side : {0, 1}) {
    block.apply(Formula::kMultiply, block.elements_of(*io.outputs[side]),
                {block.elements_of(*io.inputs[1 - side]), block.statistics_of(*io.inputs[2])});
  }
}

Kernel pair_kernel(PairWork work) {
  return [work](const Call& call) -> Step {
    return [work, rows = rows_of_pair(call.input(0).shape)](const Operands& io) {
      if (rows.length == 0) fill(0.0, io.outputs[0]->view(), io.context);
      for_each_block(rows, io.inputs[0]->dtype(), io.context,
                     [&](Block& block) { work(block, io); });
    };
  };
}

void add_distance(Registry& registry, const std::string& type, PairWork forward, PairWork backward,
                  const std::string& doc) {
  const auto make_gradient = [](GradientBuilder& g) {
    g.add(g.forward().type + "Gradient", {g.x(0), g.x(1), g.dy(0)}, {g.dx(0), g.dx(1)});
  };
  registry.add({.type = type,
                .doc = "For each row of A and B, which have one shape, " + doc,
                .inputs = "A, B",
                .outputs = "Y",
                .shape_rule = distance_types,
                .gradient = make_gradient},
               pair_kernel(forward));
  registry.add({.type = type + "Gradient",
                .doc = "The gradient of " + type + ".",
                .inputs = "A, B, dY",
                .outputs = "dA, dB",
                .shape_rule = distance_gradient_types},
               pair_kernel(backward));
}

}  // namespace

void add_distances(Registry& registry) {
  add_distance(registry, "SquaredL2Distance", squared_distance, squared_distance_gradient,
               "half the sum of (a - b)^2.");
  add_distance(registry, "L1Distance", l1_distance, l1_distance_gradient,
               "the sum of |a - b|. Differences within 1e-12 of 0 get no gradient.");
  add_distance(registry, "DotProduct", dot_product, dot_product_gradient, "the sum of a * b.");
}

}  // namespace axfold::graph
