#include "axfold/grouped.h"

#include "api/copy.h"
#include "api/grouped_fold.h"
#include "api/unwrapped.h"

namespace axfold {
namespace {

GroupedRecipe recipe_of(const GroupedArguments& given, const Grouping& grouping,
                        const ReduceOptions& options, const Unwrapped& unwrapped) {
  const ConstView& x = given.x;
  const auto find = grouping.widens(x) || options.exact ? wide_recipe_for : recipe_for;
  const int64_t count = std::max(x.shape[grouping.axis()], grouping.longest());
  ReduceOptions masked = options;
  masked.where = x;
  const Recipe folds = find(given.reduction, x.dtype, count, options, unwrapped);
  return {.folds = folds,
          .finishes = find(given.reduction, x.dtype, count, masked, unwrapped),
          .correction = options.correction,
          .fill_value = given.fill_value,
          .needs_members = folds.needs_selection && !given.fill_value && !unwrapped.allows_void};
}

// Whether the mask leaves something of each group that has members.
[[gnu::noinline]] bool each_group_selects(const ConstView& where, const Grouping& grouping) {
  const ConstView mask = without_repeats(where, grouping.axis());
  Dims shape = mask.shape;
  shape[grouping.axis()] = grouping.groups();
  const Buffer held(element_count(shape));
  const View selects(held.data(), DType::kBool, shape);
  const Recipe any = wide_recipe_for(Reduction::kAny, mask.dtype, {}, {});
  fold_groups({mask, grouping, {}}, {.folds = any, .finishes = any, .fill_value = int64_t{1}},
              selects);
  bool all_select = false;
  reduce(Reduction::kAll, selects, Axes::all(), {&all_select, {}}, {}, grouping.context());
  return all_select;
}

}  // namespace

void run_grouped(const GroupedArguments& given, const View& out, const ReduceOptions& options,
                 const Unwrapped& unwrapped, const Context& given_context) {
  const std::string_view operation = given.operation;
  const Context context = without_scratch(given_context);
  check_on_cpu(operation, context);
  const GroupedSpec spec = grouped_spec(given, options, unwrapped);
  check_writable(operation, "out", out);
  check_dtype(operation, "out", out.dtype, spec.result);
  check_shape(operation, "out", out.shape, spec.shape.result);
  check_data(operation, "x", given.x.data, given.x.shape);
  check_data(operation, "out", out.data, out.shape);
  const Selection& selection = spec.selection;
  selection.check_data(operation, context);
  const Grouping grouping(given, spec.shape, context);
  if (element_count(out.shape) == 0) return grouping.check_labels();

  const GroupedRecipe recipe = recipe_of(given, grouping, options, unwrapped);
  if (recipe.folds.needs_selection && selection.where && !unwrapped.allows_void &&
      !each_group_selects(*selection.where, grouping)) {
    fail(operation, ": where selects none of some group's members; expected one in each",
         row_of(given.reduction).takes_initial ? ", or an initial value" : "");
  }
  // A refusal must leave `out` as it was.
  const bool may_refuse = recipe.folds.gives_index && !unwrapped.allows_void;
  const bool overlaps = may_overlap(given.x, out) || grouping.may_overlap(out) ||
                        selection.may_overlap(out.data, footprint_of(out));
  write_apart(out, overlaps || may_refuse, context, [&](const View& target) {
    if (!fold_groups({given.x, grouping, selection, spec.weighs_members}, recipe, target)) {
      refuse_void_slice(operation);
    }
  });
}

int64_t count_groups(const ConstView& labels, const Context& context) {
  constexpr std::string_view kOperation = "group_reduce";
  check_on_cpu(kOperation, context);
  check_keys(kOperation, "labels", labels);
  check_data(kOperation, "labels", labels.data, labels.shape);
  if (labels.shape[0] == 0) return 0;
  const int64_t greatest =
      range_of_keys(kOperation, "labels", labels, without_scratch(context)).second;
  if (greatest == INT64_MAX) fail(kOperation, ": a label is ", greatest, "; expected a lesser one");
  return std::max<int64_t>(greatest + 1, 0);
}

void group_reduce(Reduction reduction, const ConstView& x, const Groups& groups, const View& out,
                  const ReduceOptions& options, const Context& context) {
  run_grouped(arguments_of("group_reduce", reduction, x, groups, out), out, options, {}, context);
}

void segment_reduce(Reduction reduction, const ConstView& x, const Segments& segments,
                    const View& out, const ReduceOptions& options, const Context& context) {
  run_grouped(arguments_of("segment_reduce", reduction, x, segments), out, options, {}, context);
}

}  // namespace axfold
