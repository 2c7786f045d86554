// Adds an operator, Gain, with its gradient: y = factor * x.

#include <axfold/error.h>
#include <axfold/graph/graph.h>

#include <algorithm>
#include <vector>

namespace graph = axfold::graph;

std::vector<graph::TensorType> gain_types(const graph::Call& call) {
  if (call.input(0).dtype != graph::DataType::kFloat32) {
    throw axfold::DTypeError("X is of another dtype; expected float32");
  }
  return {call.input(0)};
}

graph::Step plan_gain(const graph::Call& call) {
  const auto factor = static_cast<float>(call.arguments().number("factor", 1));
  return [factor](const graph::Operands& io) {
    std::ranges::transform(io.inputs[0]->elements<float>(),
                           io.outputs[0]->elements<float>().begin(),
                           [&](float x) { return factor * x; });
  };
}

int main() {
  graph::Registry::global().add(
      {.type = "Gain",
       .doc = "Each element times a constant.",
       .inputs = "X",
       .outputs = "Y",
       .arguments = {{"factor", "1", "The constant."}},
       .shape_rule = gain_types,
       .gradient = [](graph::GradientBuilder& g) { g.add("Gain", {g.dy(0)}, {g.dx(0)}); }},
      plan_gain);

  graph::NetDef net{"net", {{"Gain", {"x"}, {"y"}, {{"factor", 2.5}}}}};
  const graph::GradientNames gradients = graph::add_gradient_operators(net, {{"y"}});
  graph::Workspace workspace;
  workspace.feed("x", {{1}, std::vector<float>{4}});
  graph::run_once(net, workspace);

  const float y = workspace.fetch("y").elements<float>()[0];
  const float dx = workspace.fetch(gradients.at("x")).elements<float>()[0];
  return y == 10 && dx == 2.5 ? 0 : 1;
}
