// Named values for operators to read and write.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "axfold/graph/error.h"
#include "axfold/graph/tensor.h"

namespace axfold::graph {

// Nothing yet, a tensor, or a string of bytes.
using Blob = std::variant<std::monostate, Tensor, std::string>;

// One thread at a time may use a workspace and its ancestors.
class Workspace {
 public:
  // A child reads and writes the blobs of its parent, which must outlive it, and keeps new ones to
  // itself.
  explicit Workspace(Workspace* parent = nullptr) : parent_(parent) {}
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() = default;

  // A blob keeps its address until it is removed.
  Blob& create(const std::string& name);  // or finds, if it exists
  Blob* find(const std::string& name);
  const Blob* find(const std::string& name) const;
  bool remove(const std::string& name);  // never from the parent; says whether it was there

  void feed(const std::string& name, Tensor tensor);
  const Tensor& fetch(const std::string& name) const;  // throws GraphError if there is no tensor

  std::vector<std::string> names() const;  // sorted, the ancestors' included

 private:
  friend class Net;

  // Grows whenever a pointer to a blob may have become stale.
  uint64_t removals() const { return removals_ + (parent_ != nullptr ? parent_->removals() : 0); }

  Workspace* parent_;
  std::unordered_map<std::string, Blob> blobs_;
  uint64_t removals_ = 0;
};

}  // namespace axfold::graph
