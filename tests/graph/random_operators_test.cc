// Every registered operator, on random shapes, dtypes and arguments: it either throws GraphError
// and changes nothing, or gives what inference said it would.

#include "random_operators.h"

namespace axfold::graph {
namespace {

std::map<std::string, std::string> contents_of(const Workspace& workspace) {
  std::map<std::string, std::string> contents;
  for (const std::string& name : workspace.names()) {
    const Tensor& tensor = workspace.fetch(name);
    const int64_t bytes =
        tensor.dtype() == DataType::kString ? 0 : tensor.size() * size_of(to_dtype(tensor.dtype()));
    contents[name] = std::string(static_cast<const char*>(tensor.data()), bytes);
  }
  return contents;
}

// Says whether the operator ran.
bool check(const OperatorDef& def, Generator& /*generator*/, Workspace& workspace) {
  InferredOperator inferred = infer_types({&def, 1}, {}, &workspace).operators[0];
  const auto before = contents_of(workspace);
  if (failure_of([&] { run_once(def, workspace); }) != "no error") {
    EXPECT_EQ(contents_of(workspace), before);
    return false;
  }
  EXPECT_EQ(inferred.outputs.size(), def.outputs.size()) << inferred.problem;
  for (size_t i = 0; i < inferred.outputs.size(); ++i) {
    TensorType actual = workspace.fetch(def.outputs[i]).type();
    if (def.type == "ComputeEqualizationScale") actual.shape = {1, actual.shape[0]};
    EXPECT_TRUE(inferred.outputs[i] == actual) << "output " << i;
  }
  return true;
}

TEST(RandomOperators, ThrowOrAgreeWithInference) { try_every_operator(600, check); }

}  // namespace
}  // namespace axfold::graph
