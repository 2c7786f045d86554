// Running operators. All of this throws GraphError, and an operator that fails changes no blob.
//
// Each operator runs on its own device, whatever the context's is. The context's stream, scratch
// and allocator serve the GPU that the stream is on, and any other uses its default stream. A
// stream must outlive the net and the blobs that were made on it.
//
// Inputs that lie on another device are copied over for the run. An operator that asks for a GPU
// and has no kernel for it runs on the CPU, and its outputs are copied to that GPU.
#pragma once

#include <cstddef>
#include <memory>

#include "axfold/context.h"
#include "axfold/graph/definition.h"
#include "axfold/graph/workspace.h"

namespace axfold::graph {

void run_once(const OperatorDef& def, Workspace& workspace, const Context& context = {});
// Checks the whole net before it runs the first operator.
void run_once(const NetDef& def, Workspace& workspace, const Context& context = {});

// A net to run many times. Each operator keeps its plan and its output buffers for as long as the
// types of its inputs stay the same.
class Net {
 public:
  // The inputs must exist, filled or not; the outputs are created. `workspace` outlives the net.
  Net(NetDef def, Workspace& workspace);
  Net(Net&& other) noexcept;
  Net& operator=(Net&& other) noexcept;
  ~Net();

  const NetDef& def() const;

  void run(const Context& context = {});
  void run_operator(size_t index, const Context& context = {});

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace axfold::graph
