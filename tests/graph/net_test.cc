#include "support.h"

namespace axfold::graph {
namespace {

class NetTest : public testing::Test {
 protected:
  NetTest() { workspace.feed("x", {{2, 3}, Values{1, 2, 3, 4, 5, 6}}); }

  Workspace workspace;
};

TEST_F(NetTest, KeepsItsOutputBufferWhileTypesStayTheSame) {
  Net net({"net", {{"ReduceBackSum", {"x"}, {"y"}}}}, workspace);
  net.run();
  const void* buffer = workspace.fetch("y").data();
  workspace.feed("x", {{2, 3}, Values{1, 1, 1, 2, 2, 2}});
  net.run();
  EXPECT_EQ(workspace.fetch("y").data(), buffer);
  EXPECT_EQ(values_of(workspace, "y"), (Values{3, 6}));
}

TEST_F(NetTest, PlansOnlyWhenTypesChange) {
  static int plans = 0;
  const auto kernel = [](const Call&) -> Step {
    ++plans;
    return [](const Operands& io) { *io.outputs[0] = *io.inputs[0]; };
  };
  if (plans == 0) Registry::global().add_kernel("Copy", Device::kCpu, "COUNTING", kernel);
  const int before = plans;

  Net net({"net", {{.type = "Copy", .inputs = {"x"}, .outputs = {"y"}, .engine = "COUNTING"}}},
          workspace);
  for (int i = 0; i < 3; ++i) net.run();
  EXPECT_EQ(plans - before, 1);
  workspace.feed("x", {{1}, Values{7}});
  net.run();
  EXPECT_EQ(plans - before, 2);
}

TEST_F(NetTest, PlansAgainWhenAShapeInputChanges) {
  workspace.feed("shape", {{2}, Ints{3, 2}});
  Net net({"net", {{"Reshape", {"x", "shape"}, {"y", "old"}}}}, workspace);
  net.run();
  workspace.feed("shape", {{2}, Ints{6, 1}});
  net.run();
  EXPECT_EQ(workspace.fetch("y").shape(), (Dims{6, 1}));
}

TEST_F(NetTest, RunsInPlaceAgainAndAgain) {
  Net net({"net", {{"Transpose", {"x"}, {"x"}}, {"Add", {"x", "x"}, {"x"}}}}, workspace);
  for (int i = 0; i < 3; ++i) net.run();
  EXPECT_EQ(values_of(workspace, "x"), (Values{8, 32, 16, 40, 24, 48}));
}

TEST_F(NetTest, NoticesBlobsRemovedFromAParent) {
  Workspace child(&workspace);
  Net net({"net", {{"SumElements", {"x"}, {"y"}}}}, child);
  net.run();
  EXPECT_EQ(workspace.find("y"), nullptr);
  workspace.remove("x");
  EXPECT_EQ(failure_of([&] { net.run(); }),
            "operator 0 of net 'net', SumElements(x) -> y: blob 'x' does not exist");
  workspace.feed("x", {{1}, Values{7}});
  child.remove("y");
  net.run();
  EXPECT_EQ(values_of(child, "y"), Values{7});
}

TEST_F(NetTest, AFailedOperatorLeavesItsOutputIntact) {
  workspace.feed("lengths", {{2}, Ints{1, 2}});
  Net net({"net", {{"ReduceBackSum", {"x", "lengths"}, {"y"}}}}, workspace);
  net.run();
  workspace.feed("lengths", {{2}, Ints{3, 4}});
  EXPECT_EQ(failure_of([&] { net.run(); }),
            "operator 0 of net 'net', ReduceBackSum(x, lengths) -> y: entry 1 of blob 'lengths' is "
            "4; expected a length in 0..3");
  EXPECT_EQ(values_of(workspace, "y"), (Values{1, 9}));
}

TEST_F(NetTest, ChecksTheWiringBeforeRunningAnything) {
  const NetDef def{"net", {{"Copy", {"x"}, {"y"}}, {"Add", {"y", "z"}, {"w"}}}};
  EXPECT_EQ(failure_of([&] { run_once(def, workspace); }),
            "operator 1 of net 'net', Add(y, z) -> w: blob 'z' does not exist, and no earlier "
            "operator produces it");
  EXPECT_EQ(workspace.names(), Strings{"x"});
}

TEST_F(NetTest, RefusesAGpuThatIsNotThere) {
  const OperatorDef def{
      .type = "Copy", .inputs = {"x"}, .outputs = {"y"}, .device = Device::kCuda, .device_id = 99};
  const std::string message = failure_of([&] { run_once(def, workspace); });
  EXPECT_TRUE(message.starts_with("operator Copy(x) -> y: ")) << message;
  EXPECT_NE(message.find(" was asked for"), std::string::npos) << message;
}

TEST(Registry, RefusesASecondOperatorOrKernelInOnePlace) {
  Schema schema = *Registry::global().find("Copy");
  EXPECT_THROW(Registry::global().add(schema, {}), ValueError);
  EXPECT_THROW(Registry::global().add_kernel("Copy", Device::kCpu, "", {}), ValueError);
}

TEST(Tensor, ChecksItsValuesAndTheirType) {
  EXPECT_THROW(Tensor({2, 2}, Values{1}), ValueError);
  EXPECT_THROW(Tensor({1}, Values{1}).elements<double>(), DTypeError);
  EXPECT_THROW(Tensor(TensorType{DataType::kFloat32, {1LL << 40, 1LL << 40}}), ValueError);
}

}  // namespace
}  // namespace axfold::graph
