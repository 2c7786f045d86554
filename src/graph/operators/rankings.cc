// Operators that rank elements: TopK, Quantile and Accuracy.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "api/copy.h"
#include "axfold/quantile.h"
#include "axfold/topk.h"
#include "graph/operators/blocks.h"
#include "graph/operators/families.h"
#include "graph/operators/fold.h"
#include "graph/operators/rows.h"

namespace axfold::graph {
namespace {

constexpr int64_t kPaddingIndex = -1;

int64_t top_k_axis(const Call& call, const Dims& shape) {
  return checked_axis(call.arguments().integer("axis", -1), shape);
}

int64_t top_k_count(const Call& call) {
  int64_t k = call.arguments().integer("k", 0);
  if (call.arguments().find("k") == nullptr) {
    if (call.input_count() < 2) fail("expected k, as an argument or as a second input");
    expect_integers(call, 1);
    if (call.input(1).size() != 1) reject_input(call, 1, "one element");
    k = call.integers_in(1)[0];
  }
  if (k < 1) fail("k is ", k, "; expected 1 or more");
  return k;
}

Types top_k_types(const Call& call) {
  TensorType values = typed_input(call, 0, Accepts::kNonStrings);
  const int64_t axis = top_k_axis(call, values.shape);
  values.shape[axis] = top_k_count(call);
  Types types{values, {DataType::kInt64, values.shape}};
  if (call.output_count() > 2) types.push_back({DataType::kInt64, {values.size()}});
  return types;
}

// Calls visit(a place among the results, that of its element in X or else kPaddingIndex).
void for_each_choice(const Slicing& x, int64_t k, const int64_t* indices, const auto& visit) {
  int64_t place = 0;
  for (int64_t outer = 0; outer < x.outer; ++outer) {
    for (int64_t rank = 0; rank < k; ++rank) {
      for (int64_t inner = 0; inner < x.inner; ++inner, ++place) {
        const int64_t index = indices[place];
        visit(place, index == kPaddingIndex ? index : (outer * x.length + index) * x.inner + inner);
      }
    }
  }
}

Step plan_top_k(const Call& call) {
  const Dims& shape = call.input(0).shape;
  const int64_t axis = top_k_axis(call, shape);
  return [axis, slicing = Slicing(shape, axis, axis + 1)](const Operands& io) {
    if (io.outputs[0]->size() == 0) return;
    View values = io.outputs[0]->view();
    View indices = io.outputs[1]->view();
    const int64_t k = values.shape[axis];
    if (k > slicing.length) {
      fill(0.0, values, io.context);
      fill(kPaddingIndex, indices, io.context);
      values.shape[axis] = indices.shape[axis] = slicing.length;
    }
    topk(io.inputs[0]->view(), values.shape[axis], axis, values, indices, {}, io.context);
    if (io.outputs.size() < 3) return;
    const std::span<int64_t> flat = io.outputs[2]->elements<int64_t>();
    for_each_choice(slicing, k, static_cast<const int64_t*>(indices.data),
                    [&](int64_t place, int64_t source) { flat[place] = source; });
  };
}

void make_top_k_gradient(GradientBuilder& g) {
  g.add("TopKGradient", {g.dy(0), g.y(1), g.x(0)}, {g.dx(0)});
}

Types top_k_gradient_types(const Call& call) {
  const TensorType& x = typed_input(call, 2, Accepts::kFloats);
  const int64_t axis = top_k_axis(call, x.shape);
  TensorType values = x;
  values.shape[axis] = ranked_input(call, 0, x.shape.size()).shape[axis];
  expect_type(call, 0, values);
  expect_type(call, 1, {DataType::kInt64, values.shape});
  return {x};
}

// The library's topk_backward() knows no padding.
Step plan_top_k_gradient(const Call& call) {
  const Dims& shape = call.input(2).shape;
  const int64_t axis = top_k_axis(call, shape);
  return [axis, slicing = Slicing(shape, axis, axis + 1),
          blob = call.def().inputs[1]](const Operands& io) {
    const Ints indices = integers_held_by(*io.inputs[1], blob);
    check_entries(indices, blob, "an index", kPaddingIndex, slicing.length);
    const ConstView dy = io.inputs[0]->view();
    const View dx = io.outputs[0]->view();
    const int64_t bytes = size_of(dx.dtype);
    fill(0.0, dx, io.context);
    if (indices.empty()) return;
    for_each_choice(slicing, dy.shape[axis], indices.data(), [&](int64_t place, int64_t source) {
      if (source == kPaddingIndex) return;
      std::memcpy(bytes_of(dx.data) + source * bytes, bytes_of(dy.data) + place * bytes, bytes);
    });
  };
}

int64_t pooled_size(const Call& call) {
  int64_t size = 0;
  for (int i = 0; i < call.input_count(); ++i) size += call.input(i).size();
  return size;
}

Types quantile_types(const Call& call) {
  const DataType dtype = typed_input(call, 0, Accepts::kFloats).dtype;
  for (int i = 1; i < call.input_count(); ++i) expect_dtype(call, i, dtype);
  const Arguments arguments = call.arguments();
  if (arguments.find("quantile") == nullptr) fail("expected the argument 'quantile'");
  const double share = arguments.number("quantile", 0);
  if (!(share >= 0 && share <= 1)) fail("quantile is ", share, "; expected 0 to 1");
  const double tolerance = arguments.number("tol", 1);
  if (!(tolerance > 0)) fail("tol is ", tolerance, "; expected more than 0");
  if (pooled_size(call) == 0) fail("the inputs are empty; expected at least one element");
  return {{dtype, {1}}};
}

Step plan_quantile(const Call& call) {
  const int64_t size = pooled_size(call);
  const float wanted = std::ceil(static_cast<float>(size) *
                                 static_cast<float>(call.arguments().number("quantile", 0)));
  const int64_t rank = std::clamp<int64_t>(static_cast<int64_t>(wanted), 1, size) - 1;
  // The library's nearest element to this is the one of that rank.
  const double q = static_cast<double>(rank) / static_cast<double>(std::max<int64_t>(size - 1, 1));
  return [size, q, by_magnitude = call.arguments().flag("abs", true)](const Operands& io) {
    const Context context = without_scratch(io.context);
    const DType dtype = to_dtype(io.outputs[0]->dtype());
    const auto select = [&](const void* values) {
      quantile(ConstView(values, dtype, {size}), ConstView(&q, {1}), {0}, io.outputs[0]->view(),
               {.method = QuantileMethod::kNearest}, context);
    };
    if (io.inputs.size() == 1 && !by_magnitude) return select(io.inputs[0]->data());
    const Temporary pool(size * size_of(dtype), context);
    std::byte* next = pool.data();
    for (const Tensor* input : io.inputs) {
      const View part(next, dtype, input->shape());
      if (by_magnitude) {
        reduce(Reduction::kAbsMax, input->view(), {}, part, {}, context);
      } else {
        copy(input->view(), part, context);
      }
      next += input->size() * size_of(dtype);
    }
    select(pool.data());
  };
}

Types accuracy_types(const Call& call) {
  const DataType dtype = typed_input(call, 0, Accepts::kFloats).dtype;
  const int64_t rows = ranked_input(call, 0, 2).shape[0];
  if (integer_count(call, 1) != rows) reject_input(call, 1, text(rows, " labels"));
  const int top_k = call.arguments().integer("top_k", 1);
  if (top_k < 1) fail("top_k is ", top_k, "; expected 1 or more");
  return {{dtype, {}}};
}

Step plan_accuracy(const Call& call) {
  const int64_t rows = call.input(0).shape[0];
  const int64_t classes = call.input(0).shape[1];
  const int64_t k = std::min<int64_t>(call.arguments().integer("top_k", 1), classes);
  return [rows, classes, k, blob = call.def().inputs[1]](const Operands& io) {
    const Ints labels = checked_entries(*io.inputs[1], blob, "a label", classes);
    Tensor best(TensorType{io.inputs[0]->dtype(), {rows, k}});
    Ints chosen(rows * k);
    topk(io.inputs[0]->view(), k, 1, best.view(), View(chosen.data(), {rows, k}), {}, io.context);
    int64_t right = 0;
    for (int64_t row = 0; row < rows; ++row) {
      right += std::count(chosen.begin() + row * k, chosen.begin() + (row + 1) * k, labels[row]);
    }
    fill(rows == 0 ? std::nan("") : static_cast<double>(right) / static_cast<double>(rows),
         io.outputs[0]->view(), io.context);
  };
}

}  // namespace

void add_rankings(Registry& registry) {
  const ArgumentDoc axis{"axis", "-1", "The axis. A negative one counts from the end."};
  registry.add({.type = "TopK",
                .doc = "The k largest along an axis, descending, and their int64 indices: along the"
                       " axis, and as a vector that counts through all of X. NaN ranks first, and a"
                       " tie goes to the lower index. Beyond the extent, values are 0 and indices"
                       " -1. Only the gradient of the values is used.",
                .inputs = "X, k?",
                .outputs = "values, indices, flat?",
                .arguments = {{"k", "the input", "How many to take: 1 or more."}, axis},
                .shape_rule = top_k_types,
                .gradient = make_top_k_gradient},
               plan_top_k);
  registry.add({.type = "TopKGradient",
                .doc = "The gradient of TopK.",
                .inputs = "dValues, indices, X",
                .outputs = "dX",
                .arguments = {axis},
                .shape_rule = top_k_gradient_types},
               plan_top_k_gradient);
  registry.add({.type = "Quantile",
                .doc = "The t-th smallest of all n elements of the inputs, with shape (1,), where t"
                       " is max(1, ceil(n * quantile)), multiplied in float32. NaN wins.",
                .inputs = "X0, ...",
                .outputs = "Y",
                .arguments = {{"quantile", "required", "From 0 to 1."},
                              {"abs", "1", "Take the magnitudes of the elements."},
                              {"tol", "1e-3", "It must be positive. The result is always exact."}},
                .shape_rule = quantile_types},
               plan_quantile);
  registry.add({.type = "Accuracy",
                .doc = "The share of the rows of a matrix whose label is among their best columns,"
                       " as TopK ranks them. It has shape (), and is NaN if there are no rows.",
                .inputs = "scores, labels",
                .outputs = "Y",
                .arguments = {{"top_k", "1", "How many columns count as the best."}},
                .shape_rule = accuracy_types},
               plan_accuracy);
}

}  // namespace axfold::graph
