// Gradients of one operator, and the backward pass over many.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "axfold/graph/definition.h"
#include "axfold/graph/error.h"

namespace axfold::graph {

// Throughout, an empty name means that there is no gradient. A sparse gradient is two blobs: row i
// of its values, which stand where a dense one would, belongs to row indices[i]. Repeats add.
struct Gradient {
  std::vector<OperatorDef> operators;
  Strings inputs;  // the name of each input's gradient
  // The operators are right even if an input that they name was overwritten by the output.
  bool tolerates_in_place = false;
  std::map<size_t, std::string> indices = {};  // of the sparse gradients, by the input's place
};

// What a schema's gradient maker writes to.
class GradientBuilder {
 public:
  GradientBuilder(const OperatorDef& forward, const Strings& output_gradients);

  const OperatorDef& forward() const { return forward_; }
  const std::string& x(int input) const { return forward_.inputs.at(input); }
  const std::string& y(int output) const { return forward_.outputs.at(output); }
  const std::string& dy(int output) const;  // throws if that output has no gradient
  std::string dx(int input);                // names the input's gradient, and notes that it has one
  // Likewise for the values of a sparse gradient, whose indices are another input.
  std::string sparse_dx(int input, int indices_input);

  // The new operator has the forward one's arguments, device and engine.
  OperatorDef& add(std::string type, Strings inputs, Strings outputs);

  Gradient& result() { return result_; }

 private:
  const OperatorDef& forward_;
  const Strings& output_gradients_;
  Gradient result_;
};

using GradientMaker = std::function<void(GradientBuilder&)>;

// As the operator's schema makes it. Throws GraphError if the operator has no gradient.
Gradient gradient_of(const OperatorDef& forward, const Strings& output_gradients);

// A blob to differentiate, and the blob that holds its gradient. Without one, the gradient is ones.
struct Seed {
  std::string blob;
  std::string gradient = {};
};

using GradientNames = std::map<std::string, std::string>;  // from a blob to its gradient

struct BackwardPass {
  std::vector<OperatorDef> operators;
  GradientNames gradients;
  GradientNames indices = {};  // of the gradients that are sparse
};

using GradientSource = std::function<Gradient(const OperatorDef&, const Strings&)>;

// The gradients of a blob with several uses are summed, so the total need not be in `<blob>_grad`:
// look its name up. Sparse ones are joined. Throws GraphError if a gradient needs a blob that was
// overwritten, or if a sparse one meets a dense one or reaches an operator but StopGradient, and
// ValueError if nothing reads a StopGradient's output.
BackwardPass backward_pass(std::span<const OperatorDef> forward, const std::vector<Seed>& seeds,
                           const GradientSource& source = gradient_of);

// Appends the backward pass to the net. Only backward_pass() names the indices of sparse gradients.
GradientNames add_gradient_operators(NetDef& net, const std::vector<Seed>& seeds);

}  // namespace axfold::graph
