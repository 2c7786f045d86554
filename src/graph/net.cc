#include "axfold/graph/net.h"

#include <string_view>
#include <unordered_set>
#include <utility>

#include "graph/runner.h"

namespace axfold::graph {
namespace {

void check_wiring(const NetDef& net, const Workspace& workspace) {
  const std::unordered_set<std::string_view> declared(net.external_inputs.begin(),
                                                      net.external_inputs.end());
  std::unordered_set<std::string_view> produced;
  for (const OperatorDef& def : net.operators) {
    for (const std::string& input : def.inputs) {
      if (produced.contains(input)) continue;
      const bool exists = workspace.find(input) != nullptr;
      if (exists && (declared.empty() || declared.contains(input))) continue;
      fail<GraphError>(describe(def, {&def - net.operators.data(), &net}), ": blob '", input,
                       exists ? "' is not an external input" : "' does not exist",
                       ", and no earlier operator produces it");
    }
    produced.insert(def.outputs.begin(), def.outputs.end());
  }
  for (const std::string& output : net.external_outputs) {
    if (!produced.contains(output) && !declared.contains(output)) {
      fail<GraphError>("net '", net.name, "': no operator produces external output '", output, "'");
    }
  }
}

}  // namespace

std::vector<Runner> checked_runners(const NetDef& net, const Workspace& workspace) {
  std::vector<Runner> runners;
  runners.reserve(net.operators.size());
  for (const OperatorDef& def : net.operators) {
    runners.emplace_back(def, Place{std::ssize(runners), &net});
  }
  check_wiring(net, workspace);
  return runners;
}

void run_once(const OperatorDef& def, Workspace& workspace, const Context& context) {
  Runner(def, {}).run(workspace, context);
}

void run_once(const NetDef& def, Workspace& workspace, const Context& context) {
  for (Runner& runner : checked_runners(def, workspace)) {
    // Moved out, so that its plan and temporaries are freed before the next operator runs.
    Runner(std::move(runner)).run(workspace, context);
  }
}

struct Net::Impl {
  Impl(NetDef net, Workspace& workspace)
      : def(std::move(net)), workspace(workspace), runners(checked_runners(def, workspace)) {}

  void forget_removed_blobs() {
    if (removals == workspace.removals()) return;
    for (Runner& runner : runners) runner.unbind();
    removals = workspace.removals();
  }

  NetDef def;
  Workspace& workspace;
  std::vector<Runner> runners;
  uint64_t removals = 0;
};

Net::Net(NetDef def, Workspace& workspace)
    : impl_(std::make_unique<Impl>(std::move(def), workspace)) {
  for (const OperatorDef& op : impl_->def.operators) {
    for (const std::string& output : op.outputs) workspace.create(output);
  }
}

Net::Net(Net&&) noexcept = default;
Net& Net::operator=(Net&&) noexcept = default;
Net::~Net() = default;

const NetDef& Net::def() const { return impl_->def; }

void Net::run(const Context& context) {
  impl_->forget_removed_blobs();
  for (Runner& runner : impl_->runners) runner.run(impl_->workspace, context);
}

void Net::run_operator(size_t index, const Context& context) {
  if (index >= impl_->runners.size()) {
    fail<GraphError>("net '", def().name, "' has no operator ", index, "; it has only ",
                     impl_->runners.size());
  }
  impl_->forget_removed_blobs();
  impl_->runners[index].run(impl_->workspace, context);
}

}  // namespace axfold::graph
