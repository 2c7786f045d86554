// Operators that read or write the rows at some indices: Gather, SparseToDense and
// ScatterWeightedSum.

#include <algorithm>
#include <utility>

#include "axfold/grouped.h"
#include "graph/operators/blocks.h"
#include "graph/operators/families.h"
#include "graph/operators/rows.h"

namespace axfold::graph {
namespace {

void check_gather_form(const Arguments& arguments) {
  if (arguments.integer("axis", 0) != 0) reject_form("axis", "axis=0");
  if (arguments.flag("match_outer")) reject_form("match_outer", "match_outer=0");
  if (arguments.find("wrap_indices") != nullptr) reject_form("wrap_indices", "no such argument");
}

Types gather_types(const Call& call) {
  check_gather_form(call.arguments());
  row_count(call, 0);
  expect_integers(call, 1);
  const TensorType& x = call.input(0);
  TensorType y{x.dtype, call.input(1).shape};
  for (int axis = 1; axis < x.shape.size(); ++axis) y.shape.push_back(x.shape[axis]);
  return {y};
}

Step plan_gather(const Call& call) {
  return [rows = row_count(call, 0), blob = call.def().inputs[1]](const Operands& io) {
    Ints indices = integers_held_by(*io.inputs[1], blob);
    check_entries(indices, blob, "an index", -rows, rows);
    for (int64_t& index : indices) index += index < 0 ? rows : 0;
    gather_rows(*io.inputs[0], indices, *io.outputs[0], io.context);
  };
}

void make_gather_gradient(GradientBuilder& g) {
  check_gather_form(Arguments(g.forward()));
  g.sparse_dx(0, 1);
  g.result().inputs[0] = g.dy(0);
}

Types sparse_to_dense_types(const Call& call) {
  const int64_t count = integer_count(call, 0);
  const TensorType& values = typed_input(call, 1, Accepts::kArithmetic);
  if (row_count(call, 1) != count) reject_input(call, 1, text(count, " rows, one for each index"));
  const int given = call.arguments().integer("output_first_dim", 0);
  if (call.input_count() < 3) {
    return {with_rows(values, given > 0 ? given : rows_named_by(call, 0, "an index"))};
  }
  if (given > 0) fail("output_first_dim and a third input are both given; expected only one");
  return {with_rows(values, row_count(call, 2))};
}

Step plan_sparse_to_dense(const Call& call) {
  return [blob = call.def().inputs[0]](const Operands& io) {
    const View y = as_matrix(*io.outputs[0]);
    const Ints indices = checked_entries(*io.inputs[0], blob, "an index", y.shape[0]);
    if (io.outputs[0]->size() == 0) return;
    group_reduce(Reduction::kSum, as_matrix(*io.inputs[1]), {.labels = as_vector(indices)}, y,
                 {.dtype = y.dtype}, without_scratch(io.context));
  };
}

void make_sparse_to_dense_gradient(GradientBuilder& g) {
  std::erase_if(g.add("Gather", {g.dy(0), g.x(0)}, {g.dx(1)}).arguments, [](const Argument& each) {
    return each.name == "axis" || each.name == "match_outer" || each.name == "wrap_indices";
  });
}

constexpr int kFirstScattered = 3;  // among the inputs

Types scatter_types(const Call& call) {
  const TensorType& x = typed_input(call, 0, Accepts::kFloats);
  row_count(call, 0);
  expect_integers(call, 2);
  if ((call.input_count() - kFirstScattered) % 2 != 0) {
    fail("the schema takes a weight for each tensor, but the last tensor has none");
  }
  const auto expect_weight = [&](int index) {
    const bool is_like_x = call.input(index).dtype == x.dtype;
    expect_elements(call, index, {is_like_x ? x.dtype : DataType::kFloat32, {1}});
  };
  expect_weight(1);
  for (int i = kFirstScattered; i < call.input_count(); i += 2) {
    expect_elements(call, i, with_rows(x, call.input(2).size()));
    expect_weight(i + 1);
  }
  return {x};
}

double weight_in(const Tensor& tensor) {
  if (tensor.dtype() == DataType::kFloat32) return tensor.elements<float>()[0];
  return tensor.elements<double>()[0];
}

// A list of indices, gathered by the row that they name.
struct Occurrences {
  explicit Occurrences(const Ints& indices) : places(indices.size()) {
    std::vector<std::pair<int64_t, int64_t>> sorted(indices.size());
    for (size_t place = 0; place < indices.size(); ++place) sorted[place] = {indices[place], place};
    std::sort(sorted.begin(), sorted.end());
    for (size_t i = 0; i < sorted.size(); ++i) {
      if (rows.empty() || rows.back() != sorted[i].first) {
        rows.push_back(sorted[i].first);
        counts.push_back(0);
      }
      ++counts.back();
      places[i] = sorted[i].second;
    }
  }

  Ints rows;  // ascending
  Ints counts;
  Ints places;  // in the list: those of the first row, then those of the next
};

// What each named row gains. A row's repeats are totalled by the library, so they do not drift.
Tensor scattered_gains(const Occurrences& named, int64_t size, const Operands& io) {
  const TensorType type{DataType::kFloat64, {std::ssize(named.rows), size}};
  Tensor gains;
  for (size_t i = kFirstScattered; i < io.inputs.size(); i += 2) {
    const Tensor& values = *io.inputs[i];
    Tensor totals(type);
    segment_reduce(
        Reduction::kSum,
        ConstView(values.data(), to_dtype(values.dtype()), {std::ssize(named.places), size}),
        {.lengths = as_vector(named.counts), .indices = as_vector(named.places)}, totals.view(),
        {.dtype = DType::kFloat64}, without_scratch(io.context));
    const double weight = weight_in(*io.inputs[i + 1]);
    if (i == kFirstScattered) {
      gains = std::move(totals);
      elementwise(Formula::kMultiply, type, type.shape, Dims())
          .run(gains.data(), {gains.data(), &weight}, io.context);
    } else {
      elementwise(Formula::kAddScaled, type, type.shape, type.shape, Dims())
          .run(gains.data(), {gains.data(), totals.data(), &weight}, io.context);
    }
  }
  return gains;
}

template <class T>
void update_rows(T* x, int64_t size, const Occurrences& named, double decay, const double* gain) {
  for (size_t i = 0; i < named.rows.size(); ++i, gain += size) {
    T* const row = x + named.rows[i] * size;
    if (decay == 1) {
      for (int64_t j = 0; j < size; ++j) row[j] = static_cast<T>(row[j] + gain[j]);
      continue;
    }
    for (int64_t j = 0; j < size; ++j) {
      double kept = row[j];
      for (int64_t time = 0; time < named.counts[i]; ++time) kept *= decay;
      row[j] = static_cast<T>(kept + gain[j]);
    }
  }
}

Step plan_scatter(const Call& call) {
  return [blob = call.def().inputs[2]](const Operands& io) {
    Tensor& x = *io.outputs[0];
    const int64_t size = row_size(x.shape());
    const Occurrences named(checked_entries(*io.inputs[2], blob, "an index", x.shape()[0]));
    if (named.rows.empty() || size == 0) return;
    const Tensor gains = scattered_gains(named, size, io);
    const double decay = weight_in(*io.inputs[1]);
    if (x.dtype() == DataType::kFloat32) {
      update_rows(x.elements<float>().data(), size, named, decay, gains.elements<double>().data());
    } else {
      update_rows(x.elements<double>().data(), size, named, decay, gains.elements<double>().data());
    }
  };
}

}  // namespace

void add_sparse(Registry& registry) {
  registry.add({.type = "Gather",
                .doc = "The rows of X at indices of any shape. A negative one counts from the end."
                       " The gradient is sparse. Another axis than 0, match_outer and wrap_indices"
                       " are refused.",
                .inputs = "X, indices",
                .outputs = "Y",
                .shape_rule = gather_types,
                .gradient = make_gather_gradient},
               plan_gather);
  registry.add({.type = "SparseToDense",
                .doc = "Adds row i of values to row indices[i] of zeros. Y has output_first_dim"
                       " rows, or as many as like, or else the greatest index plus 1.",
                .inputs = "indices, values, like?",
                .outputs = "Y",
                .arguments = {{"output_first_dim", "0", "If positive, the number of rows of Y."}},
                .shape_rule = sparse_to_dense_types,
                .gradient = make_sparse_to_dense_gradient},
               plan_sparse_to_dense);
  registry.add(
      {.type = "ScatterWeightedSum",
       .doc = "In place, multiplies each indexed row of X by w0, once for each time that it"
              " is named, and then adds w1 * V1[i], w2 * V2[i] and so on to row"
              " indices[i]. No other row is touched. Each weight is one float32, or has the"
              " dtype of X.",
       .inputs = "X, w0, indices, V1, w1, ...",
       .outputs = "X",
       .shape_rule = scatter_types,
       .updates_in_place = true},
      plan_scatter);
}

}  // namespace axfold::graph
