// Operators that keep the elements in their order: the copies, Reshape and Cast.

#include <algorithm>
#include <utility>

#include "api/copy.h"
#include "graph/operators/families.h"
#include "graph/operators/support.h"

namespace axfold::graph {
namespace {

void run_copy(const Operands& io) { copy_elements(*io.inputs[0], *io.outputs[0], io.context); }

void make_copy_gradient(GradientBuilder& g) {
  g.add("CopyOnDeviceLike", {g.dy(0), g.x(0)}, {g.dx(0)});
  g.result().tolerates_in_place = true;
}

void add_copy(Registry& registry, const char* type, const char* inputs, const char* doc,
              GradientMaker gradient) {
  registry.add({.type = type,
                .doc = doc,
                .inputs = inputs,
                .outputs = "Y",
                .shape_rule = [](const Call& call) { return Types{call.input(0)}; },
                .gradient = std::move(gradient)},
               [](const Call&) { return run_copy; });
}

Dims resolve_shape(const Dims& request, const TensorType& x) {
  const int64_t size = x.size();
  Dims shape = request;
  int64_t* unknown = nullptr;
  for (int i = 0; i < shape.size(); ++i) {
    if (shape[i] == -1 && unknown == nullptr) {
      unknown = &shape[i];
      shape[i] = size == 0 ? 0 : 1;
    } else if (shape[i] < 0) {
      fail("cannot reshape to ", request, "; expected extents, and at most one -1");
    } else if (shape[i] == 0 && size > 0 && i < x.shape.size()) {
      shape[i] = x.shape[i];
    }
  }
  const int64_t known = TensorType{x.dtype, shape}.size();
  if (unknown != nullptr && known > 0 && size % known == 0) {
    *unknown = size / known;
  } else if (known != size) {
    fail("cannot reshape ", x.shape, ", which has ", size, " elements, to ", request);
  }
  return shape;
}

Types reshape_types(const Call& call) {
  const TensorType& x = call.input(0);
  const bool from_input = call.input_count() == 2;
  if (from_input == (call.arguments().find("shape") != nullptr)) {
    fail("expected the new shape either as the argument 'shape' or as a second input");
  }
  if (from_input) ranked_input(call, 1, 1);
  const Dims request = from_input ? call.shape_in(1) : call.arguments().integers("shape");
  return {{x.dtype, resolve_shape(request, x)},
          {from_input ? call.input(1).dtype : DataType::kInt64, {x.shape.size()}}};
}

Step plan_reshape(const Call& call) {
  const Dims& extents = call.input(0).shape;
  if (call.output(1).dtype == DataType::kInt32 &&
      !std::ranges::all_of(extents, std::in_range<int32_t, int64_t>)) {
    fail("the old shape ", extents, " does not fit int32; give the new one as int64");
  }
  const Tensor old_shape(ConstView(extents.data(), {extents.size()}));
  return [old_shape = old_shape.copied_to(call.placement())](const Operands& io) {
    run_copy(io);
    copy(old_shape.view(), io.outputs[1]->view(), io.context);
  };
}

void make_reshape_gradient(GradientBuilder& g) {
  const std::string dx = g.dx(0);
  g.add("Reshape", {g.dy(0), g.y(1)}, {dx, "_" + dx + "_dims"}).arguments.clear();
}

Types cast_types(const Call& call) {
  const DataType to = data_type_argument(call.arguments(), "to", DataType::kFloat32);
  if (to != DataType::kString) typed_input(call, 0, Accepts::kNonStrings);
  return {{to, call.input(0).shape}};
}

template <class Wide>
void cast_to_strings(const Tensor& x, Tensor& y, const Context& context) {
  std::vector<Wide> numbers(x.size());
  copy(x.view(), View(numbers.data(), x.shape()), context);
  std::ranges::transform(numbers, y.elements<std::string>().begin(), [](Wide number) {
    std::ostringstream stream;
    stream.imbue(std::locale::classic());
    stream << std::fixed << number;
    return stream.str();
  });
}

void run_cast(const Operands& io) {
  const Tensor& x = *io.inputs[0];
  Tensor& y = *io.outputs[0];
  if (x.dtype() == y.dtype()) {
    run_copy(io);
  } else if (y.dtype() != DataType::kString) {
    copy(x.view(), y.view(), io.context);
  } else if (is_float(to_dtype(x.dtype()))) {
    cast_to_strings<double>(x, y, io.context);
  } else {
    cast_to_strings<int64_t>(x, y, io.context);
  }
}

void make_cast_gradient(GradientBuilder& g) {
  const Arguments forward(g.forward());
  if (forward.find("from_type") == nullptr) fail("its gradient needs the argument 'from_type'");
  const auto number_of = [&](const char* name) {
    return static_cast<int64_t>(data_type_argument(forward, name, DataType::kFloat32));
  };
  std::vector<Argument> arguments{{"to", number_of("from_type")}, {"from_type", number_of("to")}};
  for (const Argument& argument : g.forward().arguments) {
    if (argument.name != "to" && argument.name != "from_type") arguments.push_back(argument);
  }
  g.add("Cast", {g.dy(0)}, {g.dx(0)}).arguments = std::move(arguments);
}

}  // namespace

void add_copies(Registry& registry) {
  add_copy(registry, "Copy", "X", "A copy of X.", make_copy_gradient);
  add_copy(registry, "CopyOnDeviceLike", "X, other", "A copy of X. The other input is not read.",
           {});
  add_copy(registry, "StopGradient", "X", "A copy of X through which no gradient passes.",
           no_gradient);
  registry.add({.type = "Reshape",
                .doc = "The elements of X in a new shape, which is the argument or the second"
                       " input. A 0 copies X's extent at that place and one -1 is solved for; if X"
                       " is empty, both mean 0.",
                .inputs = "X, shape?",
                .outputs = "Y, old_shape",
                .arguments = {{"shape", "none", "The new shape."}},
                .shape_rule = reshape_types,
                .gradient = make_reshape_gradient},
               plan_reshape);
  registry.add({.type = "Cast",
                .doc = "X in another data type. Floats truncate, integers wrap, anything but 0 is"
                       " true, and strings are decimal text.",
                .inputs = "X",
                .outputs = "Y",
                .arguments = {{"to", "FLOAT", "A DataType, by number or by name."},
                              {"from_type", "none", "X's DataType. Only the gradient needs it."}},
                .shape_rule = cast_types,
                .gradient = make_cast_gradient},
               [](const Call&) { return run_cast; });
}

}  // namespace axfold::graph
