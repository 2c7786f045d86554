// Most reductions differ only in how their arguments choose a fold, and in the order of their
// gradient's inputs. From those two things this makes the operator and its gradient operator.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/operators/fold.h"

namespace axfold::graph {

struct FoldCall {
  Fold fold;
  Dims output_shape;
};

// Where each blob stands among the gradient operator's inputs, or -1.
struct GradientInputs {
  int dy = -1;
  int x = -1;
  int y = -1;
};

struct ReductionOperator {
  std::string type;
  std::string doc;
  std::vector<ArgumentDoc> arguments = {};
  Accepts accepts = Accepts::kArithmetic;
  std::function<FoldCall(const Call&, const Dims& x)> choose;
  GradientInputs gradient = {};  // the default: there is no gradient operator
  // An optional last input limits each slice. The fold's axes are the first few or the last few.
  bool takes_lengths = false;
};

void add_reduction(Registry& registry, const ReductionOperator& op);

}  // namespace axfold::graph
