// A step of training an embedding table touches only the rows that it names.
#include <sys/mman.h>
#include <unistd.h>

#include "support.h"

namespace axfold::graph {
namespace {

constexpr int64_t kWidth = 16;

// Makes the whole pages of a range of memory fault when they are read or written.
class Fence {
 public:
  Fence(const float* begin, const float* end) {
    const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
    const uintptr_t first = (reinterpret_cast<uintptr_t>(begin) + page - 1) / page * page;
    start_ = reinterpret_cast<void*>(first);
    bytes_ = reinterpret_cast<uintptr_t>(end) / page * page - first;
    EXPECT_EQ(mprotect(start_, bytes_, PROT_NONE), 0);
  }
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;
  ~Fence() { mprotect(start_, bytes_, PROT_READ | PROT_WRITE); }

 private:
  void* start_;
  size_t bytes_;
};

void train_behind_a_fence(const OperatorDef& lookup) {
  constexpr int64_t kRows = 100'000;
  NetDef def{"step", {lookup, {"SumElements", {"pooled"}, {"loss"}}}};
  const BackwardPass pass = backward_pass(def.operators, {{"loss"}});
  def.operators.insert(def.operators.end(), pass.operators.begin(), pass.operators.end());
  def.operators.push_back(
      {"ScatterWeightedSum",
       {"table", "one", pass.indices.at("table"), pass.gradients.at("table"), "rate"},
       {"table"}});

  Workspace workspace;
  workspace.feed("table", Tensor(TensorType{DataType::kFloat32, {kRows, kWidth}}));
  workspace.feed("indices", Tensor({3}, Ints{kRows - 1, 0, kRows - 1}));
  workspace.feed("lengths", Tensor({2}, Ints{2, 1}));
  workspace.feed("ids", Tensor({3}, Ints{0, 0, 1}));
  workspace.feed("w", Tensor({3}, Values{1, 1, 1}));
  workspace.feed("one", Tensor({1}, Values{1}));
  workspace.feed("rate", Tensor({1}, Values{-0.25}));
  const float* const table = workspace.fetch("table").elements<float>().data();
  {
    const Fence fence(table + kWidth, table + (kRows - 1) * kWidth);
    run_once(def, workspace);
    Net net(def, workspace);
    for (int step = 0; step < 3; ++step) net.run();
  }

  ASSERT_EQ(workspace.fetch("table").data(), table);
  Values expected(kRows * kWidth);
  std::fill_n(expected.begin(), kWidth, -1);
  std::fill_n(expected.rbegin(), kWidth, -2);
  EXPECT_TRUE(values_of(workspace, "table") == expected);
  for (const std::string& name : workspace.names()) {
    EXPECT_TRUE(name == "table" || workspace.fetch(name).size() <= 3 * kWidth) << name;
  }
}

TEST(SparseTraining, AStepLeavesOtherRowsUnreadAndTheTableInPlace) {
  train_behind_a_fence({"SparseLengthsSum", {"table", "indices", "lengths"}, {"pooled"}});
}

TEST(SparseTraining, SoDoesOneThroughAnyOtherLookup) {
  train_behind_a_fence({"SparseLengthsWeightedSum",
                        {"table", "w", "indices", "lengths"},
                        {"pooled"},
                        {{"grad_on_weights", int64_t{1}}}});
  train_behind_a_fence({"SparseSortedSegmentSum", {"table", "indices", "ids"}, {"pooled"}});
  train_behind_a_fence({"SparseUnsortedSegmentSum", {"table", "indices", "ids"}, {"pooled"}});
  train_behind_a_fence({"Gather", {"table", "indices"}, {"pooled"}});
}

}  // namespace
}  // namespace axfold::graph
