#include "axfold/graph/workspace.h"

#include <set>
#include <utility>

#include "graph/checks.h"

namespace axfold::graph {

Blob& Workspace::create(const std::string& name) {
  Blob* existing = find(name);
  return existing != nullptr ? *existing : blobs_[name];
}

const Blob* Workspace::find(const std::string& name) const {
  for (const Workspace* owner = this; owner != nullptr; owner = owner->parent_) {
    const auto found = owner->blobs_.find(name);
    if (found != owner->blobs_.end()) return &found->second;
  }
  return nullptr;
}

Blob* Workspace::find(const std::string& name) {
  return const_cast<Blob*>(std::as_const(*this).find(name));
}

bool Workspace::remove(const std::string& name) {
  const size_t removed = blobs_.erase(name);
  removals_ += removed;
  return removed > 0;
}

void Workspace::feed(const std::string& name, Tensor tensor) { create(name) = std::move(tensor); }

const Tensor& Workspace::fetch(const std::string& name) const {
  return tensor_in(find(name), name);
}

std::vector<std::string> Workspace::names() const {
  std::set<std::string> names;
  for (const Workspace* owner = this; owner != nullptr; owner = owner->parent_) {
    for (const auto& [name, blob] : owner->blobs_) names.insert(name);
  }
  return {names.begin(), names.end()};
}

}  // namespace axfold::graph
