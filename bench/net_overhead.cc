// What an operator in a created net costs beyond the call that it makes, and how the time of a
// chain grows with its length.

#include <axfold/axfold.h>
#include <axfold/graph/graph.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <limits>
#include <string>
#include <vector>

namespace {

namespace graph = axfold::graph;

// The best of several rounds, since noise only ever adds.
double nanoseconds_per_call(int calls, const auto& call) {
  double best = std::numeric_limits<double>::infinity();
  for (int round = 0; round < 7; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count() / calls);
  }
  return best;
}

void compare(const graph::OperatorDef& def, graph::Workspace& workspace, const auto& direct,
             const auto& planned) {
  constexpr int kCalls = 20'000;
  graph::Net net({"bench", {def}}, workspace);
  std::printf("%-12s %9.0f %9.0f %9.0f\n", def.type.c_str(), nanoseconds_per_call(kCalls, direct),
              nanoseconds_per_call(kCalls, planned),
              nanoseconds_per_call(kCalls, [&] { net.run(); }));
}

void time_operators() {
  graph::Workspace workspace;
  workspace.feed("x", {{4, 8}, std::vector<float>(32, 1)});
  const axfold::ConstView x = workspace.fetch("x").view();
  std::vector<float> y(32);
  std::printf("ns per call     direct      plan       net\n");

  const axfold::View sums(y.data(), {4});
  const axfold::ReducePlan sum(axfold::Reduction::kSum, x, {1}, sums);
  compare(
      {"ReduceSum", {"x"}, {"y"}, {{"axes", graph::Ints{1}}}}, workspace,
      [&] { axfold::reduce(axfold::Reduction::kSum, x, {1}, sums); },
      [&] { sum.run(x.data, y.data()); });

  const axfold::View flipped(y.data(), {8, 4});
  const axfold::TransposePlan flip(x, {1, 0}, flipped);
  compare(
      {"Transpose", {"x"}, {"y"}}, workspace,
      [&] {
        axfold::transpose(x, {1, 0}, flipped);
      },
      [&] { flip.run(x.data, y.data()); });
}

void run_chain(int length) {
  const auto link = [](int index) { return std::to_string(index); };
  graph::NetDef net{"chain"};
  for (int i = 0; i < length; ++i) net.operators.push_back({"Mul", {link(i), "w"}, {link(i + 1)}});
  graph::add_gradient_operators(net, {{link(length)}});
  graph::Workspace workspace;
  for (const char* name : {"0", "w"}) workspace.feed(name, {{2}, std::vector<float>{1, 1}});
  graph::run_once(net, workspace);
}

}  // namespace

int main() {
  time_operators();
  for (const int length : {2'000, 20'000}) {
    std::printf("a chain of %d operators, built, differentiated and run: %.1f ms\n", length,
                nanoseconds_per_call(1, [&] { run_chain(length); }) / 1e6);
  }
}
