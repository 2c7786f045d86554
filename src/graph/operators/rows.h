// Tensors as lists of rows, which are their slices along axis 0, and the integers that choose rows.
#pragma once

#include <cstdint>
#include <string>

#include "graph/checks.h"
#include "graph/operators/support.h"

namespace axfold::graph {

// More than any tensor has.
inline constexpr int64_t kTooManyRows = int64_t{1} << 57;

// Of an input, which must have an axis.
int64_t row_count(const Call& call, int index);

// The number of elements in each row.
int64_t row_size(const Dims& shape);

TensorType with_rows(TensorType type, int64_t count);

// With each row flattened.
ConstView as_matrix(const Tensor& tensor);
View as_matrix(Tensor& tensor);

void expect_integers(const Call& call, int index);
// Of an input, which must be a vector of int32 or int64.
int64_t integer_count(const Call& call, int index);

// That each of a blob's integers is in [begin, end). `noun` is such as "an index".
void check_entries(const Ints& entries, const std::string& blob, const char* noun, int64_t begin,
                   int64_t end);
// A tensor's integers, which must be in [0, end).
Ints checked_entries(const Tensor& tensor, const std::string& blob, const char* noun, int64_t end);

// The greatest of an input's integers plus 1, or 0 if it has none.
int64_t rows_named_by(const Call& call, int index, const char* noun);

inline ConstView as_vector(const Ints& integers) {
  return {integers.data(), {std::ssize(integers)}};
}

// Copies the rows of `x` at valid indices to `out`, end to end, on the CPU.
void gather_rows(const Tensor& x, const Ints& indices, Tensor& out, const Context& context);

}  // namespace axfold::graph
