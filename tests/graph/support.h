// What the runtime's tests share.
#pragma once

#include <axfold/graph/graph.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace axfold::graph {

using Values = std::vector<float>;

inline Values values_of(const Workspace& workspace, const std::string& blob) {
  const auto elements = workspace.fetch(blob).elements<float>();
  return {elements.begin(), elements.end()};
}

// The message of the GraphError that `action` throws.
std::string failure_of(const auto& action) {
  try {
    action();
  } catch (const GraphError& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace axfold::graph
