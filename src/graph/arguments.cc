#include <array>
#include <utility>

#include "axfold/graph/kernel.h"
#include "graph/text.h"

namespace axfold::graph {
namespace {

constexpr std::array<const char*, std::variant_size_v<Argument::Value>> kKindNames{
    "an empty list",      "an integer",       "a float",           "a string",
    "a list of integers", "a list of floats", "a list of strings", "a message"};

template <class T>
const T& value_as(const Argument::Value& value, std::string_view name) {
  if (const T* held = std::get_if<T>(&value)) return *held;
  fail("argument '", name, "' is ", kKindNames[value.index()], "; expected ",
       kKindNames[Argument::Value(T{}).index()]);
}

}  // namespace

const Argument::Value* Arguments::find(std::string_view name) const {
  for (const Argument& argument : arguments_) {
    if (argument.name == name) return &argument.value;
  }
  return nullptr;
}

int32_t Arguments::integer(std::string_view name, int32_t fallback) const {
  const Argument::Value* value = find(name);
  if (value == nullptr) return fallback;
  const int64_t wide = value_as<int64_t>(*value, name);
  if (!std::in_range<int32_t>(wide)) fail("argument '", name, "' is ", wide, "; expected an int32");
  return static_cast<int32_t>(wide);
}

double Arguments::number(std::string_view name, double fallback) const {
  const Argument::Value* value = find(name);
  if (value == nullptr) return fallback;
  if (const int64_t* whole = std::get_if<int64_t>(value)) return static_cast<double>(*whole);
  return value_as<double>(*value, name);
}

bool Arguments::flag(std::string_view name, bool fallback) const {
  return integer(name, fallback ? 1 : 0) != 0;
}

std::string Arguments::string(std::string_view name, std::string_view fallback) const {
  const Argument::Value* value = find(name);
  return value == nullptr ? std::string(fallback) : value_as<std::string>(*value, name);
}

Dims Arguments::integers(std::string_view name) const {
  const Argument::Value* value = find(name);
  if (value == nullptr || std::holds_alternative<std::monostate>(*value)) return {};
  const Ints& list = value_as<Ints>(*value, name);
  if (list.size() > kMaxRank) {
    fail("argument '", name, "' has ", list.size(), " entries; expected at most ", kMaxRank);
  }
  return Dims(list);
}

}  // namespace axfold::graph
