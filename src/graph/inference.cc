#include "axfold/graph/inference.h"

#include <algorithm>
#include <utility>

#include "graph/checks.h"
#include "graph/text.h"

namespace axfold::graph {
namespace {

using BlobValues = std::unordered_map<std::string, const Tensor*>;

// The operator may well be valid, but its shapes depend on values that only a run gives.
class NeedsValues : public std::exception {};

class InferenceCall final : public Call {
 public:
  InferenceCall(const OperatorDef& def, const BlobTypes& types, const BlobValues& values)
      : def_(def), types_(types), values_(values) {}

  const OperatorDef& def() const override { return def_; }
  const TensorType& input(int index) const override { return types_.at(def_.inputs.at(index)); }
  const TensorType& output(int /*index*/) const override {
    fail("a shape rule cannot ask for the type of an output");
  }
  Dims shape_in(int index) const override {
    return shape_held_by(values_of(index), def_.inputs[index]);
  }
  Ints integers_in(int index) const override {
    return integers_held_by(values_of(index), def_.inputs[index]);
  }

 private:
  const Tensor& values_of(int index) const {
    const auto found = values_.find(def_.inputs.at(index));
    if (found == values_.end()) throw NeedsValues();
    return *found->second;
  }

  const OperatorDef& def_;
  const BlobTypes& types_;
  const BlobValues& values_;
};

InferredOperator infer(const OperatorDef& def, const BlobTypes& types, const BlobValues& values) {
  InferredOperator result;
  try {
    const Schema& schema = checked_schema(def);
    const auto is_known = [&](const std::string& name) { return types.contains(name); };
    if (!std::ranges::all_of(def.inputs, is_known)) return result;
    result.outputs =
        checked_outputs(schema.reported_shape_rule ? schema.reported_shape_rule : schema.shape_rule,
                        InferenceCall(def, types, values));
  } catch (const NeedsValues&) {
    return result;
  } catch (const Error& error) {
    result.problem = error.what();
  }
  return result;
}

}  // namespace

Inference infer_types(std::span<const OperatorDef> operators, BlobTypes types,
                      const Workspace* workspace) {
  for (const auto& [name, type] : types) {
    try {
      type.size();
      name_of(type.dtype);
    } catch (const Error& error) {
      fail<GraphError>("infer_types: blob '", name, "': ", error.what());
    }
  }
  BlobValues values;
  for (const std::string& name : workspace != nullptr ? workspace->names() : Strings()) {
    const Tensor* tensor = std::get_if<Tensor>(workspace->find(name));
    if (tensor != nullptr && types.emplace(name, tensor->type()).second) values[name] = tensor;
  }

  std::vector<InferredOperator> results;
  for (const OperatorDef& def : operators) {
    const InferredOperator& result = results.emplace_back(infer(def, types, values));
    for (size_t i = 0; i < def.outputs.size(); ++i) {
      values.erase(def.outputs[i]);
      if (result.outputs.empty()) {
        types.erase(def.outputs[i]);
      } else {
        types[def.outputs[i]] = result.outputs[i];
      }
    }
  }
  return {std::move(types), std::move(results)};
}

}  // namespace axfold::graph
