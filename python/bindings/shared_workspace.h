// A workspace that Python's threads share.
#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <type_traits>
#include <utility>

#include "axfold/graph/workspace.h"

namespace axfold::python {

// Operators run without the GIL, so a workspace and its descendants share a lock instead. Only the
// main thread waits for the GIL while it holds that lock: any other may never get it, at exit.
// Every method is called with the GIL.
class SharedWorkspace {
 public:
  explicit SharedWorkspace(SharedWorkspace* parent)
      : workspace_(parent != nullptr ? &parent->workspace_ : nullptr),
        root_(parent != nullptr ? parent->root_ : *this) {}

  // Calls `step` for as long as it returns true, with the lock and without the GIL. Between steps,
  // signal handlers may run and use the workspace, and another thread may fork.
  void repeat(const std::function<bool(graph::Workspace&)>& step);

  // One step, which returns what it likes.
  auto with(const auto& action) {
    using Result = decltype(action(workspace_));
    if constexpr (std::is_void_v<Result>) {
      repeat([&](graph::Workspace& workspace) {
        action(workspace);
        return false;
      });
    } else {
      std::optional<Result> result;
      with([&](graph::Workspace& workspace) { result.emplace(action(workspace)); });
      return *std::move(result);  // NOLINT(bugprone-unchecked-optional-access)
    }
  }

  // Calls `read` with the lock and the GIL, unless another thread has the lock. It must run no
  // Python code.
  void peek(const auto& read) {
    if (const std::unique_lock lock{mutex(), std::try_to_lock}) read(std::as_const(workspace_));
  }

 private:
  std::recursive_timed_mutex& mutex();

  graph::Workspace workspace_;
  SharedWorkspace& root_;
  std::recursive_timed_mutex mutex_;
  int generation_ = 0;  // of the process that last used the mutex
};

}  // namespace axfold::python
