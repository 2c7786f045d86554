// Shape and Concat, in the forms that gradients need.

#include <algorithm>
#include <utility>

#include "api/copy.h"
#include "graph/operators/families.h"
#include "graph/operators/rows.h"

namespace axfold::graph {
namespace {

Types shape_types(const Call& call) {
  if (call.arguments().find("axes") != nullptr) reject_form("axes", "no such argument");
  return {{DataType::kInt64, {call.input(0).shape.size()}}};
}

Step plan_shape(const Call& call) {
  const Dims& extents = call.input(0).shape;
  const Tensor shape(ConstView(extents.data(), {extents.size()}));
  return [shape = shape.copied_to(call.placement())](const Operands& io) {
    copy_elements(shape, *io.outputs[0], io.context);
  };
}

Types concat_types(const Call& call) {
  if (call.arguments().integer("axis", -1) != 0) reject_form("axis", "axis=0");
  if (call.arguments().flag("add_axis")) reject_form("add_axis", "add_axis=0");
  int64_t rows = 0;
  for (int i = 0; i < call.input_count(); ++i) {
    const int64_t count = row_count(call, i);
    if (!std::in_range<int32_t>(count)) reject_input(call, i, "a row count that fits int32");
    expect_type(call, i, with_rows(call.input(0), count));
    rows += count;
  }
  return {with_rows(call.input(0), rows), {DataType::kInt32, {call.input_count()}}};
}

// Gives the place after the last element written.
int64_t copy_to_place(const Tensor& from, Tensor& to, int64_t place, const Context& context) {
  if (from.dtype() == DataType::kString) {
    std::ranges::copy(from.elements<std::string>(), to.elements<std::string>().begin() + place);
  } else {
    const DType dtype = to_dtype(from.dtype());
    copy(from.view(), View(bytes_of(to.data()) + place * size_of(dtype), dtype, from.shape()),
         context);
  }
  return place + from.size();
}

Step plan_concat(const Call& call) {
  Tensor counts(call.output(1));
  for (int i = 0; i < call.input_count(); ++i) {
    counts.elements<int32_t>()[i] = static_cast<int32_t>(call.input(i).shape[0]);
  }
  return [counts = counts.copied_to(call.placement())](const Operands& io) {
    int64_t place = 0;
    for (const Tensor* input : io.inputs) {
      place = copy_to_place(*input, *io.outputs[0], place, io.context);
    }
    copy_elements(counts, *io.outputs[1], io.context);
  };
}

}  // namespace

void add_shapes(Registry& registry) {
  registry.add({.type = "Shape",
                .doc = "The shape of X, as int64. The argument axes is refused.",
                .inputs = "X",
                .outputs = "shape",
                .shape_rule = shape_types},
               plan_shape);
  registry.add({.type = "Concat",
                .doc = "The rows of all the inputs, joined, and each input's int32 row count. The"
                       " argument add_axis is refused.",
                .inputs = "X0, ...",
                .outputs = "Y, counts",
                .arguments = {{"axis", "required", "It must be 0."}},
                .shape_rule = concat_types},
               plan_concat);
}

}  // namespace axfold::graph
