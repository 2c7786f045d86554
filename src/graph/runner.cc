#include "graph/runner.h"

#include <algorithm>
#include <new>
#include <optional>

#include "cuda/device.h"
#include "graph/checks.h"

namespace axfold::graph {
namespace {

Tensor* tensor_like(Blob* blob, const TensorType& type, const Placement& placement) {
  Tensor* tensor = std::get_if<Tensor>(blob);
  const bool fits =
      tensor != nullptr && tensor->type() == type && tensor->placement().gpu == placement.gpu;
  return fits ? tensor : nullptr;
}

bool has_strings(const std::vector<TensorType>& types) {
  return std::ranges::count(types, DataType::kString, &TensorType::dtype) > 0;
}

// A context's stream and memory serve one GPU. Any other has its default stream and axfold's pool.
Context for_gpu(int gpu, const Context& context) {
  return cuda::device_of(context.stream) == gpu ? context : Context{.executor = context.executor};
}

}  // namespace

class Runner::PlanningCall final : public Call {
 public:
  PlanningCall(const Runner& runner, Plan& plan) : runner_(runner), plan_(plan) {}

  const OperatorDef& def() const override { return *runner_.def_; }
  const TensorType& input(int index) const override { return plan_.inputs.at(index); }
  const TensorType& output(int index) const override { return plan_.outputs.at(index); }
  Placement placement() const override { return plan_.placement; }
  Dims shape_in(int index) const override {
    Dims shape = shape_held_by(*runner_.input_tensors_.at(index), def().inputs[index]);
    plan_.shapes_read.emplace_back(index, shape);
    return shape;
  }
  Ints integers_in(int index) const override {
    plan_.serves_one_run = true;
    return integers_held_by(*runner_.input_tensors_.at(index), def().inputs[index]);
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
    if (kernel_ == nullptr && def.device != Device::kCuda) {
      fail("it asks for ", describe(def.device), ", for which it has no kernel; expected ",
           describe(Device::kCpu));
    }
    if (def.device == Device::kCuda) cuda::check_exists(def.device_id);
  } catch (...) {
    rethrow_for(def, place);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const std::string& name = def.outputs[i];
    outputs_[i].is_shared =
        std::ranges::count(def.inputs, name) + std::ranges::count(def.outputs, name) > 1;
  }
  if (schema_->updates_in_place) outputs_[0].is_shared = false;
}

void Runner::run(Workspace& workspace, const Context& given) {
  try {
    const bool asks_for_gpu = def_->device == Device::kCuda;
    const Context context = asks_for_gpu ? for_gpu(def_->device_id, given) : given;
    std::optional<cuda::DeviceScope> scope;
    if (asks_for_gpu) scope.emplace(def_->device_id);
    find_inputs(workspace);
    if (!plan_fits(context)) make_plan(context);
    bring_inputs();
    for (size_t i = 0; i < outputs_.size(); ++i) output_tensors_[i] = place_output(i, workspace);
    run_step(context);
    if (plan_.delivery.is_gpu()) deliver_outputs();
    commit_outputs(workspace);
    brought_.clear();
  } catch (...) {
    brought_.clear();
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

bool Runner::plan_fits(const Context& context) const {
  if (!plan_.step || plan_.serves_one_run) return false;
  if (plan_.placement.is_gpu() && plan_.placement.stream != context.stream) return false;
  if (plan_.delivery.is_gpu() && plan_.delivery.stream != context.stream) return false;
  for (size_t i = 0; i < input_tensors_.size(); ++i) {
    if (input_tensors_[i]->type() != plan_.inputs[i]) return false;
  }
  return std::ranges::all_of(plan_.shapes_read, [&](const auto& read) {
    return shape_held_by(*input_tensors_[read.first], def_->inputs[read.first]) == read.second;
  });
}

void Runner::make_plan(const Context& context) {
  Plan plan;
  plan.inputs.reserve(input_tensors_.size());
  for (const Tensor* tensor : input_tensors_) plan.inputs.push_back(tensor->type());
  const PlanningCall call(*this, plan);
  plan.outputs = checked_outputs(schema_->shape_rule, call);
  if (def_->device == Device::kCuda && !has_strings(plan.inputs) && !has_strings(plan.outputs)) {
    (kernel_ != nullptr ? plan.placement : plan.delivery) = {def_->device_id, context.stream};
  }
  const Kernel* kernel = kernel_;
  if (def_->device == Device::kCuda && !plan.placement.is_gpu()) {
    kernel = Registry::global().find_kernel(def_->type, Device::kCpu, def_->engine);
  }
  plan.step = (*kernel)(call);
  plan_ = std::move(plan);
}

void Runner::bring_inputs() {
  for (int i = schema_->updates_in_place ? 1 : 0; i < std::ssize(input_tensors_); ++i) {
    const Tensor*& input = input_tensors_[i];
    if (input->placement().gpu == plan_.placement.gpu) continue;
    if (std::ranges::count(plan_.shapes_read, i, &std::pair<int, Dims>::first) > 0) continue;
    input = &brought_.emplace_back(input->copied_to(plan_.placement));
  }
}

void Runner::run_step(Context context) {
  const Placement& here = plan_.placement;
  if (const auto device = here.context().device; device != context.device) {
    context.device = device;
    context.scratch = {};
  }
  if (!here.is_gpu()) return plan_.step({input_tensors_, output_tensors_, context});

  // The step joins the order of each operand's own stream, where that is another.
  const auto for_each_stream = [&](const auto& visit) {
    for (const Tensor* input : input_tensors_) {
      if (input->placement().gpu == here.gpu) visit(input->placement().stream);
    }
    for (const Tensor* output : output_tensors_) visit(output->placement().stream);
  };
  for_each_stream([&](cuda::Stream theirs) { cuda::order(theirs, here.stream); });
  plan_.step({input_tensors_, output_tensors_, context});
  for_each_stream([&](cuda::Stream theirs) { cuda::order(here.stream, theirs); });
}

Tensor* Runner::place_output(size_t index, Workspace& workspace) {
  if (index == 0 && schema_->updates_in_place) return place_update(workspace);
  Output& output = outputs_[index];
  const TensorType& type = plan_.outputs[index];
  if (output.blob == nullptr) output.blob = workspace.find(def_->outputs[index]);
  const bool is_staged = output.is_shared || plan_.delivery.is_gpu();
  Blob* const last_time = is_staged ? &output.staged : output.blob;
  if (Tensor* reused = tensor_like(last_time, type, plan_.placement)) return reused;
  try {
    return &output.staged.emplace<Tensor>(Tensor::for_overwrite(type, plan_.placement));
  } catch (const std::bad_alloc&) {
    fail("there is not enough memory for blob '", def_->outputs[index], "', which is ", type);
  }
}

Tensor* Runner::place_update(Workspace& workspace) {
  Output& output = outputs_[0];
  if (output.blob == nullptr) output.blob = workspace.find(def_->outputs[0]);
  Tensor* updated = tensor_like(output.blob, plan_.outputs[0], plan_.placement);
  if (plan_.delivery.is_gpu() || std::ranges::count(input_tensors_, updated) != 1) {
    updated = &output.staged.emplace<Tensor>(input_tensors_[0]->copied_to(plan_.placement));
  }
  input_tensors_[0] = updated;
  return updated;
}

void Runner::deliver_outputs() {
  for (Tensor* output : output_tensors_) *output = output->copied_to(plan_.delivery);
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
