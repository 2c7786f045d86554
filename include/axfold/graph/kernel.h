// What an operator's shape rule and kernels see.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "axfold/context.h"
#include "axfold/graph/definition.h"
#include "axfold/graph/tensor.h"

namespace axfold::graph {

// Typed access to an operator's arguments. One of the wrong kind throws ValueError.
class Arguments {
 public:
  explicit Arguments(const OperatorDef& def) : arguments_(def.arguments) {}

  const Argument::Value* find(std::string_view name) const;
  int32_t integer(std::string_view name, int32_t fallback) const;
  double number(std::string_view name, double fallback) const;  // a float or an integer
  bool flag(std::string_view name, bool fallback = false) const;
  std::string string(std::string_view name, std::string_view fallback) const;
  Dims integers(std::string_view name) const;  // empty if absent

 private:
  std::span<const Argument> arguments_;
};

// An operator applied to inputs of known types.
class Call {
 public:
  virtual ~Call() = default;

  virtual const OperatorDef& def() const = 0;
  virtual const TensorType& input(int index) const = 0;
  // Only for kernels: what the shape rule gave.
  virtual const TensorType& output(int index) const = 0;
  // Only for kernels: where the step will run, and its operands lie.
  virtual Placement placement() const { return {}; }
  // The elements of an input that holds a shape. A net plans the operator again when they change,
  // and inference gives up on it when they are unknown. Such an input stays on its own device.
  virtual Dims shape_in(int index) const = 0;
  // Likewise for any number of integers, such as ids. A net then plans the operator for every run.
  virtual Ints integers_in(int index) const = 0;

  Arguments arguments() const { return Arguments(def()); }
  int input_count() const { return static_cast<int>(def().inputs.size()); }
  int output_count() const { return static_cast<int>(def().outputs.size()); }
};

// The tensors of one run. They have the types of the Call, and no output shares memory with
// another operand, even when the operator runs in place, but for Schema::updates_in_place.
struct Operands {
  std::span<const Tensor* const> inputs;
  std::span<Tensor* const> outputs;
  const Context& context;
};

// Checks the arguments and the inputs' types, and gives the type of each output.
using ShapeRule = std::function<std::vector<TensorType>(const Call&)>;

// Writes every element of the outputs. If it rejects the inputs' values, it does so before writing.
using Step = std::function<void(const Operands&)>;

// Plans a call that the shape rule has accepted. A net keeps the step while the types stay the
// same.
using Kernel = std::function<Step(const Call&)>;

}  // namespace axfold::graph
