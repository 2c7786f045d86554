#include "api/selection.h"

#include <limits>

#include "api/devices.h"
#include "api/number.h"
#include "api/prepared_reduction.h"
#include "api/slabs.h"
#include "plan/tuning.h"

namespace axfold {
namespace {

Number value_of(StandIn stand_in, DType dtype) {
  if (stand_in == StandIn::kNan) return std::numeric_limits<double>::quiet_NaN();
  if (stand_in == StandIn::kZero || stand_in == StandIn::kOne)
    return int64_t{stand_in == StandIn::kOne};
  return end_of_range(dtype, stand_in == StandIn::kHighest);
}

// Calls visit(its name, it) for each array that a selection has.
void for_each_array(auto& selection, const auto& visit) {
  if (selection.where) visit("where", *selection.where);
  if (selection.hidden) visit("the mask", *selection.hidden);
  if (selection.weights) visit("weights", *selection.weights);
}

}  // namespace

Selection Selection::part(const Box& box) const {
  Selection part = *this;
  for_each_array(part, [&](const char* /*name*/, ConstView& view) { view = part_of(view, box); });
  return part;
}

void Selection::check_data(std::string_view operation, const Context& context) const {
  for_each_array(*this, [&](const char* name, const ConstView& view) {
    check_placed(operation, name, view, context);
  });
}

bool Selection::may_overlap(const void* out, Footprint footprint) const {
  bool overlaps = false;
  for_each_array(*this, [&](const char* /*name*/, const ConstView& view) {
    overlaps |= axfold::may_overlap(view.data, footprint_of(view), out, footprint);
  });
  return overlaps;
}

ConstView broadcast_to(const ConstView& view, const Dims& shape) {
  ConstView spread(view.data, view.dtype, shape, {});
  spread.byte_swapped = view.byte_swapped;
  for (int i = view.rank() - shape.size(); i < view.rank(); ++i) {
    spread.byte_strides.push_back(i < 0 || view.shape[i] == 1 ? 0 : view.byte_strides[i]);
  }
  return spread;
}

ConstView without_repeats(ConstView view, int whole_axis) {
  for (int i = 0; i < view.rank(); ++i) {
    if (i != whole_axis && view.byte_strides[i] == 0) view.shape[i] = 1;
  }
  return view;
}

std::unique_ptr<const Selection> selection_for(const Dims& shape, DType result,
                                               const ReduceOptions& options,
                                               const Unwrapped& unwrapped) {
  if (!options.where && !options.weights && !options.initial && unwrapped.hidden == nullptr &&
      !unwrapped.allows_void && !unwrapped.holds_times) {
    return nullptr;
  }
  auto selection = std::make_unique<Selection>();
  if (options.where) selection->where = broadcast_to(*options.where, shape);
  if (unwrapped.hidden != nullptr) selection->hidden = broadcast_to(*unwrapped.hidden, shape);
  if (options.weights) selection->weights = broadcast_to(*options.weights, shape);
  if (options.initial) {
    selection->initial = options.exact ? *options.initial : rounded_to(result, *options.initial);
  }
  selection->allows_void = unwrapped.allows_void;
  return selection;
}

Companions companions_of(const Selection& selection, const Recipe& recipe, const ConstView& x,
                         AxisSet reduced) {
  const auto beside = [&](const std::optional<ConstView>& array) -> std::optional<Companion> {
    if (!array || element_count(x.shape) == 0) return std::nullopt;
    return companion_of(*array, x, reduced, recipe.gives_index);
  };
  Companions companions{.where = beside(selection.where),
                        .hidden = beside(selection.hidden),
                        .weights = beside(selection.weights),
                        .stand_in = bits_of(value_of(recipe.stand_in, recipe.reads), recipe.reads),
                        .one = bits_of(int64_t{1}, recipe.reads),
                        .initial = {}};
  if (companions.weights) {
    companions.weights->encoding = way_in(companions.weights->encoding, recipe.reads).from;
  }
  if (selection.initial) {
    companions.initial = {recipe.reads, bits_of(*selection.initial, recipe.reads), companions.one};
  }
  return companions;
}

void refuse_empty_selection(const Row& row) {
  fail(row.name, ": where selects nothing in some slice; expected an element in each",
       row.takes_initial ? ", or an initial value" : "");
}

bool each_slice_selects(std::string_view operation, const ConstView& where, AxisSet reduced,
                        const Context& given) {
  if (element_count(where.shape) == 0) return true;
  check_placed(operation, "where", where, given);
  const Context context = without_scratch(given);
  const ConstView mask = without_repeats(where);
  const Partition slabs = cut_slabs(mask, reduced, 4 * tuning::kMostSlabOutputs);
  const Temporary held(1 + slabs.volume() / slice_length(mask.shape, reduced), context);
  const View verdict(held.data(), DType::kBool, {});
  Box box = slabs.box(0);
  do {
    const ConstView part = part_of(mask, box);
    const View selects(held.data() + 1, DType::kBool, shape_after(part.shape, reduced, false));
    PreparedReduction(operation, recipe_for(Reduction::kAny, part.dtype, {}, {}), part, reduced,
                      selects, 0, context)
        .run(part.data, {bytes_of(selects.data)}, context);
    reduce(Reduction::kAll, selects, Axes::all(), verdict, {}, context);
    std::byte all_select{};
    if (is_gpu(context)) cuda::transfer(&all_select, held.data(), 1, context.stream);
    if ((is_gpu(context) ? all_select : *held.data()) == std::byte{0}) return false;
  } while (slabs.advance(box));
  return true;
}

}  // namespace axfold
