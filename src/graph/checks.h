// The checks that running, inference and differentiation share. Their messages leave it to the
// caller to name the operator.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "axfold/graph/registry.h"
#include "axfold/graph/workspace.h"

namespace axfold::graph {

// The schema of an operator that is known, has valid counts and gives no argument two values.
const Schema& checked_schema(const OperatorDef& def);

// What a shape rule gives, once each type is seen to be possible.
std::vector<TensorType> checked_outputs(const ShapeRule& rule, const Call& call);

const Tensor& tensor_in(const Blob* blob, const std::string& name);

// A tensor's elements where the CPU can read them. For one on a GPU, this waits for a copy.
class OnCpu {
 public:
  explicit OnCpu(const Tensor& tensor) : original_(tensor) {
    if (tensor.placement().is_gpu()) copy_ = tensor.copied_to({});
  }

  const Tensor& operator*() const { return copy_ ? *copy_ : original_; }
  const Tensor* operator->() const { return &**this; }

 private:
  const Tensor& original_;
  std::optional<Tensor> copy_;
};

// The elements of a tensor that holds a shape.
Dims shape_held_by(const Tensor& tensor, const std::string& name);

// The elements of a tensor of int32 or int64, in any shape.
Ints integers_held_by(const Tensor& tensor, const std::string& name);

}  // namespace axfold::graph
