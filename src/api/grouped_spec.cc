#include "api/grouped_spec.h"

#include "api/checks.h"
#include "api/number.h"
#include "tensor/text.h"

namespace axfold {

GroupedArguments arguments_of(std::string_view operation, Reduction reduction, const ConstView& x,
                              const Groups& groups, const ConstView& result) {
  GroupedArguments given{operation, reduction, x, groups.axis, groups.labels, 0};
  given.fill_value = groups.fill_value;
  const int axis = grouped_shape(given).axis;
  if (result.rank() != x.rank()) {
    fail(operation, ": the result has shape ", result.shape, "; expected that of x, ", x.shape,
         ", but for the number of groups along axis ", axis);
  }
  given.groups = result.shape[axis];
  return given;
}

void check_keys(std::string_view operation, std::string_view name, const ConstView& keys) {
  check_layout(operation, name, keys);
  if (keys.rank() != 1) fail(operation, ": ", name, " has shape ", keys.shape, "; expected rank 1");
  // As indices, bools would be taken for a mask.
  const bool is_whole = is_integer(keys.dtype) || (keys.dtype == DType::kBool && name == "labels");
  if (!is_whole && keys.shape[0] > 0) {
    fail<DTypeError>(operation, ": ", name, " has dtype ", keys.dtype, "; expected integers");
  }
}

GroupedShape grouped_shape(const GroupedArguments& given) {
  const std::string_view operation = given.operation;
  const ConstView& x = given.x;
  check_layout(operation, "x", x);
  if (x.rank() == 0) fail(operation, ": x has shape (); expected at least one axis");
  const int axis = resolve_axis(operation, given.axis, x.shape);
  check_keys(operation, given.groups ? "labels" : "lengths", given.keys);
  if (given.indices) check_keys(operation, "indices", *given.indices);
  if (given.groups && given.keys.shape[0] != x.shape[axis]) {
    fail(operation, ": there are ", given.keys.shape[0], " labels; expected ", x.shape[axis],
         ", one for each place along axis ", axis, " of x, whose shape is ", x.shape);
  }
  GroupedShape shape{axis, given.indices ? given.indices->shape[0] : x.shape[axis], x.shape};
  shape.result[axis] = given.groups.value_or(given.keys.shape[0]);
  if (shape.result[axis] < 0) {
    fail(operation, ": groups is ", shape.result[axis], "; expected at least 0");
  }
  if (given.groups) {
    const ConstView result = broadcast_to({nullptr, DType::kFloat64, {}}, shape.result);
    check_layout(operation, "the result, with a place for each label up to the greatest,", result);
  }
  return shape;
}

GroupedWeights grouped_weights(const GroupedArguments& given, const GroupedShape& shape,
                               const ConstView& weights) {
  check_layout(given.operation, "weights", weights);
  if (weights.rank() != 1 || weights.shape[0] == 1) {
    check_broadcasts(given.operation, "weights", weights, given.x.shape);
    return {weights, false};
  }
  if (weights.shape[0] != shape.taken) {
    fail(given.operation, ": there are ", weights.shape[0], " weights; expected ", shape.taken,
         ", one for each ", given.indices ? "index" : "place along the axis");
  }
  ConstView along = weights;
  for (int i = shape.axis + 1; i < given.x.rank(); ++i) {
    along.shape.push_back(1);
    along.byte_strides.push_back(0);
  }
  return {along, given.indices.has_value()};
}

GroupedSpec grouped_spec(const GroupedArguments& given, const ReduceOptions& options,
                         const Unwrapped& unwrapped) {
  const std::string_view operation = given.operation;
  const ConstView& x = given.x;
  const Row& row = row_of(given.reduction);
  if (row.parts) {
    fail(operation, ": ", row.name, " has two results; expected a reduction with one, such as ",
         name_of((*row.parts)[0]), " or ", name_of((*row.parts)[1]));
  }
  const GroupedShape shape = grouped_shape(given);
  if (!__builtin_isfinite(options.correction)) {
    fail(operation, ": correction is ", options.correction, "; expected a finite number");
  }
  if (options.where) check_mask(operation, "where", *options.where, x.shape);
  if (unwrapped.hidden != nullptr) check_mask(operation, "the mask", *unwrapped.hidden, x.shape);
  std::optional<GroupedWeights> weights;
  if (options.weights) weights = grouped_weights(given, shape, *options.weights);
  const DType result = recipe_for(given.reduction, x.dtype, 1, options, unwrapped).result;
  if (options.initial) check_whole(operation, "initial", *options.initial, result);
  if (given.fill_value) check_fits(operation, "fill_value", *given.fill_value, result);

  GroupedSpec spec{shape, result, {}};
  ReduceOptions unweighted = options;
  unweighted.weights.reset();
  if (const auto selection = selection_for(x.shape, result, unweighted, unwrapped)) {
    spec.selection = *selection;
  }
  if (weights) {
    Dims spanned = x.shape;
    if (weights->go_by_member) spanned[shape.axis] = shape.taken;
    spec.selection.weights = broadcast_to(weights->view, spanned);
    spec.weighs_members = weights->go_by_member;
  }
  return spec;
}

}  // namespace axfold
