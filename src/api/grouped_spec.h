// What a reduction by label or by segment will give, found from shapes and dtypes alone.
#pragma once

#include <optional>
#include <string_view>

#include "api/selection.h"
#include "axfold/grouped.h"

namespace axfold {

struct GroupedArguments {
  std::string_view operation;
  Reduction reduction;
  ConstView x;
  int64_t axis;
  ConstView keys;  // the labels if there is a number of groups, else the lengths
  std::optional<int64_t> groups = {};
  std::optional<ConstView> indices = {};
  std::optional<Number> fill_value = {};
};

// The number of groups is the extent of `result`.
GroupedArguments arguments_of(std::string_view operation, Reduction reduction, const ConstView& x,
                              const Groups& groups, const ConstView& result);
inline GroupedArguments arguments_of(std::string_view operation, Reduction reduction,
                                     const ConstView& x, const Segments& segments) {
  return {operation,        reduction,          x, segments.axis, segments.lengths, std::nullopt,
          segments.indices, segments.fill_value};
}

struct GroupedShape {
  int axis;
  int64_t taken;  // how many labels or indices there are, or else the extent of the axis
  Dims result;
};

// That it has rank 1 and holds integers, or nothing.
void check_keys(std::string_view operation, std::string_view name, const ConstView& keys);
GroupedShape grouped_shape(const GroupedArguments& given);

// Weights that broadcast to x, or if they go by member, to x with `taken` places.
struct GroupedWeights {
  ConstView view;
  bool go_by_member;
};
GroupedWeights grouped_weights(const GroupedArguments& given, const GroupedShape& shape,
                               const ConstView& weights);

struct GroupedSpec {
  GroupedShape shape;
  DType result;
  Selection selection;
  bool weighs_members = false;
};
GroupedSpec grouped_spec(const GroupedArguments& given, const ReduceOptions& options,
                         const Unwrapped& unwrapped);

}  // namespace axfold
