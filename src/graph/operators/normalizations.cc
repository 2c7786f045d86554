// Operators that divide each slice by a total of its own: Softmax and the two Normalize operators.

#include <cmath>
#include <limits>

#include "axfold/softmax.h"
#include "graph/operators/blocks.h"
#include "graph/operators/families.h"
#include "graph/operators/fold.h"

namespace axfold::graph {
namespace {

constexpr double kLeastL2Divisor = 1e-12;

using SliceChoice = Slicing (*)(const Call&);

Slicing softmax_slices(const Call& call) {
  const Dims& shape = call.input(0).shape;
  return {shape, checked_axis(call.arguments().integer("axis", 1), shape), shape.size()};
}

Slicing normalize_slices(const Call& call) {
  const Dims& shape = call.input(0).shape;
  const int64_t axis = checked_axis(call.arguments().integer("axis", -1), shape);
  return {shape, axis, axis + 1};
}

// The output, and a second input if there is one, are like the first input.
ShapeRule like_first_input(SliceChoice slices) {
  return [slices](const Call& call) -> Types {
    const TensorType& first = typed_input(call, 0, Accepts::kFloats);
    slices(call);
    if (call.input_count() > 1) expect_elements(call, 1, first);
    return {first};
  };
}

Kernel by_blocks(SliceChoice slices, void (*work)(Block&, const Operands&)) {
  return [=](const Call& call) -> Step {
    return [work, slicing = slices(call)](const Operands& io) {
      for_each_block(slicing, io.inputs[0]->dtype(), io.context,
                     [&](Block& block) { work(block, io); });
    };
  };
}

bool a_row_starts_with_infinity(const Tensor& x, int64_t row_size) {
  const auto search = [&](const auto& values) {
    for (size_t i = 0; i < values.size(); i += row_size) {
      if (std::isinf(values[i])) return true;
    }
    return false;
  };
  return x.dtype() == DataType::kFloat32 ? search(x.elements<float>())
                                         : search(x.elements<double>());
}

// The library gives 0 for a slice of only -infinity, and Caffe2 NaN. Its maximum less itself is
// NaN, and that of a slice with a proper softmax is 0.
void spoil_void_slices(Block& block, const Operands& io) {
  const View y = block.elements_of(*io.outputs[0]);
  const View spoiler = block.new_statistics();
  block.fold(Reduction::kMax, block.elements_of(*io.inputs[0]), spoiler);
  block.apply(Formula::kSubtract, spoiler, {spoiler, spoiler});
  block.apply(Formula::kAdd, y, {y, spoiler});
}

Step plan_softmax(const Call& call) {
  return [slicing = softmax_slices(call)](const Operands& io) {
    const Tensor& x = *io.inputs[0];
    const DType dtype = to_dtype(x.dtype());
    const Dims rows{slicing.outer, slicing.length};
    softmax(ConstView(x.data(), dtype, rows), {1}, View(io.outputs[0]->data(), dtype, rows), {},
            without_scratch(io.context));
    if (!is_gpu(io.context) && !a_row_starts_with_infinity(x, slicing.length)) return;
    for_each_block(slicing, x.dtype(), io.context,
                   [&](Block& block) { spoil_void_slices(block, io); });
  };
}

void softmax_gradient(Block& block, const Operands& io) {
  const ConstView y = block.elements_of(*io.inputs[0]);
  const ConstView dy = block.elements_of(*io.inputs[1]);
  const View dx = block.elements_of(*io.outputs[0]);
  const View expectation = block.new_statistics();
  block.fold(Reduction::kSum, dy, expectation, {.weights = y});
  block.apply(Formula::kSubtract, dx, {dy, expectation});
  block.apply(Formula::kMultiply, dx, {dx, y});
}

void make_softmax_gradient(GradientBuilder& g) {
  g.add("SoftmaxGradient", {g.y(0), g.dy(0)}, {g.dx(0)});
  g.result().tolerates_in_place = true;
}

// A norm may overflow, so it is held as two factors: the greatest magnitude, and the norm of the
// slice over that.
struct NormFactors {
  View peak;
  View rest;
};

// Writes x over its norm to `y`. The factors are first raised to their least values.
NormFactors divide_by_norm(Block& block, Reduction norm, double least_peak, double least_rest,
                           const ConstView& x, const View& y) {
  const View peak = block.new_statistics();
  const View rest = block.new_statistics();
  block.fold(Reduction::kAbsMax, x, peak);
  block.limit(Reduction::kMax, peak, least_peak);
  // An infinite peak would spoil the finite elements, which must give 0.
  block.limit(Reduction::kMin, peak,
              x.dtype == DType::kFloat32 ? std::numeric_limits<float>::max()
                                         : std::numeric_limits<double>::max());
  block.apply(Formula::kDivide, y, {x, peak});
  block.fold(norm, y, rest);
  block.limit(Reduction::kMax, rest, least_rest);
  block.apply(Formula::kDivide, y, {y, rest});
  return {peak, rest};
}

// The second factor is below 1 only where the peak was raised, and the norm is below the least.
NormFactors divide_by_l2_norm(Block& block, const Operands& io) {
  return divide_by_norm(block, Reduction::kNormL2, kLeastL2Divisor, 1,
                        block.elements_of(*io.inputs[0]), block.elements_of(*io.outputs[0]));
}

void normalize_l2(Block& block, const Operands& io) { divide_by_l2_norm(block, io); }

void normalize_l1(Block& block, const Operands& io) {
  const ConstView x = block.elements_of(*io.inputs[0]);
  const double least = x.dtype == DType::kFloat32 ? std::numeric_limits<float>::min()
                                                  : std::numeric_limits<double>::min();
  divide_by_norm(block, Reduction::kNormL1, least, least, x, block.elements_of(*io.outputs[0]));
}

// (dY - Y * sum(Y * dY)) / norm.
void normalize_l2_gradient(Block& block, const Operands& io) {
  const auto [peak, rest] = divide_by_l2_norm(block, io);
  const ConstView dy = block.elements_of(*io.inputs[1]);
  const View dx = block.elements_of(*io.outputs[0]);  // which holds Y
  const View along_y = block.new_statistics();
  block.fold(Reduction::kSum, dy, along_y, {.weights = dx});
  block.apply(Formula::kNegate, along_y, {along_y});
  block.apply(Formula::kAddScaled, dx, {dy, dx, along_y});
  block.apply(Formula::kDivide, dx, {dx, rest});
  block.apply(Formula::kDivide, dx, {dx, peak});
}

void make_normalize_gradient(GradientBuilder& g) {
  g.add("NormalizeGradient", {g.x(0), g.dy(0)}, {g.dx(0)});
}

}  // namespace

void add_normalizations(Registry& registry) {
  const ArgumentDoc first_axis{"axis", "1", "Each slice spans all the axes from this one on."};
  registry.add({.type = "Softmax",
                .doc = "exp(x) over the sum of exp(x) in each slice. A slice with NaN, +infinity or"
                       " only -infinity gives NaN.",
                .inputs = "X",
                .outputs = "Y",
                .arguments = {first_axis},
                .shape_rule = like_first_input(softmax_slices),
                .gradient = make_softmax_gradient},
               plan_softmax);
  registry.add({.type = "SoftmaxGradient",
                .doc = "The gradient of Softmax.",
                .inputs = "Y, dY",
                .outputs = "dX",
                .arguments = {first_axis},
                .shape_rule = like_first_input(softmax_slices)},
               by_blocks(softmax_slices, softmax_gradient));

  const ArgumentDoc axis{"axis", "-1", "The one axis along which the norm is taken."};
  registry.add({.type = "Normalize",
                .doc = "X over its Euclidean norm, or over 1e-12 if that is greater.",
                .inputs = "X",
                .outputs = "Y",
                .arguments = {axis},
                .shape_rule = like_first_input(normalize_slices),
                .gradient = make_normalize_gradient},
               by_blocks(normalize_slices, normalize_l2));
  registry.add({.type = "NormalizeGradient",
                .doc = "The gradient of Normalize.",
                .inputs = "X, dY",
                .outputs = "dX",
                .arguments = {axis},
                .shape_rule = like_first_input(normalize_slices)},
               by_blocks(normalize_slices, normalize_l2_gradient));
  registry.add({.type = "NormalizeL1",
                .doc = "X over the sum of its magnitudes. A slice of zeros gives zeros.",
                .inputs = "X",
                .outputs = "Y",
                .arguments = {axis},
                .shape_rule = like_first_input(normalize_slices)},
               by_blocks(normalize_slices, normalize_l1));
}

}  // namespace axfold::graph
