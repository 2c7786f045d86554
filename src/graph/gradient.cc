#include "axfold/graph/gradient.h"

#include <utility>

#include "graph/checks.h"
#include "graph/names.h"
#include "graph/text.h"

namespace axfold::graph {

GradientBuilder::GradientBuilder(const OperatorDef& forward, const Strings& output_gradients)
    : forward_(forward), output_gradients_(output_gradients) {
  if (output_gradients.size() != forward.outputs.size()) {
    fail("there are ", output_gradients.size(), " gradients for ", forward.outputs.size(),
         " outputs");
  }
  result_.inputs.resize(forward.inputs.size());
}

const std::string& GradientBuilder::dy(int output) const {
  const std::string& name = output_gradients_.at(output);
  if (name.empty()) fail("the gradient of output '", y(output), "' is needed, but there is none");
  return name;
}

std::string GradientBuilder::dx(int input) {
  return result_.inputs.at(input) = gradient_name(x(input));
}

std::string GradientBuilder::sparse_dx(int input, int indices_input) {
  result_.indices[input] = x(indices_input);
  return result_.inputs.at(input) = values_name(x(input));
}

OperatorDef& GradientBuilder::add(std::string type, Strings inputs, Strings outputs) {
  OperatorDef& def = result_.operators.emplace_back(forward_);
  def.type = std::move(type);
  def.inputs = std::move(inputs);
  def.outputs = std::move(outputs);
  def.name.clear();
  def.is_gradient = true;
  return def;
}

Gradient gradient_of(const OperatorDef& forward, const Strings& output_gradients) {
  try {
    const Schema& schema = checked_schema(forward);
    if (!schema.gradient) fail(forward.type, " has no gradient");
    GradientBuilder builder(forward, output_gradients);
    schema.gradient(builder);
    return std::move(builder.result());
  } catch (...) {
    rethrow_for(forward);
  }
}

}  // namespace axfold::graph
