#include "runtime_workspace.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "graph/runner.h"
#include "interpreter.h"
#include "runtime_values.h"

namespace axfold::python {
namespace {

using namespace graph;  // NOLINT(google-build-using-namespace)

// Turns a function of a workspace and a blob's name into a method that holds the lock.
auto by_name(auto action) {
  return [action](SharedWorkspace& self, std::string_view name) {
    return self.with([&](Workspace& workspace) { return action(workspace, std::string(name)); });
  };
}

// `gpu` is -1 for the CPU.
void feed(SharedWorkspace& self, std::string_view name, nb::handle value, int32_t gpu) {
  Blob blob = to_blob(value, {.gpu = gpu});
  self.with([&](Workspace& workspace) { workspace.create(std::string(name)) = std::move(blob); });
}

// Numbers go straight into their array if the workspace is free, and else by way of a copy.
nb::any fetch(SharedWorkspace& self, std::string_view given_name) {
  const std::string name(given_name);
  nb::object array;
  self.peek([&](const Workspace& workspace) {
    const Blob* const blob = workspace.find(name);
    const Tensor* const tensor = std::get_if<Tensor>(blob);
    if (tensor != nullptr && tensor->dtype() != DataType::kString) array = from_blob(*blob);
  });
  if (array.is_valid()) return as_any(array);
  const Blob copied = self.with([&](const Workspace& workspace) -> Blob {
    const Blob* const blob = workspace.find(name);
    if (blob == nullptr) fail<GraphError>("cannot fetch blob '", name, "': it does not exist");
    const Tensor* const tensor = std::get_if<Tensor>(blob);
    return tensor != nullptr ? tensor->copied_to({}) : *blob;
  });
  return as_any(from_blob(copied));
}

void run_operator_once(SharedWorkspace& self, const OperatorDef& def) {
  self.with([&](Workspace& workspace) { run_once(def, workspace); });
}

// As graph::run_once does, but with each operator as a step, after one for the checks.
void run_net_once(SharedWorkspace& self, const NetDef& def) {
  std::vector<Runner> runners;
  size_t next = 0;
  self.repeat([&](Workspace& workspace) {
    if (runners.empty()) {
      runners = checked_runners(def, workspace);
    } else {
      Runner(std::move(runners[next++])).run(workspace, {});
    }
    return next < runners.size();
  });
}

class SharedNet {
 public:
  SharedNet(const NetDef& def, SharedWorkspace& owner)
      : owner_(owner),
        net_(owner.with([&](Workspace& workspace) { return Net(def, workspace); })) {}

  void run() {
    const size_t count = net_.def().operators.size();
    size_t next = 0;
    owner_.repeat([&](Workspace&) {
      if (next < count) net_.run_operator(next++);
      return next < count;
    });
  }

  void run_operator(size_t index) {
    owner_.with([&](Workspace&) { net_.run_operator(index); });
  }

 private:
  SharedWorkspace& owner_;
  Net net_;
};

}  // namespace

void bind_workspace(nb::module_& module) {
  const auto create = [](Workspace& workspace, const auto& name) { workspace.create(name); };
  const auto has = [](Workspace& workspace, const auto& name) { return !!workspace.find(name); };
  const auto has_tensor = [](Workspace& workspace, const auto& name) {
    return !!std::get_if<Tensor>(workspace.find(name));
  };
  nb::class_<SharedWorkspace>(module, "Workspace")
      .def(nb::init<SharedWorkspace*>(), nb::arg("parent").none(), nb::keep_alive<1, 2>())
      .def("names", [](SharedWorkspace& self) { return self.with(std::mem_fn(&Workspace::names)); })
      .def("create", by_name(create))
      .def("has", by_name(has))
      .def("has_tensor", by_name(has_tensor))
      .def("remove", by_name(std::mem_fn(&Workspace::remove)))
      .def("feed", feed)
      .def("fetch", fetch)
      .def("run_once", run_operator_once)
      .def("run_once", run_net_once);
  nb::class_<SharedNet>(module, "Net")
      .def(nb::init<const NetDef&, SharedWorkspace&>(), nb::keep_alive<1, 3>())
      .def("run", &SharedNet::run)
      .def("run_operator", &SharedNet::run_operator);
}

}  // namespace axfold::python
