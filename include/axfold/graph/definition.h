// Operators and nets as plain data.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "axfold/context.h"

namespace axfold::graph {

using Ints = std::vector<int64_t>;
using Floats = std::vector<double>;
using Strings = std::vector<std::string>;

struct Argument {
  // A value of a kind that no operator here reads, such as a nested net.
  struct Opaque {
    bool operator==(const Opaque&) const = default;
  };
  // The monostate is an empty list of any kind.
  using Value =
      std::variant<std::monostate, int64_t, double, std::string, Ints, Floats, Strings, Opaque>;

  std::string name;
  Value value = {};
};

using axfold::Device;

struct OperatorDef {
  std::string type;
  Strings inputs = {};
  Strings outputs = {};
  std::vector<Argument> arguments = {};
  Device device = Device::kCpu;
  int32_t device_id = 0;    // which GPU
  std::string engine = {};  // a preference: the default kernel serves where there is no such engine
  std::string name = {};    // for error messages
  bool is_gradient = false;
  int64_t tag = -1;  // the caller's own; the operators of a backward pass inherit it
};

struct NetDef {
  std::string name;
  std::vector<OperatorDef> operators = {};
  // If there are any, every input is listed here or produced by an earlier operator.
  Strings external_inputs = {};
  Strings external_outputs = {};
};

}  // namespace axfold::graph
