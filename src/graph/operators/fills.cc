// Operators that make a tensor from their arguments.

#include <algorithm>
#include <optional>

#include "api/copy.h"
#include "graph/names.h"
#include "graph/operators/families.h"
#include "graph/operators/support.h"

namespace axfold::graph {
namespace {

Dims fill_shape(const Call& call) {
  const Arguments arguments = call.arguments();
  Dims shape = arguments.integers("shape");
  const Dims extra = arguments.integers("extra_shape");
  const bool input_as_shape = arguments.flag("input_as_shape");
  if (call.input_count() == 0) {
    if (!extra.empty() || input_as_shape) fail("extra_shape and input_as_shape need an input");
    return shape;
  }
  if (!shape.empty()) fail("the argument 'shape' and an input are both given; expected only one");
  shape = input_as_shape ? call.shape_in(0) : call.input(0).shape;
  for (const int64_t extent : extra) shape.push_back(extent);
  return shape;
}

template <class T>
Tensor convert_numbers(std::span<const T> numbers, DataType dtype, const char* name) {
  const Dims shape{std::ssize(numbers)};
  Tensor tensor(TensorType{dtype, shape});
  copy(ConstView(numbers.data(), shape), tensor.view());
  if (is_float(to_dtype(dtype)) || dtype == DataType::kBool) return tensor;
  std::vector<T> restored(numbers.size());
  copy(tensor.view(), View(restored.data(), shape));
  const auto lost = std::ranges::mismatch(numbers, restored).in1;
  if (lost != numbers.end()) fail("argument '", name, "' holds ", *lost, ", which is no ", dtype);
  return tensor;
}

// The value or values of kind T in an argument.
template <class T>
std::span<const T> items_of(const Argument::Value* value, bool is_list) {
  if (const auto* list = std::get_if<std::vector<T>>(value); list && is_list) return *list;
  if (const auto* item = std::get_if<T>(value); item && !is_list) return {item, 1};
  return {};
}

// A flat tensor of what an argument holds. If absent, that is an empty list or a zero.
Tensor tensor_argument(const Call& call, const char* name, bool is_list, DataType dtype) {
  const Argument::Value* value = call.arguments().find(name);
  if (dtype == DataType::kString) {
    if (const auto strings = items_of<std::string>(value, is_list); !strings.empty()) {
      return {{std::ssize(strings)}, Strings(strings.begin(), strings.end())};
    }
  } else if (const auto integers = items_of<int64_t>(value, is_list); !integers.empty()) {
    return convert_numbers(integers, dtype, name);
  } else if (const auto floats = items_of<double>(value, is_list); !floats.empty()) {
    return convert_numbers(floats, dtype, name);
  }
  const auto is_empty = [](const auto& held) {
    if constexpr (requires { held.empty(); }) return held.empty();
    return std::is_same_v<decltype(held), const std::monostate&>;
  };
  if (value != nullptr && !(is_list && std::visit(is_empty, *value))) {
    fail("argument '", name, "' must be ", is_list ? "a list of " : "one value of ", dtype);
  }
  return Tensor(TensorType{dtype, {is_list ? 0 : 1}});
}

DataType constant_dtype(const Call& call) {
  const Argument::Value* value = call.arguments().find("value");
  DataType implied = DataType::kFloat32;
  if (call.input_count() < 2 && std::get_if<int64_t>(value) != nullptr) implied = DataType::kInt64;
  // A backward pass is built before any dtype is known, so its seed takes that of the loss.
  const OperatorDef& def = call.def();
  if (def.inputs.size() == 1 && def.outputs[0] == seed_name(def.inputs[0])) {
    implied = call.input(0).dtype;
  }
  return data_type_argument(call.arguments(), "dtype", implied);
}

Types constant_types(const Call& call) {
  const DataType dtype = constant_dtype(call);
  if (call.input_count() == 2) {
    expect_elements(call, 1, {dtype, {1}});
  } else {
    tensor_argument(call, "value", false, dtype);
  }
  return {{dtype, fill_shape(call)}};
}

void repeat(const Tensor& value, Tensor& y, const Context& context) {
  if (y.dtype() == DataType::kString) {
    std::ranges::fill(y.elements<std::string>(), value.elements<std::string>()[0]);
  } else {
    broadcast_copy(ConstView(value.data(), to_dtype(y.dtype()), {}), y.view(), context);
  }
}

Step plan_constant(const Call& call) {
  if (call.input_count() == 2) {
    return [](const Operands& io) { repeat(*io.inputs[1], *io.outputs[0], io.context); };
  }
  const Tensor given = tensor_argument(call, "value", false, call.output(0).dtype);
  return [value = given.copied_to(call.placement())](const Operands& io) {
    repeat(value, *io.outputs[0], io.context);
  };
}

Step plan_given(const Call& call) {
  const Tensor given = tensor_argument(call, "values", true, call.output(0).dtype);
  return [values = given.copied_to(call.placement())](const Operands& io) {
    copy_elements(values, *io.outputs[0], io.context);
  };
}

std::vector<ArgumentDoc> with_shape_docs(std::vector<ArgumentDoc> docs) {
  docs.push_back({"shape", "()", "The shape, if there is no input."});
  docs.push_back({"input_as_shape", "0", "The first input holds the shape, instead of having it."});
  docs.push_back({"extra_shape", "()", "Extents to append to the shape that the input gives."});
  return docs;
}

// Without a dtype of its own, the operator takes one as an argument.
void add_given(Registry& registry, const char* type, std::optional<DataType> dtype) {
  const auto shape_rule = [dtype](const Call& call) -> Types {
    const TensorType y{
        dtype ? *dtype : data_type_argument(call.arguments(), "dtype", DataType::kFloat32),
        fill_shape(call)};
    const int64_t count = tensor_argument(call, "values", true, y.dtype).size();
    if (count != y.size()) fail("shape ", y.shape, " takes ", y.size(), " values, not ", count);
    return {y};
  };
  std::vector<ArgumentDoc> docs{{"values", "none", "The elements, as a flat list in C order."}};
  if (!dtype) docs.push_back({"dtype", "FLOAT", "The DataType of Y."});
  registry.add({.type = type,
                .doc = text("A tensor of the given ", dtype ? text(*dtype, " ") : "", "values."),
                .inputs = "like?",
                .outputs = "Y",
                .arguments = with_shape_docs(std::move(docs)),
                .shape_rule = shape_rule,
                .gradient = no_gradient},
               plan_given);
}

}  // namespace

void add_fills(Registry& registry) {
  registry.add({.type = "ConstantFill",
                .doc = "A tensor with one value throughout. A second input, of one element, takes"
                       " the place of the argument.",
                .inputs = "like?, value?",
                .outputs = "Y",
                .arguments = with_shape_docs(
                    {{"value", "0", "The value."},
                     {"dtype", "FLOAT, or INT64 for an integer value", "The DataType of Y."}}),
                .shape_rule = constant_types,
                .gradient = no_gradient},
               plan_constant);
  add_given(registry, "GivenTensorFill", std::nullopt);
  add_given(registry, "GivenTensorBoolFill", DataType::kBool);
  add_given(registry, "GivenTensorDoubleFill", DataType::kFloat64);
  add_given(registry, "GivenTensorInt16Fill", DataType::kInt16);
  add_given(registry, "GivenTensorIntFill", DataType::kInt32);
  add_given(registry, "GivenTensorInt64Fill", DataType::kInt64);
  add_given(registry, "GivenTensorStringFill", DataType::kString);
}

}  // namespace axfold::graph
