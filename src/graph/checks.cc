#include "graph/checks.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "graph/text.h"

namespace axfold::graph {
namespace {

void check_count(std::string_view noun, std::string_view signature, const Strings& names) {
  const bool open_ended = signature.ends_with("...");
  const ptrdiff_t most = signature.empty() ? 0 : std::ranges::count(signature, ',') + 1;
  const ptrdiff_t least = most - std::ranges::count(signature, '?') - (open_ended ? 1 : 0);
  const ptrdiff_t count = std::ssize(names);
  if (count < least || (count > most && !open_ended)) {
    fail("the schema's ", noun, " are (", signature, "), but the operator has ", count);
  }
}

void check_repeats(const std::vector<Argument>& arguments) {
  std::map<std::string_view, const Argument::Value*> seen;
  for (const Argument& argument : arguments) {
    const auto [first, is_new] = seen.emplace(argument.name, &argument.value);
    if (!is_new && *first->second != argument.value) {
      fail("argument '", argument.name, "' is given twice, with different values");
    }
  }
}

}  // namespace

const Schema& checked_schema(const OperatorDef& def) {
  const Schema* schema = Registry::global().find(def.type);
  if (schema == nullptr) fail("axfold has no operator of type '", def.type, "'");
  check_count("inputs", schema->inputs, def.inputs);
  check_count("outputs", schema->outputs, def.outputs);
  check_repeats(def.arguments);
  if (schema->updates_in_place && def.outputs.at(0) != def.inputs.at(0)) {
    fail("the schema updates blob '", def.inputs[0], "' in place; expected that as the output");
  }
  return *schema;
}

std::vector<TensorType> checked_outputs(const ShapeRule& rule, const Call& call) {
  std::vector<TensorType> types = rule(call);
  if (types.size() != call.def().outputs.size()) {
    fail("the schema gives ", types.size(), " outputs for these inputs, but the operator has ",
         call.output_count());
  }
  for (const TensorType& type : types) type.size();
  return types;
}

const Tensor& tensor_in(const Blob* blob, const std::string& name) {
  if (const Tensor* tensor = std::get_if<Tensor>(blob)) return *tensor;
  const char* problem = "does not exist";
  if (blob != nullptr) {
    problem = std::holds_alternative<std::string>(*blob) ? "holds a string, not a tensor"
                                                         : "has never been filled";
  }
  fail<GraphError>("blob '", name, "' ", problem);
}

Dims shape_held_by(const Tensor& tensor, const std::string& name) {
  const bool integers = tensor.dtype() == DataType::kInt32 || tensor.dtype() == DataType::kInt64;
  if (!integers || tensor.shape().size() > 1 || tensor.size() > kMaxRank) {
    fail("blob '", name, "' is ", tensor.type(), "; a shape is a list of up to ", kMaxRank,
         " int32 or int64 values");
  }
  const OnCpu held(tensor);
  Dims shape;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    shape.push_back(tensor.dtype() == DataType::kInt32 ? held->elements<int32_t>()[i]
                                                       : held->elements<int64_t>()[i]);
  }
  return shape;
}

Ints integers_held_by(const Tensor& tensor, const std::string& name) {
  const OnCpu held(tensor);
  const auto widened = [](const auto& elements) { return Ints(elements.begin(), elements.end()); };
  if (tensor.dtype() == DataType::kInt32) return widened(held->elements<int32_t>());
  if (tensor.dtype() == DataType::kInt64) return widened(held->elements<int64_t>());
  fail("blob '", name, "' is ", tensor.type(), "; expected int32 or int64");
}

}  // namespace axfold::graph
