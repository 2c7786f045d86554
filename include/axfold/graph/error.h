// What the operator runtime throws.
#pragma once

#include "axfold/error.h"

namespace axfold::graph {

// An operator or net that is malformed, or that cannot run on the blobs it is given. The message
// names the operator, its place in the net and its blobs.
class GraphError : public Error {
 public:
  using Error::Error;
};

}  // namespace axfold::graph
