#include "graph/operators/support.h"

#include <algorithm>
#include <array>
#include <utility>

#include "api/copy.h"

namespace axfold::graph {
namespace {

constexpr std::array<std::pair<std::string_view, DataType>, 11> kCaffe2Names{{
    {"FLOAT", DataType::kFloat32},
    {"INT32", DataType::kInt32},
    {"STRING", DataType::kString},
    {"BOOL", DataType::kBool},
    {"UINT8", DataType::kUint8},
    {"INT8", DataType::kInt8},
    {"UINT16", DataType::kUint16},
    {"INT16", DataType::kInt16},
    {"INT64", DataType::kInt64},
    {"FLOAT16", DataType::kFloat16},
    {"DOUBLE", DataType::kFloat64},
}};

char to_upper(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; }

}  // namespace

void reject_input(const Call& call, int index, const std::string& expected) {
  fail("blob '", call.def().inputs[index], "' is ", call.input(index), "; expected ", expected);
}

const TensorType& typed_input(const Call& call, int index, Accepts accepts) {
  const TensorType& type = call.input(index);
  const bool is_float = type.dtype == DataType::kFloat32 || type.dtype == DataType::kFloat64;
  const bool is_integer = type.dtype == DataType::kInt32 || type.dtype == DataType::kInt64;
  if (accepts == Accepts::kFloats && !is_float) reject_input(call, index, "float32 or float64");
  if (accepts == Accepts::kArithmetic && !is_float && !is_integer) {
    reject_input(call, index, "float32, float64, int32 or int64");
  }
  if (type.dtype == DataType::kString) reject_input(call, index, "numbers");
  return type;
}

const TensorType& ranked_input(const Call& call, int index, int rank) {
  if (call.input(index).shape.size() != rank) reject_input(call, index, text(rank, " axes"));
  return call.input(index);
}

void expect_dtype(const Call& call, int index, DataType dtype) {
  if (call.input(index).dtype != dtype) reject_input(call, index, text(dtype));
}

void expect_elements(const Call& call, int index, const TensorType& type) {
  const TensorType& given = call.input(index);
  if (given.dtype != type.dtype || given.size() != type.size()) {
    reject_input(call, index, text(type));
  }
}

void expect_type(const Call& call, int index, const TensorType& type) {
  if (call.input(index) != type) reject_input(call, index, text(type));
}

void reject_form(std::string_view argument, std::string_view expected) {
  fail("argument '", argument, "' asks for a form that axfold lacks; expected ", expected);
}

DataType data_type_argument(const Arguments& arguments, std::string_view name, DataType fallback) {
  const std::string* spelled = std::get_if<std::string>(arguments.find(name));
  const int number = spelled != nullptr ? 0 : arguments.integer(name, static_cast<int>(fallback));
  for (const auto& [spelling, type] : kCaffe2Names) {
    if (spelled != nullptr ? std::ranges::equal(*spelled, spelling, {}, to_upper)
                           : number == static_cast<int>(type)) {
      return type;
    }
  }
  std::string valid;
  for (const auto& [spelling, type] : kCaffe2Names) {
    valid += text(valid.empty() ? "" : ", ", spelling, " (", static_cast<int>(type), ")");
  }
  fail("argument '", name, "' is ", spelled != nullptr ? *spelled : std::to_string(number),
       "; expected one of ", valid);
}

Dims range(int64_t begin, int64_t end) {
  Dims integers;
  for (int64_t i = begin; i < end; ++i) integers.push_back(i);
  return integers;
}

void copy_elements(const Tensor& from, Tensor& to, const Context& context) {
  if (from.dtype() == DataType::kString) {
    std::ranges::copy(from.elements<std::string>(), to.elements<std::string>().begin());
  } else {
    copy(ConstView(from.data(), to_dtype(from.dtype()), to.shape()), to.view(), context);
  }
}

Scalar float_scalar(double value, DType dtype, const Context& context) {
  if (dtype == DType::kFloat32) return {static_cast<float>(value), context};
  return {value, context};
}

ConstView stretched(const ConstView& view, const Dims& shape) {
  Dims strides;
  for (int axis = view.rank() - shape.size(); axis < view.rank(); ++axis) {
    strides.push_back(axis < 0 || view.shape[axis] == 1 ? 0 : view.byte_strides[axis]);
  }
  return {view.data, view.dtype, shape, strides};
}

void broadcast_copy(const ConstView& from, const View& to, const Context& context) {
  copy(stretched(from, to.shape), to, context);
}

}  // namespace axfold::graph
