// The operators that exist: one schema for each, and kernels by device and engine.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "axfold/graph/definition.h"
#include "axfold/graph/gradient.h"
#include "axfold/graph/kernel.h"

namespace axfold::graph {

struct ArgumentDoc {
  std::string name;
  std::string fallback;  // the default, in words
  std::string doc;
};

struct Schema {
  std::string type;
  std::string doc;
  // Names, separated by commas, which also give the valid counts: "X, lengths?" ends with an
  // optional one and "X, ..." with any number.
  std::string inputs;
  std::string outputs;
  std::vector<ArgumentDoc> arguments = {};
  ShapeRule shape_rule;
  GradientMaker gradient = {};
  // What inference reports, where compatibility demands something else than a run gives.
  ShapeRule reported_shape_rule = {};
  // Output 0 must be input 0. The step gets one tensor as both, and writes only what changes.
  bool updates_in_place = false;
};

// Any number of threads may read the registry, but none while another adds to it.
class Registry {
 public:
  static Registry& global();  // starts with the built-in operators

  // These throw ValueError if the place is taken.
  void add(Schema schema, Kernel cpu_kernel);
  void add_kernel(const std::string& type, Device device, const std::string& engine, Kernel kernel);

  const Schema* find(const std::string& type) const;
  // The engine's kernel, else the device's default one, else null.
  const Kernel* find_kernel(const std::string& type, Device device,
                            const std::string& engine) const;
  Strings types() const;  // sorted

 private:
  struct Entry {
    Schema schema;
    std::map<std::pair<Device, std::string>, Kernel> kernels;
  };

  Registry();

  std::map<std::string, Entry> entries_;
};

}  // namespace axfold::graph
