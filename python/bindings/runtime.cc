#include "runtime.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "from_python.h"
#include "runtime_values.h"
#include "runtime_workspace.h"

namespace axfold::python {
namespace {

using namespace graph;  // NOLINT(google-build-using-namespace)

using Operators = std::vector<OperatorDef>;
// The operators, each input's gradient, and the indices of those that are sparse.
using GradientParts = std::tuple<Operators, Strings, std::map<size_t, std::string>>;

void construct_operator(OperatorDef* def, nb::handle type, nb::handle inputs, nb::handle outputs,
                        nb::handle arguments, int32_t device, int32_t device_id, nb::handle engine,
                        nb::handle name, int64_t tag) {
  std::vector<graph::Argument> converted;
  for_each_item(arguments, [&](nb::handle pair) {
    converted.push_back({from_python<std::string>(pair[0]), to_argument_value(pair[1])});
  });
  new (def) OperatorDef{.type = from_python<std::string>(type),
                        .inputs = from_python<Strings>(inputs),
                        .outputs = from_python<Strings>(outputs),
                        .arguments = std::move(converted),
                        .device = static_cast<graph::Device>(device),
                        .device_id = device_id,
                        .engine = from_python<std::string>(engine),
                        .name = from_python<std::string>(name),
                        .tag = tag};
}

void construct_net(NetDef* def, nb::handle name, nb::handle operators, nb::handle inputs,
                   nb::handle outputs) {
  new (def) NetDef{from_python<std::string>(name), from_python<Operators>(operators),
                   from_python<Strings>(inputs), from_python<Strings>(outputs)};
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
  nb::class_<NetDef>(module, "NetDef").def("__init__", construct_net);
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
      .def_prop_ro("has_gradient", [](const Schema& schema) { return !!schema.gradient; })
      .def_prop_ro("has_gpu_kernel", [](const Schema& schema) {
        return Registry::global().find_kernel(schema.type, graph::Device::kCuda, "") != nullptr;
      });
  module.def("operator_types", [] { return Registry::global().types(); });
  module.def(
      "find_schema",
      [](std::string_view type) { return Registry::global().find(std::string(type)); },
      nb::rv_policy::reference, nb::sig("def find_schema(type: str, /) -> Schema | None"));
}

nb::tuple infer(nb::handle given_operators, const nb::dict& given_types, SharedWorkspace& start) {
  const auto operators = from_python<Operators>(given_operators);
  BlobTypes types;
  for (const auto& [name, type] : given_types) {
    types[from_python<std::string>(name)] = to_tensor_type(from_python<TypePair>(type));
  }
  const Inference inference = start.with([&](const Workspace& workspace) {
    return infer_types(operators, std::move(types), &workspace);
  });
  nb::dict blobs;
  for (const auto& [name, type] : inference.blobs) blobs[nb::cast(name)] = from_tensor_type(type);
  nb::list results;
  for (const auto& [outputs, problem] : inference.operators) {
    nb::list converted;
    for (const TensorType& type : outputs) converted.append(from_tensor_type(type));
    const auto text = checked(PyUnicode_FromFormat("%s", problem.c_str()));
    results.append(nb::make_tuple(converted, text));
  }
  return nb::make_tuple(blobs, results);
}

GradientParts differentiate_operator(const OperatorDef& def, nb::handle output_gradients) {
  Gradient gradient = gradient_of(def, from_python<Strings>(output_gradients));
  return {std::move(gradient.operators), std::move(gradient.inputs), std::move(gradient.indices)};
}

// `custom` is given each operator's tag and output gradients, and may answer with its gradient.
std::tuple<Operators, GradientNames, GradientNames> differentiate_net(nb::handle forward,
                                                                      nb::handle named_seeds,
                                                                      nb::handle custom) {
  std::vector<Seed> seeds;
  for_each_item(named_seeds, [&](nb::handle pair) {
    seeds.push_back({from_python<std::string>(pair[0]), from_python<std::string>(pair[1])});
  });
  const auto source = [&](const OperatorDef& def, const Strings& output_gradients) -> Gradient {
    const nb::object answer = call(custom, def.tag, output_gradients);
    if (answer.is_none()) return gradient_of(def, output_gradients);
    const auto indices = from_python<std::vector<std::pair<size_t, std::string>>>(answer[2]);
    return {.operators = from_python<Operators>(answer[0]),
            .inputs = from_python<Strings>(answer[1]),
            .tolerates_in_place = true,
            .indices = {indices.begin(), indices.end()}};
  };
  BackwardPass pass = backward_pass(from_python<Operators>(forward), seeds, source);
  return {std::move(pass.operators), std::move(pass.gradients), std::move(pass.indices)};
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
