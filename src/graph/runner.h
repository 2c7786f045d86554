// One operator, bound to blobs and planned for their types.
#pragma once

#include <list>
#include <utility>
#include <vector>

#include "axfold/graph/registry.h"
#include "axfold/graph/workspace.h"
#include "graph/text.h"

namespace axfold::graph {

class Runner {
 public:
  // Checks the definition, which must outlive the runner.
  Runner(const OperatorDef& def, Place place);

  void run(Workspace& workspace, const Context& given);

  // Forgets the addresses of the blobs, so that the next run looks them up.
  void unbind();

 private:
  class PlanningCall;

  // An output is written straight into its blob if that holds a tensor of the right type and is no
  // other operand. Otherwise it is staged, and takes the blob's place once the step has succeeded.
  // One that the schema updates in place is staged only to leave its device or another input alone.
  struct Output {
    Blob* blob = nullptr;
    bool is_shared = false;
    Blob staged;
  };

  struct Plan {
    std::vector<TensorType> inputs;
    std::vector<TensorType> outputs;
    std::vector<std::pair<int, Dims>> shapes_read;  // by the index of the input that held each
    bool serves_one_run = false;
    Placement placement;
    Placement delivery;  // the GPU that was asked for, if the CPU stands in for it
    Step step;
  };

  void find_inputs(const Workspace& workspace);
  bool plan_fits(const Context& context) const;
  void make_plan(const Context& context);
  void bring_inputs();
  void run_step(Context context);
  Tensor* place_output(size_t index, Workspace& workspace);
  Tensor* place_update(Workspace& workspace);
  void deliver_outputs();
  void commit_outputs(Workspace& workspace);

  const OperatorDef* def_;
  Place place_;
  const Schema* schema_ = nullptr;
  const Kernel* kernel_ = nullptr;  // null if the CPU's stands in for a GPU's
  Plan plan_;
  std::vector<const Blob*> input_blobs_;
  std::vector<Output> outputs_;
  std::vector<const Tensor*> input_tensors_;
  std::vector<Tensor*> output_tensors_;
  std::list<Tensor> brought_;  // copies, for one run, of inputs on other devices
};

// Checks every operator, and that each input will exist. `net` must outlive the runners.
std::vector<Runner> checked_runners(const NetDef& net, const Workspace& workspace);

}  // namespace axfold::graph
