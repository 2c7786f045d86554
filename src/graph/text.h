// The text of the runtime's error messages.
#pragma once

#include <cstddef>
#include <ostream>
#include <string>

#include "axfold/graph/definition.h"
#include "axfold/graph/error.h"
#include "axfold/graph/tensor.h"
#include "tensor/text.h"

namespace axfold::graph {

using axfold::operator<<;
std::ostream& operator<<(std::ostream& stream, DataType type);
std::ostream& operator<<(std::ostream& stream, const TensorType& type);

// Such as: device type 1 (a CUDA GPU)
std::string describe(Device device);

// Where an operator stands, if it is one of a list.
struct Place {
  ptrdiff_t index = -1;
  const NetDef* net = nullptr;
};

// Such as: operator 3 of net 'train', Mul(x, w) -> terms
std::string describe(const OperatorDef& def, Place place = {});

// For a catch block: throws the current exception again, as a GraphError that names the operator.
[[noreturn]] void rethrow_for(const OperatorDef& def, Place place = {});

}  // namespace axfold::graph
