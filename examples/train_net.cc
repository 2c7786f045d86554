// Builds a net, adds its gradients and trains it: a least-squares fit, with no Python.

#include <axfold/graph/graph.h>

#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

namespace graph = axfold::graph;

int main() {
  // Points on the plane y = 2 x0 - 3 x1 + 0.5.
  graph::Workspace workspace;
  workspace.feed("x", {{4, 2}, std::vector<float>{0, 0, 1, 0, 0, 1, 1, 1}});
  workspace.feed("y", {{4}, std::vector<float>{0.5, 2.5, -2.5, -0.5}});

  const graph::NetDef init{"init",
                           {{"ConstantFill", {}, {"w"}, {{"shape", graph::Ints{2}}}},
                            {"ConstantFill", {}, {"b"}},
                            {"ConstantFill", {}, {"one"}, {{"value", 1.0}}},
                            {"ConstantFill", {}, {"step"}, {{"value", -0.2}}}}};
  graph::run_once(init, workspace);

  graph::NetDef train{"train",
                      {{"Mul", {"x", "w"}, {"terms"}},
                       {"ReduceBackSum", {"terms"}, {"dot"}},
                       {"Add", {"dot", "b"}, {"guess"}},
                       {"Sub", {"guess", "y"}, {"miss"}},
                       {"LpNorm", {"miss"}, {"loss"}, {{"average", 1}}}}};
  const graph::GradientNames gradients = graph::add_gradient_operators(train, {{"loss"}});
  for (const std::string parameter : {"w", "b"}) {
    train.operators.push_back(
        {"WeightedSum", {parameter, "one", gradients.at(parameter), "step"}, {parameter}});
  }

  graph::Net net(train, workspace);
  for (int i = 0; i < 500; ++i) net.run();

  const auto w = workspace.fetch("w").elements<float>();
  const float b = workspace.fetch("b").elements<float>()[0];
  std::printf("y = %.3f x0 %+.3f x1 %+.3f\n", w[0], w[1], b);
  return std::hypot(w[0] - 2, w[1] + 3, b - 0.5F) < 1e-3 ? 0 : 1;
}
