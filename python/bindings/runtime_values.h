// The values of arguments and blobs, to and from Python.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <utility>

#include "axfold/graph/graph.h"

namespace axfold::python {

// None for an empty list, Ellipsis for what no operator reads, or else an int, a float, bytes, or a
// list of one of those.
graph::Argument::Value to_argument_value(nanobind::handle value);
nanobind::object from_argument_value(const graph::Argument::Value& value);

// None if unfilled, bytes, an array of numbers, or a shape and a flat list of bytes.
graph::Blob to_blob(nanobind::handle value, const graph::Placement& placement);
nanobind::object from_blob(const graph::Blob& blob);

using TypePair = std::pair<uint8_t, graph::Ints>;  // a DataType and a shape

graph::TensorType to_tensor_type(const TypePair& pair);
TypePair from_tensor_type(const graph::TensorType& type);

}  // namespace axfold::python
