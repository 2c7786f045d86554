// Every registered operator, with random shapes, dtypes and arguments.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <random>
#include <sstream>

#include "api/copy.h"
#include "support.h"

namespace axfold::graph {

// Values are drawn to be often valid, and now and then absurd.
class Generator {
 public:
  explicit Generator(uint32_t seed) : random_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  bool one_in(int n) { return between(1, n) == 1; }
  template <class T>
  T any_of(std::initializer_list<T> items) {
    return items.begin()[between(0, std::ssize(items) - 1)];
  }

  TensorType type() {
    TensorType type{
        any_of({DataType::kFloat32, DataType::kFloat64, DataType::kInt32, DataType::kInt64}), {}};
    if (one_in(8))
      type.dtype =
          any_of({DataType::kBool, DataType::kInt8, DataType::kUint16, DataType::kFloat16});
    if (one_in(30)) type.dtype = DataType::kString;
    for (int64_t rank = between(0, 4); rank > 0; --rank) {
      type.shape.push_back(one_in(12) ? 0 : between(1, 3));
    }
    return type;
  }

  // A type that could go with `first`: its like, a broadcast of it, a weight, a shape or lengths.
  TensorType type_beside(TensorType first) {
    const int64_t kind = between(0, 9);
    if (kind == 0) return type();
    if (kind == 1) return {first.dtype, {1}};
    if (kind <= 3) return {any_of({DataType::kInt32, DataType::kInt64}), {between(0, 3)}};
    for (int64_t& extent : first.shape) extent = kind == 4 && one_in(2) ? 1 : extent;
    return first;
  }

  Tensor tensor(const TensorType& type) {
    Tensor tensor(type);
    if (type.dtype == DataType::kString) return tensor;
    std::vector<double> values(tensor.size());
    for (double& value : values) value = one_in(40) ? rare_float() : double(between(0, 3));
    copy(ConstView(values.data(), type.shape), tensor.view());
    return tensor;
  }

  // For an input that must fit the rows of `x`, one that does, if its name is known here.
  std::optional<Tensor> fitting(const std::string& name, const TensorType& x) {
    if (x.shape.empty()) return {};
    const int64_t rows = x.shape[0];
    if (name == "w") return tensor({x.dtype, {rows}});
    if (name == "w0" || name == "w1") return tensor({x.dtype, {1}});
    if (name == "gamma" || name == "beta") return tensor({x.dtype, {x.shape.back()}});
    if (name == "dY" || name == "V1" || name == "values") return tensor(x);
    Ints entries(rows);
    if (name == "lengths") {
      for (int64_t row = 0; row < rows; ++row) ++entries[between(0, rows - 1)];
    } else if (name == "ids") {
      for (int64_t row = 1; row < rows; ++row) entries[row] = entries[row - 1] + between(0, 1);
    } else if (name == "indices" || name == "labels") {
      for (int64_t& entry : entries) entry = between(0, rows - 1);
    } else {
      return {};
    }
    return Tensor({rows}, entries);
  }

  Argument::Value value_for(std::string_view name) {
    const bool is_list = name == "axes" || name == "values" || name.ends_with("shape");
    if (one_in(15)) return any_of<Argument::Value>({{}, 1.5, "C", Floats{2}, Strings{"s"}});
    if (name == "to" || name == "dtype" || name == "from_type") return between(0, 14);
    if (name == "grad_on_weights" || name == "elementwise_affine") return int64_t{1};
    if (name == "quantile") return any_of<double>({0, 0.3, 1, 2});
    if (!is_list || name == "input_as_shape") return integer();
    Ints list(between(1, 3));
    for (int64_t& item : list) item = integer();
    return list;
  }

 private:
  // The large ones are beyond any size that is attempted, so that nothing waits for memory.
  int64_t integer() {
    using Limits = std::numeric_limits<int64_t>;
    return one_in(20) ? any_of<int64_t>({Limits::min(), Limits::max(), -5, 70}) : between(-1, 2);
  }
  double rare_float() { return any_of<double>({-1, -2, 0.5, NAN, -INFINITY}); }

  std::mt19937 random_;
};

inline Strings names_for(const std::string& signature, const std::string& prefix,
                         Generator& generator) {
  int64_t count = std::ranges::count(signature, ',') + 1;
  if (signature.ends_with("...")) count += generator.between(-1, 2);
  count -= generator.between(0, std::ranges::count(signature, '?'));
  if (generator.one_in(30)) count += generator.between(-1, 1);
  Strings names;
  for (int64_t i = 0; i < count; ++i) names.push_back(prefix + std::to_string(i));
  return names;
}

inline OperatorDef random_operator(const Schema& schema, Generator& generator,
                                   Workspace& workspace) {
  OperatorDef def{schema.type, names_for(schema.inputs, "in", generator),
                  names_for(schema.outputs, "out", generator)};
  if (!def.inputs.empty() && !def.outputs.empty() &&
      generator.one_in(8) != schema.updates_in_place) {
    def.outputs[0] = def.inputs[0];
  }
  for (const ArgumentDoc& doc : schema.arguments) {
    if (generator.one_in(3) == (doc.fallback == "required")) continue;
    def.arguments.push_back({doc.name, generator.value_for(doc.name)});
  }
  const TensorType first = generator.type();
  const bool fits = generator.one_in(2);
  std::istringstream signature(schema.inputs);
  for (const std::string& name : def.inputs) {
    std::string role;
    signature >> role;
    std::optional<Tensor> input;
    if (fits) input = generator.fitting(role.substr(0, role.find_first_of("?,")), first);
    if (!input) input = generator.tensor(name == "in0" ? first : generator.type_beside(first));
    workspace.feed(name, *input);
  }
  return def;
}

// `check` is given an operator and a workspace with its inputs, and says whether the operator ran.
// Random inputs seldom suit a gradient operator, so each also follows a forward run.
void try_every_operator(int trials, const auto& check) {
  const Registry& registry = Registry::global();
  std::map<std::string, int> runs;
  uint32_t seed = 0;
  for (const std::string& type : registry.types()) {
    Generator generator(++seed);
    for (int trial = 0; trial < trials && !testing::Test::HasFailure(); ++trial) {
      SCOPED_TRACE(type + ", trial " + std::to_string(trial));
      Workspace workspace;
      const OperatorDef def = random_operator(*registry.find(type), generator, workspace);
      if (!check(def, generator, workspace)) continue;
      ++runs[type];

      Strings output_gradients;
      for (const std::string& name : def.outputs) {
        output_gradients.push_back(name + "_grad");
        workspace.feed(name + "_grad", generator.tensor(workspace.fetch(name).type()));
      }
      Gradient gradient;
      failure_of([&] { gradient = gradient_of(def, output_gradients); });
      for (const OperatorDef& backward : gradient.operators) {
        runs[backward.type] += check(backward, generator, workspace) ? 1 : 0;
      }
    }
  }
  for (const std::string& type : registry.types()) EXPECT_GT(runs[type], 0) << type << " never ran";
}

}  // namespace axfold::graph
