// Small things that many operators need.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "api/devices.h"
#include "api/elementwise.h"
#include "axfold/graph/registry.h"
#include "graph/text.h"

namespace axfold::graph {

using Types = std::vector<TensorType>;

enum class Accepts : uint8_t {
  kFloats,      // float32 and float64
  kArithmetic,  // those, int32 and int64
  kNonStrings,
};

// These give the input's type, once it has passed the check.
const TensorType& typed_input(const Call& call, int index, Accepts accepts);
const TensorType& ranked_input(const Call& call, int index, int rank);

void expect_dtype(const Call& call, int index, DataType dtype);
// Any shape with the right number of elements will do, as it does in Caffe2.
void expect_elements(const Call& call, int index, const TensorType& type);
[[noreturn]] void reject_input(const Call& call, int index, const std::string& expected);

// The same dtype and shape.
void expect_type(const Call& call, int index, const TensorType& type);

// For an argument that selects a form of the operator that axfold lacks.
[[noreturn]] void reject_form(std::string_view argument, std::string_view expected);

// An argument that holds a DataType's number or its Caffe2 name.
DataType data_type_argument(const Arguments& arguments, std::string_view name, DataType fallback);

// The integers from `begin` up to `end`.
Dims range(int64_t begin, int64_t end);

// Between tensors of one dtype and size, whatever their shapes.
void copy_elements(const Tensor& from, Tensor& to, const Context& context);

// `view` is aligned with `shape` at the right, and its extents of 1 are stretched.
ConstView stretched(const ConstView& view, const Dims& shape);
void broadcast_copy(const ConstView& from, const View& to, const Context& context);

// The value is converted to the dtype of `to`.
template <class T>
void fill(T value, const View& to, const Context& context) {
  broadcast_copy(Scalar(value, context).view(), to, context);
}

// The value in float32 or float64.
Scalar float_scalar(double value, DType dtype, const Context& context);

// A loop whose output has this type. The rest are the shapes of its inputs.
Elementwise elementwise(Formula formula, const TensorType& out, const auto&... inputs) {
  return {formula, to_dtype(out.dtype), out.shape, {inputs...}};
}

// The gradient maker of an operator whose inputs have no gradient.
inline void no_gradient(GradientBuilder& /*builder*/) {}

// Calls `function` with a zero of the C++ type of a dtype that Accepts::kArithmetic allows.
auto with_arithmetic_type(DType dtype, auto function) {
  switch (dtype) {
    case DType::kInt32:
      return function(int32_t{});
    case DType::kInt64:
      return function(int64_t{});
    case DType::kFloat32:
      return function(float{});
    default:
      return function(double{});
  }
}

}  // namespace axfold::graph
