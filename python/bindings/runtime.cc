#include "runtime.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <mutex>
#include <optional>

#include "runtime_values.h"

namespace axfold::python {
namespace {

namespace nb = nanobind;
using namespace graph;  // NOLINT(google-build-using-namespace)

using Operators = std::vector<OperatorDef>;
using GradientPair = std::pair<Operators, Strings>;

// Operators run without the GIL, so a workspace and its descendants share a lock instead.
class LockedWorkspace {
 public:
  explicit LockedWorkspace(LockedWorkspace* parent)
      : workspace_(parent != nullptr ? &parent->workspace_ : nullptr),
        mutex_(parent != nullptr ? parent->mutex_ : own_mutex_) {}

  auto with(auto action) {
    const nb::gil_scoped_release released;
    const std::scoped_lock lock(mutex_);
    return action(workspace_);
  }

 private:
  Workspace workspace_;
  std::mutex own_mutex_;
  std::mutex& mutex_;
};

struct LockedNet {
  LockedNet(const NetDef& def, LockedWorkspace& owner)
      : owner(owner), net(owner.with([&](Workspace& workspace) { return Net(def, workspace); })) {}

  LockedWorkspace& owner;
  Net net;
};

void construct_operator(OperatorDef* def, std::string type, Strings inputs, Strings outputs,
                        const std::vector<std::pair<std::string, nb::object>>& arguments,
                        int32_t device, int32_t device_id, std::string engine, std::string name,
                        int64_t tag) {
  std::vector<graph::Argument> converted;
  converted.reserve(arguments.size());
  for (const auto& [key, value] : arguments) converted.push_back({key, to_argument_value(value)});
  new (def) OperatorDef{.type = std::move(type),
                        .inputs = std::move(inputs),
                        .outputs = std::move(outputs),
                        .arguments = std::move(converted),
                        .device = static_cast<graph::Device>(device),
                        .device_id = device_id,
                        .engine = std::move(engine),
                        .name = std::move(name),
                        .tag = tag};
}

nb::list arguments_of(const OperatorDef& def) {
  nb::list arguments;
  for (const auto& [name, value] : def.arguments) {
    arguments.append(nb::make_tuple(name, from_argument_value(value)));
  }
  return arguments;
}

void bind_definitions(nb::module_& module) {
  nb::class_<OperatorDef>(module, "OperatorDef")
      .def("__init__", construct_operator)
      .def_ro("type", &OperatorDef::type)
      .def_ro("inputs", &OperatorDef::inputs)
      .def_ro("outputs", &OperatorDef::outputs)
      .def_prop_ro("arguments", arguments_of)
      .def_ro("is_gradient", &OperatorDef::is_gradient)
      .def_ro("tag", &OperatorDef::tag);
  nb::class_<NetDef>(module, "NetDef").def(nb::init<std::string, Operators, Strings, Strings>());
}

void bind_registry(nb::module_& module) {
  nb::class_<ArgumentDoc>(module, "ArgumentDoc")
      .def_ro("name", &ArgumentDoc::name)
      .def_ro("fallback", &ArgumentDoc::fallback)
      .def_ro("doc", &ArgumentDoc::doc);
  nb::class_<Schema>(module, "Schema")
      .def_ro("type", &Schema::type)
      .def_ro("doc", &Schema::doc)
      .def_ro("inputs", &Schema::inputs)
      .def_ro("outputs", &Schema::outputs)
      .def_ro("arguments", &Schema::arguments)
      .def_prop_ro("has_gradient", [](const Schema& schema) { return !!schema.gradient; });
  module.def("operator_types", [] { return Registry::global().types(); });
  module.def(
      "find_schema", [](const std::string& type) { return Registry::global().find(type); },
      nb::rv_policy::reference);
}

nb::object fetch(LockedWorkspace& self, const std::string& name) {
  return self.with([&](const Workspace& workspace) {
    const Blob* blob = workspace.find(name);
    if (blob == nullptr) throw GraphError("cannot fetch blob '" + name + "': it does not exist");
    const nb::gil_scoped_acquire acquired;  // safe, since nobody holds it to wait for the lock
    return from_blob(*blob);
  });
}

// `gpu` is -1 for the CPU.
void feed(LockedWorkspace& self, const std::string& name, nb::handle value, int32_t gpu) {
  Blob blob = to_blob(value);
  if (auto* tensor = std::get_if<Tensor>(&blob); tensor != nullptr && gpu >= 0) {
    blob = tensor->copied_to({.gpu = gpu});
  }
  self.with([&](Workspace& workspace) { workspace.create(name) = std::move(blob); });
}

// Turns a function of a workspace and one argument into a method that holds the lock.
template <class Parameter>
auto locked(auto action) {
  return [action](LockedWorkspace& self, const Parameter& argument) {
    return self.with([&](Workspace& workspace) { return action(workspace, argument); });
  };
}

void bind_workspace(nb::module_& module) {
  const auto create = [](Workspace& workspace, const auto& name) { workspace.create(name); };
  const auto has = [](Workspace& workspace, const auto& name) { return !!workspace.find(name); };
  const auto has_tensor = [](Workspace& workspace, const auto& name) {
    return !!std::get_if<Tensor>(workspace.find(name));
  };
  const auto run = [](Workspace& workspace, const auto& def) { run_once(def, workspace); };
  nb::class_<LockedWorkspace>(module, "Workspace")
      .def(nb::init<LockedWorkspace*>(), nb::arg("parent").none(), nb::keep_alive<1, 2>())
      .def("names", [](LockedWorkspace& self) { return self.with(std::mem_fn(&Workspace::names)); })
      .def("create", locked<std::string>(create))
      .def("has", locked<std::string>(has))
      .def("has_tensor", locked<std::string>(has_tensor))
      .def("remove", locked<std::string>(std::mem_fn(&Workspace::remove)))
      .def("feed", feed)
      .def("fetch", fetch)
      .def("run_once", locked<OperatorDef>(run))
      .def("run_once", locked<NetDef>(run));
  nb::class_<LockedNet>(module, "Net")
      .def(nb::init<const NetDef&, LockedWorkspace&>(), nb::keep_alive<1, 3>())
      .def("run", [](LockedNet& self) { self.owner.with([&](Workspace&) { self.net.run(); }); })
      .def("run_operator", [](LockedNet& self, size_t index) {
        self.owner.with([&](Workspace&) { self.net.run_operator(index); });
      });
}

nb::tuple infer(const Operators& operators, const std::map<std::string, TypePair>& given,
                LockedWorkspace& start) {
  BlobTypes types;
  for (const auto& [name, type] : given) types[name] = to_tensor_type(type);
  const Inference inference = start.with([&](const Workspace& workspace) {
    return infer_types(operators, std::move(types), &workspace);
  });
  nb::dict blobs;
  for (const auto& [name, type] : inference.blobs) blobs[nb::cast(name)] = from_tensor_type(type);
  nb::list results;
  for (const auto& [outputs, problem] : inference.operators) {
    nb::list converted;
    for (const TensorType& type : outputs) converted.append(from_tensor_type(type));
    const auto text = nb::steal(PyUnicode_FromFormat("%s", problem.c_str()));
    results.append(nb::make_tuple(converted, text));
  }
  return nb::make_tuple(blobs, results);
}

GradientPair differentiate_operator(const OperatorDef& def, const Strings& output_gradients) {
  Gradient gradient = gradient_of(def, output_gradients);
  return {std::move(gradient.operators), std::move(gradient.inputs)};
}

// `custom` is given each operator's tag and output gradients, and may answer with its gradient.
std::pair<Operators, GradientNames> differentiate_net(
    const Operators& forward, const std::vector<std::pair<std::string, std::string>>& named_seeds,
    const nb::callable& custom) {
  std::vector<Seed> seeds;
  seeds.reserve(named_seeds.size());
  for (const auto& [blob, gradient] : named_seeds) seeds.push_back({blob, gradient});
  const auto source = [&](const OperatorDef& def, const Strings& output_gradients) -> Gradient {
    auto made = nb::cast<std::optional<GradientPair>>(custom(def.tag, output_gradients));
    if (!made) return gradient_of(def, output_gradients);
    return {std::move(made->first), std::move(made->second), /*tolerates_in_place=*/true};
  };
  BackwardPass pass = backward_pass(forward, seeds, source);
  return {std::move(pass.operators), std::move(pass.gradients)};
}

// A message may quote an argument that is not UTF-8, which formatting replaces.
void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const GraphError& error) {
    PyErr_Format(PyExc_RuntimeError, "%s", error.what());
  }
}

}  // namespace

void bind_runtime(nb::module_& module) {
  nb::register_exception_translator(translate_error);
  bind_definitions(module);
  bind_registry(module);
  bind_workspace(module);
  module.def("infer_types", infer);
  module.def("gradient_of", differentiate_operator);
  module.def("backward_pass", differentiate_net);
}

}  // namespace axfold::python
