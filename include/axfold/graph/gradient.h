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

// Throughout, an empty name means that there is no gradient.
struct Gradient {
  std::vector<OperatorDef> operators;
  Strings inputs;  // the name of each input's gradient
  // The operators are right even if an input that they name was overwritten by the output.
  bool tolerates_in_place = false;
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
};

using GradientSource = std::function<Gradient(const OperatorDef&, const Strings&)>;

// The gradients of a blob with several uses are summed, so the total need not be in `<blob>_grad`:
// look its name up. Throws GraphError if a gradient needs a blob that was overwritten, and
// ValueError if nothing reads a StopGradient's output.
BackwardPass backward_pass(std::span<const OperatorDef> forward, const std::vector<Seed>& seeds,
                           const GradientSource& source = gradient_of);

// Appends the backward pass to the net.
GradientNames add_gradient_operators(NetDef& net, const std::vector<Seed>& seeds);

}  // namespace axfold::graph
