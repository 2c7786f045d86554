#include "graph/operators/rows.h"

#include <algorithm>
#include <cstring>

#include "graph/operators/blocks.h"

namespace axfold::graph {

int64_t row_count(const Call& call, int index) {
  if (call.input(index).shape.empty()) reject_input(call, index, "at least 1 axis");
  return call.input(index).shape[0];
}

int64_t row_size(const Dims& shape) { return extent_of_axes(shape, 1, shape.size()); }

TensorType with_rows(TensorType type, int64_t count) {
  type.shape[0] = count;
  return type;
}

ConstView as_matrix(const Tensor& tensor) {
  return {tensor.data(), to_dtype(tensor.dtype()), {tensor.shape()[0], row_size(tensor.shape())}};
}

View as_matrix(Tensor& tensor) {
  return {tensor.data(), to_dtype(tensor.dtype()), {tensor.shape()[0], row_size(tensor.shape())}};
}

void expect_integers(const Call& call, int index) {
  const DataType dtype = call.input(index).dtype;
  if (dtype != DataType::kInt32 && dtype != DataType::kInt64) {
    reject_input(call, index, "int32 or int64");
  }
}

int64_t integer_count(const Call& call, int index) {
  expect_integers(call, index);
  if (call.input(index).shape.size() != 1) reject_input(call, index, "1 axis");
  return call.input(index).shape[0];
}

void check_entries(const Ints& entries, const std::string& blob, const char* noun, int64_t begin,
                   int64_t end) {
  for (const int64_t& entry : entries) {
    if (entry >= begin && entry < end) continue;
    const std::string valid = begin >= end          ? ", but none is valid for an extent of 0"
                              : end == kTooManyRows ? " in 0..2^57 - 1"
                                                    : text(" in ", begin, "..", end - 1);
    fail("entry ", &entry - entries.data(), " of blob '", blob, "' is ", entry, "; expected ", noun,
         valid);
  }
}

Ints checked_entries(const Tensor& tensor, const std::string& blob, const char* noun, int64_t end) {
  Ints entries = integers_held_by(tensor, blob);
  check_entries(entries, blob, noun, 0, end);
  return entries;
}

int64_t rows_named_by(const Call& call, int index, const char* noun) {
  const Ints entries = call.integers_in(index);
  check_entries(entries, call.def().inputs[index], noun, 0, kTooManyRows);
  return entries.empty() ? 0 : *std::max_element(entries.begin(), entries.end()) + 1;
}

void gather_rows(const Tensor& x, const Ints& indices, Tensor& out, const Context& context) {
  const int64_t size = row_size(x.shape());
  if (x.dtype() == DataType::kString) {
    auto to = out.elements<std::string>().begin();
    for (const int64_t index : indices) {
      to = std::copy_n(x.elements<std::string>().begin() + index * size, size, to);
    }
    return;
  }
  const int64_t bytes = size * size_of(to_dtype(x.dtype()));
  for_each_run_of_rows(std::ssize(indices), bytes, context,
                       [&](int64_t first, int64_t count, const Context& /*context*/) {
                         for (int64_t i = first; i < first + count; ++i) {
                           std::memcpy(bytes_of(out.data()) + i * bytes,
                                       bytes_of(x.data()) + indices[i] * bytes, bytes);
                         }
                       });
}

}  // namespace axfold::graph
