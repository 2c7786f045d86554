// The stack that operators need.

#include "../core/stack_use.h"
#include "random_operators.h"

namespace axfold::graph {
namespace {

TEST(Stack, NoOperatorNeedsMoreThanPromised) {
  if (!test::kIsReleaseBuild) GTEST_SKIP() << "other builds have larger frames";
  const auto runs = [](const OperatorDef& def, Generator& /*generator*/, Workspace& workspace) {
    return failure_of([&] { run_once(def, workspace); }) == "no error";
  };
  const int64_t bytes = test::stack_used_by([&] { try_every_operator(600, runs); });
  EXPECT_LE(bytes, test::kPromisedStackBytes);
}

}  // namespace
}  // namespace axfold::graph
