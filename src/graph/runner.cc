#include "graph/runner.h"

#include <algorithm>
#include <new>

#include "graph/checks.h"

namespace axfold::graph {
namespace {

Tensor* tensor_of_type(Blob* blob, const TensorType& type) {
  Tensor* tensor = std::get_if<Tensor>(blob);
  return tensor != nullptr && tensor->type() == type ? tensor : nullptr;
}

}  // namespace

class Runner::PlanningCall final : public Call {
 public:
  PlanningCall(const Runner& runner, Plan& plan) : runner_(runner), plan_(plan) {}

  const OperatorDef& def() const override { return *runner_.def_; }
  const TensorType& input(int index) const override { return plan_.inputs.at(index); }
  const TensorType& output(int index) const override { return plan_.outputs.at(index); }
  Dims shape_in(int index) const override {
    Dims shape = shape_held_by(*runner_.input_tensors_.at(index), def().inputs[index]);
    plan_.shapes_read.emplace_back(index, shape);
    return shape;
  }

 private:
  const Runner& runner_;
  Plan& plan_;
};

Runner::Runner(const OperatorDef& def, Place place)
    : def_(&def),
      place_(place),
      input_blobs_(def.inputs.size()),
      outputs_(def.outputs.size()),
      input_tensors_(def.inputs.size()),
      output_tensors_(def.outputs.size()) {
  try {
    schema_ = &checked_schema(def);
    kernel_ = Registry::global().find_kernel(def.type, def.device, def.engine);
    if (kernel_ == nullptr) {
      fail("it asks for ", def.device, ", for which this build of axfold has no kernel; expected ",
           Device::kCpu);
    }
  } catch (...) {
    rethrow_for(def, place);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const std::string& name = def.outputs[i];
    outputs_[i].is_shared =
        std::ranges::count(def.inputs, name) + std::ranges::count(def.outputs, name) > 1;
  }
}

void Runner::run(Workspace& workspace, const Context& context) {
  try {
    find_inputs(workspace);
    if (!plan_fits()) make_plan();
    for (size_t i = 0; i < outputs_.size(); ++i) output_tensors_[i] = place_output(i, workspace);
    plan_.step({input_tensors_, output_tensors_, context});
    commit_outputs(workspace);
  } catch (...) {
    for (Output& output : outputs_) output.staged = {};
    rethrow_for(*def_, place_);
  }
}

void Runner::unbind() {
  std::ranges::fill(input_blobs_, nullptr);
  for (Output& output : outputs_) output.blob = nullptr;
}

void Runner::find_inputs(const Workspace& workspace) {
  for (size_t i = 0; i < input_blobs_.size(); ++i) {
    if (input_blobs_[i] == nullptr) input_blobs_[i] = workspace.find(def_->inputs[i]);
    input_tensors_[i] = &tensor_in(input_blobs_[i], def_->inputs[i]);
  }
}

bool Runner::plan_fits() const {
  if (!plan_.step) return false;
  for (size_t i = 0; i < input_tensors_.size(); ++i) {
    if (input_tensors_[i]->type() != plan_.inputs[i]) return false;
  }
  return std::ranges::all_of(plan_.shapes_read, [&](const auto& read) {
    return shape_held_by(*input_tensors_[read.first], def_->inputs[read.first]) == read.second;
  });
}

void Runner::make_plan() {
  Plan plan;
  plan.inputs.reserve(input_tensors_.size());
  for (const Tensor* tensor : input_tensors_) plan.inputs.push_back(tensor->type());
  const PlanningCall call(*this, plan);
  plan.outputs = checked_outputs(schema_->shape_rule, call);
  plan.step = (*kernel_)(call);
  plan_ = std::move(plan);
}

Tensor* Runner::place_output(size_t index, Workspace& workspace) {
  Output& output = outputs_[index];
  const TensorType& type = plan_.outputs[index];
  if (output.blob == nullptr) output.blob = workspace.find(def_->outputs[index]);
  if (Tensor* reused = tensor_of_type(output.is_shared ? &output.staged : output.blob, type)) {
    return reused;
  }
  try {
    return &output.staged.emplace<Tensor>(type);
  } catch (const std::bad_alloc&) {
    fail("there is not enough memory for blob '", def_->outputs[index], "', which is ", type);
  }
}

void Runner::commit_outputs(Workspace& workspace) {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    Output& output = outputs_[i];
    if (!std::holds_alternative<Tensor>(output.staged)) continue;
    if (output.blob == nullptr) output.blob = &workspace.create(def_->outputs[i]);
    output.blob->swap(output.staged);
    // An operator that runs in place alternates between two buffers.
    if (!output.is_shared) output.staged = {};
  }
}

}  // namespace axfold::graph
