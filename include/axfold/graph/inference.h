// Shapes and element types, worked out without running anything.
#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "axfold/graph/definition.h"
#include "axfold/graph/tensor.h"
#include "axfold/graph/workspace.h"

namespace axfold::graph {

using BlobTypes = std::unordered_map<std::string, TensorType>;

struct InferredOperator {
  std::vector<TensorType> outputs;  // empty if they cannot be inferred
  std::string problem;              // why the operator is invalid, if it is known to be
};

struct Inference {
  BlobTypes blobs;  // after the last operator; those that cannot be inferred are left out
  std::vector<InferredOperator> operators;
};

// Starts from `types`, and from the tensors of `workspace` that it does not name. Only these have
// values, which operators such as Reshape need of an input that holds a shape.
Inference infer_types(std::span<const OperatorDef> operators, BlobTypes types,
                      const Workspace* workspace = nullptr);

}  // namespace axfold::graph
