#include "graph/operators/segment_kernels.h"

#include <cmath>
#include <memory>
#include <numeric>
#include <optional>

#include "api/copy.h"
#include "axfold/grouped.h"
#include "graph/operators/rows.h"

namespace axfold::graph {
namespace {

// ---- Lengths and ids

int64_t total_length(const Ints& lengths, const std::string& blob) {
  check_entries(lengths, blob, "a length", 0, kTooManyRows);
  int64_t total = 0;
  for (const int64_t length : lengths) {
    total += length;
    if (total >= kTooManyRows) fail("the lengths in blob '", blob, "' add up to 2^57 or more");
  }
  return total;
}

Ints lengths_of_sorted(const Ints& ids, const std::string& blob) {
  Ints lengths;
  for (const int64_t& id : ids) {
    const int64_t next = std::ssize(lengths);
    if (id == next) {
      lengths.push_back(0);
    } else if (next == 0 || id != next - 1) {
      fail("entry ", &id - ids.data(), " of blob '", blob, "' is ", id, "; expected ",
           next == 0 ? "" : text(next - 1, " or "), next,
           ", as sorted ids start at 0 and rise by 0 or 1");
    }
    ++lengths.back();
  }
  return lengths;
}

// The ids if they are unsorted, and otherwise the lengths.
Ints checked_division(Division division, const Tensor& tensor, const std::string& blob,
                      int64_t rows, int64_t segments) {
  if (division == Division::kUnsortedIds) return checked_entries(tensor, blob, "an id", segments);
  Ints entries = integers_held_by(tensor, blob);
  if (division == Division::kSortedIds) {
    entries = lengths_of_sorted(entries, blob);
    if (std::ssize(entries) != segments) {
      fail("blob '", blob, "' names ", entries.size(), " segments; expected ", segments);
    }
  } else if (const int64_t total = total_length(entries, blob); total != rows) {
    fail("the lengths in blob '", blob, "' add up to ", total, "; expected ", rows,
         ", the number of rows");
  }
  return entries;
}

// The argument, or -1 if the ids decide.
int64_t given_segment_count(const Call& call) {
  const int count = call.arguments().integer("num_segments", -1);
  if (count < -1) fail("num_segments is ", count, "; expected 0 or more, or -1");
  return count;
}

// ---- Types

// That the ids, if there are any, and the weights have an entry for each row.
void check_row_inputs(const SegmentForm& form, const Call& call, int64_t rows, DataType dtype) {
  const int64_t entries = integer_count(call, form.at.division);
  if (form.division != Division::kLengths && entries != rows) {
    reject_input(call, form.at.division, text(rows, " ids, one for each row"));
  }
  if (form.at.weights >= 0) expect_type(call, form.at.weights, {dtype, {rows}});
}

// That of X, but that a table of float16 is read as float32.
DataType working_data_type(const SegmentForm& form, const Call& call) {
  const bool is_table = form.at.indices >= 0;
  if (is_table && call.input(form.at.x).dtype == DataType::kFloat16) return DataType::kFloat32;
  return typed_input(call, form.at.x, Accepts::kFloats).dtype;
}

int64_t rows_taken(const SegmentForm& form, const Call& call) {
  const SegmentInputs& at = form.at;
  if (at.indices >= 0) return integer_count(call, at.indices);
  if (at.x >= 0) return row_count(call, at.x);
  if (at.weights >= 0) return row_count(call, at.weights);
  const int64_t entries = integer_count(call, at.division);
  if (form.division != Division::kLengths) return entries;
  return total_length(call.integers_in(at.division), call.def().inputs[at.division]);
}

int64_t segment_count(const SegmentForm& form, const Call& call) {
  const int index = form.at.division;
  if (form.division == Division::kLengths) return integer_count(call, index);
  if (form.division == Division::kSortedIds) {
    return std::ssize(lengths_of_sorted(call.integers_in(index), call.def().inputs[index]));
  }
  const int64_t given = given_segment_count(call);
  return given >= 0 ? given : rows_named_by(call, index, "an id");
}

// ---- Kernels

// Puts the rows in the order of their ids, which the library needs in order to take indices. Gives
// the lengths.
Ints sort_by_id(const Ints& ids, int64_t segments, Ints& indices, std::optional<Tensor>& weights,
                const Context& context) {
  Ints lengths(segments);
  for (const int64_t id : ids) ++lengths[id];
  Ints next(segments);
  std::exclusive_scan(lengths.begin(), lengths.end(), next.begin(), int64_t{0});
  Ints order(ids.size());
  for (int64_t row = 0; row < std::ssize(ids); ++row) order[next[ids[row]]++] = row;
  if (weights) gather_rows(Tensor(*weights), order, *weights, context);
  for (int64_t& row : order) row = indices[row];
  indices = std::move(order);
  return lengths;
}

void subtract_log_counts(const Ints& lengths, const View& y, const Context& context) {
  std::vector<double> logs(lengths.size());
  for (size_t i = 0; i < logs.size(); ++i) logs[i] = std::log(static_cast<double>(lengths[i]));
  Tensor column(TensorType{to_data_type(y.dtype), {y.shape[0], 1}});
  copy(ConstView(logs.data(), column.shape()), column.view(), context);
  Elementwise(Formula::kSubtract, y.dtype, y.shape, {y.shape, column.shape()})
      .run(y.data, {y.data, column.data()}, context);
}

Ints checked_indices(const SegmentInputs& at, const Strings& blobs, const Operands& io) {
  if (at.indices < 0 || at.x < 0) return {};
  return checked_entries(*io.inputs[at.indices], blobs[at.indices], "an index",
                         io.inputs[at.x]->shape()[0]);
}

void run_segments(const SegmentForm& form, const Strings& blobs, int64_t rows, const Operands& io) {
  const SegmentInputs& at = form.at;
  const ConstView x = as_matrix(*io.inputs[at.x]);
  const View y = as_matrix(*io.outputs[0]);
  Ints division = checked_division(form.division, *io.inputs[at.division], blobs[at.division], rows,
                                   y.shape[0]);
  Ints indices = checked_indices(at, blobs, io);
  const Context context = without_scratch(io.context);
  if (rows == 0 || y.shape[1] == 0) return fill(0.0, y, context);

  ReduceOptions options;
  if (x.dtype != y.dtype) options.dtype = y.dtype;
  if (at.weights >= 0) options.weights = io.inputs[at.weights]->view();
  std::optional<Tensor> sorted_weights;
  if (form.division == Division::kUnsortedIds) {
    if (at.indices < 0) {
      return group_reduce(form.reduction, x, {.labels = as_vector(division), .fill_value = 0.0}, y,
                          options, context);
    }
    if (at.weights >= 0) options.weights = sorted_weights.emplace(*io.inputs[at.weights]).view();
    division = sort_by_id(division, y.shape[0], indices, sorted_weights, context);
  }
  Segments segments{.lengths = as_vector(division), .fill_value = 0.0};
  if (at.indices >= 0) segments.indices = as_vector(indices);
  segment_reduce(form.reduction, x, segments, y, options, context);
  if (form.less_log_count) subtract_log_counts(division, y, context);
}

// What the library's gradients take, with a row of `x` for each of `dx`. Given indices, it would
// write a gradient for the whole table. Views are large, and those calls need the stack.
struct GradientViews {
  [[gnu::noinline]] GradientViews(const SegmentInputs& at, const Ints& indices, const Operands& io)
      : dy(as_matrix(*io.inputs[at.dy])),
        y(at.y >= 0 ? as_matrix(*io.inputs[at.y]) : dy),
        dx(as_matrix(*io.outputs[0])),
        x(dy.data, dx.dtype, dx.shape, {0, 0}) {
    if (at.weights >= 0) options.weights = io.inputs[at.weights]->view();
    if (io.outputs.size() > 1) options.dweights = io.outputs[1]->view();
    if (at.x < 0) return;
    const Tensor& table = *io.inputs[at.x];
    if (at.indices >= 0) take_rows(table, indices, without_scratch(io.context));
    x = as_matrix(at.indices >= 0 ? taken : table);
  }

  void take_rows(const Tensor& table, const Ints& indices, const Context& context) {
    taken = Tensor(TensorType{table.dtype(), dx.shape});
    gather_rows(table, indices, taken, context);
    if (to_dtype(table.dtype()) == dx.dtype) return;
    Tensor widened(TensorType{to_data_type(dx.dtype), dx.shape});
    copy(taken.view(), widened.view(), context);
    taken = std::move(widened);
  }

  ConstView dy;
  ConstView y;
  View dx;
  ConstView x;  // a stand-in, where it is not read
  BackwardOptions options{.ties = Ties::kEach};
  Tensor taken;
};

// LogMeanExp differs from LogSumExp by a constant, and the library finds their gradient without Y.
void run_segment_gradient(const SegmentForm& form, const Strings& blobs, const Operands& io) {
  const SegmentInputs& at = form.at;
  const Ints division = checked_division(form.division, *io.inputs[at.division], blobs[at.division],
                                         io.outputs[0]->shape()[0], io.inputs[at.dy]->shape()[0]);
  const auto views = std::make_unique<const GradientViews>(at, checked_indices(at, blobs, io), io);
  const auto& [dy, y, dx, x, options, taken] = *views;
  const Context context = without_scratch(io.context);
  if (form.division == Division::kUnsortedIds) {
    group_reduce_backward(form.reduction, x, {as_vector(division)}, y, dy, dx, options, context);
  } else {
    segment_reduce_backward(form.reduction, x, {as_vector(division)}, y, dy, dx, options, context);
  }
}

}  // namespace

Types segment_types(const SegmentForm& form, const Call& call) {
  const TensorType x{working_data_type(form, call), call.input(form.at.x).shape};
  row_count(call, form.at.x);
  check_row_inputs(form, call, rows_taken(form, call), x.dtype);
  return {with_rows(x, segment_count(form, call))};
}

Step plan_segments(const SegmentForm& form, const Call& call) {
  return [form, blobs = call.def().inputs, rows = rows_taken(form, call)](const Operands& io) {
    run_segments(form, blobs, rows, io);
  };
}

Types segment_gradient_types(const SegmentForm& form, const Call& call) {
  const SegmentInputs& at = form.at;
  const TensorType& dy = typed_input(call, at.dy, Accepts::kFloats);
  row_count(call, at.dy);
  const int64_t rows = rows_taken(form, call);
  check_row_inputs(form, call, rows, dy.dtype);
  const bool count_is_given =
      form.division == Division::kLengths ||
      (form.division == Division::kUnsortedIds && given_segment_count(call) >= 0);
  if (count_is_given) expect_type(call, at.dy, with_rows(dy, segment_count(form, call)));
  if (at.y >= 0) expect_type(call, at.y, dy);
  if (at.x >= 0) {
    row_count(call, at.x);
    expect_type(call, at.dy,
                with_rows({working_data_type(form, call), call.input(at.x).shape}, dy.shape[0]));
  }
  Types types{with_rows(dy, rows)};
  if (at.weights >= 0 && at.x >= 0) types.push_back(call.input(at.weights));
  return types;
}

Step plan_segment_gradient(const SegmentForm& form, const Call& call) {
  return [form, blobs = call.def().inputs](const Operands& io) {
    run_segment_gradient(form, blobs, io);
  };
}

}  // namespace axfold::graph
