#include <pthread.h>

#include <random>

#include "support.h"

namespace axfold::graph {
namespace {

// A net of sums and differences over a few names, which it reuses and overwrites freely.
NetDef random_linear_net(std::mt19937& random) {
  Strings defined{"a", "b"};
  const Strings writable{"p", "q", "r"};
  const auto pick = [&](const Strings& names) { return names[random() % names.size()]; };
  NetDef net{"linear"};
  for (size_t count = 1 + random() % 8; net.operators.size() < count;) {
    OperatorDef def{pick({"Sum", "Sum", "Sum", "Transpose", "Transpose", "Add", "Sub"})};
    const size_t inputs = def.type == "Sum" ? 1 + random() % 3 : def.type == "Transpose" ? 1 : 2;
    while (def.inputs.size() < inputs) def.inputs.push_back(pick(defined));
    def.outputs = {pick(writable)};
    defined.push_back(def.outputs[0]);
    net.operators.push_back(def);
  }
  return net;
}

void run_at(const NetDef& net, float a, float b, Workspace& workspace) {
  workspace.feed("a", {{}, Values{a}});
  workspace.feed("b", {{}, Values{b}});
  run_once(net, workspace);
}

// A linear function's derivative is its value at a unit input, exactly.
TEST(Backward, AccumulatesRightlyThroughReusedAndOverwrittenBlobs) {
  std::mt19937 random(1);
  int checked = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const NetDef forward = random_linear_net(random);
    const std::string last = forward.operators.back().outputs[0];
    const std::string other = forward.operators[random() % forward.operators.size()].outputs[0];
    NetDef net = forward;
    GradientNames gradients;
    const std::string failure = failure_of([&] {
      gradients = add_gradient_operators(net, {{last}, {other}});
    });
    if (failure.find("overwrites") != std::string::npos) continue;
    ASSERT_EQ(failure, "no error");

    Workspace workspace;
    for (const std::string input : {"a", "b"}) {
      run_at(net, input == "a" ? 1 : 0, input == "b" ? 1 : 0, workspace);
      float slope = values_of(workspace, last)[0];
      if (other != last) slope += values_of(workspace, other)[0];
      const bool has_gradient = gradients.contains(input);
      ASSERT_EQ(has_gradient ? values_of(workspace, gradients[input])[0] : 0, slope)
          << "trial " << trial << ", input " << input;
    }
    ++checked;
  }
  EXPECT_GT(checked, 2000);
}

TEST(Backward, RefusesAGradientThatNeedsAnOverwrittenBlob) {
  NetDef net{"net", {{"Mul", {"x", "w"}, {"y"}}, {"ConstantFill", {}, {"w"}}}};
  EXPECT_EQ(failure_of([&] { add_gradient_operators(net, {{"y"}}); }),
            "operator 0, Mul(x, w) -> y: its gradient needs blob 'w', which a later operator "
            "overwrites with a new version");
  EXPECT_EQ(net.operators.size(), 2);
}

void* run_long_chain(void* result) {
  constexpr int kLength = 20'000;
  const auto link = [](int index) { return std::to_string(index); };
  NetDef net{"chain"};
  for (int i = 0; i < kLength; ++i) net.operators.push_back({"Add", {link(i), "w"}, {link(i + 1)}});
  const GradientNames gradients = add_gradient_operators(net, {{link(kLength)}});
  Workspace workspace;
  for (const char* name : {"0", "w"}) workspace.feed(name, {{}, Values{1}});
  Net(net, workspace).run();
  *static_cast<Values*>(result) = {values_of(workspace, link(kLength))[0],
                                   values_of(workspace, gradients.at("w"))[0]};
  return nullptr;
}

// The stack is too small for even the least frame for each operator.
TEST(Backward, ALongChainNeedsNoDeepStack) {
  pthread_attr_t attributes;
  ASSERT_EQ(pthread_attr_init(&attributes), 0);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, size_t{256} * 1024), 0);
  pthread_t thread{};
  Values result;
  ASSERT_EQ(pthread_create(&thread, &attributes, run_long_chain, &result), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  EXPECT_EQ(result, (Values{20'001, 20'000}));
}

}  // namespace
}  // namespace axfold::graph
