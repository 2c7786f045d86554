// The operator runtime on the emulated GPU.
#include <cmath>

#include "../graph/random_operators.h"
#include "cuda/device.h"
#include "emulation.h"
#include "new_stream.h"

namespace axfold::graph {
namespace {

std::vector<double> as_doubles(const Tensor& tensor) {
  const Tensor on_cpu = tensor.copied_to({});
  if (tensor.dtype() == DataType::kString) return {};
  std::vector<double> values(tensor.size());
  copy(on_cpu.view(), View(values.data(), tensor.shape()));
  return values;
}

void expect_close(const Tensor& actual, const Tensor& expected) {
  ASSERT_TRUE(actual.type() == expected.type());
  const double tolerance = expected.dtype() == DataType::kFloat16 ? 2e-3 : 1e-6;
  const std::vector<double> got = as_doubles(actual);
  const std::vector<double> wanted = as_doubles(expected);
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    ASSERT_NEAR(got[i], wanted[i], tolerance * (1 + std::abs(wanted[i]))) << "element " << i;
  }
}

bool has_strings(const Workspace& workspace) {
  return std::ranges::any_of(workspace.names(), [&](const std::string& blob) {
    return workspace.fetch(blob).dtype() == DataType::kString;
  });
}

// Says whether the operator ran.
bool compare(const OperatorDef& def, Generator& generator, Workspace& cpu) {
  OperatorDef on_gpu = def;
  on_gpu.device = Device::kCuda;
  on_gpu.device_id = 1;
  Workspace gpu;
  for (const std::string& name : cpu.names()) {
    const auto home = static_cast<int32_t>(generator.one_in(8) ? generator.between(-1, 0) : 1);
    gpu.feed(name, cpu.fetch(name).copied_to({.gpu = home}));
  }
  const bool had_strings = has_strings(cpu);
  const std::string outcome = failure_of([&] { run_once(def, cpu); });
  EXPECT_EQ(failure_of([&] { run_once(on_gpu, gpu); }), outcome);
  if (outcome != "no error" || testing::Test::HasFailure()) return false;
  for (const std::string& name : def.outputs) {
    const Tensor& result = gpu.fetch(name);
    expect_close(result, cpu.fetch(name));
    EXPECT_TRUE(had_strings || has_strings(cpu) || result.placement().gpu == 1);
  }
  return true;
}

TEST(GpuOperators, AgreeWithTheCpu) { try_every_operator(250, compare); }

OperatorDef on_gpu(OperatorDef def) {
  def.device = Device::kCuda;
  return def;
}

TEST(GpuOperators, ACreatedNetNeitherWaitsNorStraysFromItsStream) {
  auto* const stream = test::on_new_stream().stream;
  Workspace workspace;
  workspace.feed("x", Tensor({2, 2}, Values{1, 2, 3, 4}).copied_to({.gpu = 0}));
  Net net({"net",
           {on_gpu({"Mul", {"x", "x"}, {"y"}}), on_gpu({"Transpose", {"y"}, {"y"}}),
            on_gpu({"ReduceBackSum", {"y"}, {"z"}})}},
          workspace);
  net.run({.stream = stream});
  const int64_t before = emulation::counters().synchronizations;
  net.run({.stream = stream});
  EXPECT_EQ(emulation::counters().synchronizations, before);
  EXPECT_EQ(workspace.fetch("z").placement().stream, stream);
  EXPECT_EQ(as_doubles(workspace.fetch("z")), (std::vector<double>{10, 20}));
}

TEST(GpuOperators, ANetsStreamServesOnlyItsOwnGpu) {
  for (const int32_t home : {0, 1}) {
    const Context context = [&] {
      const cuda::DeviceScope scope(home);
      return test::on_new_stream();
    }();
    NetDef net{"net", {}};
    for (int32_t gpu = 0; gpu < emulation::kDevices; ++gpu) {
      const std::string x = std::to_string(gpu);
      net.operators.push_back(on_gpu({"Add", {x, x}, {std::to_string(gpu + 1)}}));
      net.operators.back().device_id = gpu;
    }
    Workspace workspace;
    workspace.feed("0", Tensor({2}, Values{1, 2}));
    run_once(net, workspace, context);
    for (int32_t gpu = 0; gpu < emulation::kDevices; ++gpu) {
      const Tensor& sum = workspace.fetch(std::to_string(gpu + 1));
      EXPECT_EQ(sum.placement(), (Placement{gpu, gpu == home ? context.stream : nullptr}));
      EXPECT_EQ(as_doubles(sum), (std::vector{2.0 * (1 << gpu), 4.0 * (1 << gpu)}));
    }
  }
}

TEST(GpuTensors, AreCopiedBetweenGpus) {
  const Tensor first = Tensor({2}, Values{1, 2}).copied_to({.gpu = 0});
  EXPECT_EQ(as_doubles(first.copied_to({.gpu = 1})), (std::vector<double>{1, 2}));
}

TEST(GpuTensors, AreZeroedWithNoKernelAndOnlyIfNothingOverwritesThem) {
  const emulation::Counters before = emulation::counters();
  const Tensor zeros({DataType::kFloat32, {3}}, {.gpu = 0});
  Workspace workspace;
  workspace.feed("x", Tensor({2}, Values{1, 2}));
  run_once(on_gpu({"Mul", {"x", "x"}, {"y"}}), workspace);
  EXPECT_EQ(emulation::counters().launches - before.launches, 1);
  EXPECT_EQ(emulation::counters().memsets - before.memsets, 1);
  EXPECT_EQ(as_doubles(zeros), std::vector<double>(3, 0));
}

TEST(GpuOperators, AnAverageFitsThoughItsTotalDoesNot) {
  Workspace workspace;
  workspace.feed("x", Tensor({4}, std::vector<double>(4, 0x1p511)));
  run_once(on_gpu({"SumSqrElements", {"x"}, {"y"}, {{"average", int64_t{1}}}}), workspace);
  EXPECT_EQ(as_doubles(workspace.fetch("y")), std::vector{0x1p1022});
  workspace.feed("x", Tensor({4}, Values(4, -0x1p127F)));
  run_once(on_gpu({"LpNorm", {"x"}, {"y"}, {{"p", int64_t{1}}, {"average", int64_t{1}}}}),
           workspace);
  EXPECT_EQ(as_doubles(workspace.fetch("y")), std::vector{0x1p127});
}

TEST(GpuOperators, TheCpuStandsInWhereThereIsNoKernel) {
  Workspace workspace;
  workspace.feed("table", Tensor({3}, Values{1, 2, 3}).copied_to({.gpu = 0}));
  workspace.feed("indices", Tensor({2}, Ints{2, 0}));
  workspace.feed("one", Tensor({1}, Values{1}));
  ASSERT_EQ(Registry::global().find_kernel("Gather", Device::kCuda, ""), nullptr);
  Net net({"net",
           {on_gpu({"Gather", {"table", "indices"}, {"rows"}}),
            on_gpu({"ScatterWeightedSum", {"table", "one", "indices", "rows", "one"}, {"table"}})}},
          workspace);
  for (int step = 0; step < 3; ++step) net.run();
  EXPECT_EQ(as_doubles(workspace.fetch("table")), (std::vector<double>{8, 2, 24}));
  for (const char* name : {"table", "rows"}) EXPECT_EQ(workspace.fetch(name).placement().gpu, 0);
}

TEST(GpuOperators, TheCudnnEngineUsesCudnnWithinItsLimits) {
  const auto transforms_for = [](const Tensor& x) {
    Workspace workspace;
    workspace.feed("x", x);
    OperatorDef def = on_gpu({"Transpose", {"x"}, {"y"}});
    def.engine = "CUDNN";
    const int64_t before = emulation::counters().cudnn_transforms;
    run_once(def, workspace);
    EXPECT_EQ(as_doubles(workspace.fetch("y")), (std::vector<double>{1, 3, 2, 4}));
    return emulation::counters().cudnn_transforms - before;
  };
  EXPECT_EQ(transforms_for(Tensor({2, 2}, Values{1, 2, 3, 4})), 1);
  EXPECT_EQ(transforms_for(Tensor({2, 2}, std::vector<int32_t>{1, 2, 3, 4})), 0);
}

}  // namespace
}  // namespace axfold::graph
