#include "axfold/graph/registry.h"

#include <atomic>

#include "graph/operators/families.h"
#include "graph/text.h"

namespace axfold::graph {

Registry::Registry() {
  for (const auto add_family : kFamilies) add_family(*this);
  // They reach the kernels through a context, so each serves both devices.
  for (auto& [type, entry] : entries_) {
    add_kernel(type, Device::kCuda, "", entry.kernels.at({Device::kCpu, ""}));
  }
  for (const auto add_family : kCpuFamilies) add_family(*this);
}

// Never destroyed, since a thread may run a net as the process exits. Made without a static's lock,
// which a forked child could inherit held.
Registry& Registry::global() {
  static std::atomic<Registry*> registry = nullptr;
  if (registry == nullptr) {
    auto* const made = new Registry;
    if (Registry* none = nullptr; !registry.compare_exchange_strong(none, made)) delete made;
  }
  return *registry;
}

void Registry::add(Schema schema, Kernel cpu_kernel) {
  const std::string type = schema.type;
  if (entries_.contains(type)) fail("Registry::add: operator ", type, " exists already");
  entries_[type].schema = std::move(schema);
  add_kernel(type, Device::kCpu, "", std::move(cpu_kernel));
}

void Registry::add_kernel(const std::string& type, Device device, const std::string& engine,
                          Kernel kernel) {
  const auto entry = entries_.find(type);
  if (entry == entries_.end()) fail("Registry::add_kernel: operator ", type, " has no schema");
  Kernel& place = entry->second.kernels[{device, engine}];
  if (place) {
    fail("Registry::add_kernel: operator ", type, " has a kernel for ", describe(device),
         " and engine '", engine, "' already");
  }
  place = std::move(kernel);
}

const Schema* Registry::find(const std::string& type) const {
  const auto entry = entries_.find(type);
  return entry == entries_.end() ? nullptr : &entry->second.schema;
}

const Kernel* Registry::find_kernel(const std::string& type, Device device,
                                    const std::string& engine) const {
  const auto entry = entries_.find(type);
  if (entry == entries_.end()) return nullptr;
  const auto& kernels = entry->second.kernels;
  auto found = kernels.find({device, engine});
  if (found == kernels.end()) found = kernels.find({device, ""});
  return found == kernels.end() ? nullptr : &found->second;
}

Strings Registry::types() const {
  Strings types;
  for (const auto& [type, entry] : entries_) types.push_back(type);
  return types;
}

}  // namespace axfold::graph
