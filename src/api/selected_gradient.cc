// The facts are found with the reduction's own selection. The derivative then maps every element,
// and those that had no part in the result are set to 0 afterwards.
#include "api/selected_gradient.h"

#include "api/copy.h"
#include "api/gradient_rule.h"
#include "api/prepared_reduction.h"
#include "cpu/float_mode.h"

namespace axfold {
namespace {

constexpr std::string_view kOperation = "reduce_backward";

Facts find(SlabMap& map, std::string_view reducer, const Row& row, const ConstView& x,
           const Selection& selection) {
  if (reducer != kCountOfMask || !selection.where) {
    return map.find(reducer, x, &selection, row.masking.stand_in);
  }
  const DType reads = recipe_for(Reduction::kCountNonzero, selection.where->dtype, {}, {}).reads;
  return map.find(reducer, *selection.where, nullptr, {}, reads);
}

void map_all(const Row& row, const Gradient& rule, const SlabMap::Job& job,
             const GradientPass::Arrays& arrays, const Selection& whole, const Context& context) {
  const ConstView& model = rule.reads_x ? arrays.x : ConstView(arrays.dx);
  SlabMap::for_each(job, model, context, [&](SlabMap& map, const Box& box) {
    const Selection selection = whole.part(box);
    const ConstView x = part_of(model, box);
    const ConstView y = selection.weights.value_or(part_of(arrays.y, box));
    const ConstView dy = part_of(arrays.dy, box);
    const View dx = part_of(arrays.dx, box);
    const Facts facts = find(map, rule.facts, row, x, selection);
    const Facts more =
        find(map, rule.divisor.empty() ? rule.more_facts : rule.divisor, row, x, selection);
    apply_rule(row, rule, job, {&x, &y, &dy, facts[0], facts[1], more[0], more[1]}, selection, dx,
               map.context());
  });
}

std::unique_ptr<const Selection> checked_selection(const Row& row, const ConstView& x,
                                                   const BackwardOptions& options,
                                                   const Context& context) {
  if (!is_float(x.dtype)) {
    fail<DTypeError>(kOperation, ": x has dtype ", x.dtype,
                     "; expected a float type, as there is "
                     "a mask, weights or an initial value");
  }
  if (options.initial && !row.takes_initial) {
    fail<DTypeError>(kOperation, ": initial is given; expected none for ", row.name);
  }
  if (options.where) check_mask(kOperation, "where", *options.where, x.shape);
  if (options.weights) check_broadcasts(kOperation, "weights", *options.weights, x.shape);
  if (options.dweights) {
    if (!options.weights) fail(kOperation, ": dweights is given; expected weights too");
    check_writable(kOperation, "dweights", *options.dweights);
    check_dtype(kOperation, "dweights", options.dweights->dtype, x.dtype);
    check_shape(kOperation, "dweights", options.dweights->shape, options.weights->shape);
    check_placed(kOperation, "dweights", *options.dweights, context);
  }
  auto selection = selection_for(
      x.shape, x.dtype,
      {.where = options.where, .weights = options.weights, .initial = options.initial}, {});
  selection->check_data(kOperation, context);
  return selection;
}

}  // namespace

void differentiate_selected(const Row& row, const Gradient& rule,
                            const GradientPass::Arrays& arrays, AxisSet reduced,
                            const BackwardOptions& options, const Context& given) {
  const auto& [x, y, dy, dx] = arrays;
  const Context context = without_scratch(given);
  const std::unique_ptr<const Selection> selection = checked_selection(row, x, options, context);
  if (rule.reads_x) check_placed(kOperation, "x", x, context);
  check_placed(kOperation, "dy", dy, context);
  check_placed(kOperation, "y", y, context);
  check_placed(kOperation, "dx", dx, context);
  if (element_count(x.shape) == 0) {
    if (options.dweights) sum_to(dx, *options.dweights, context);
    return;
  }

  // An output that overlaps an input is held back until all have been read.
  std::optional<Temporary> memory[2];
  const auto place_for = [&](const View& out, std::optional<Temporary>& aside) {
    const bool overlaps = (rule.reads_x && may_overlap(arrays.x, out)) ||
                          may_overlap(arrays.y, out) || may_overlap(arrays.dy, out) ||
                          selection->may_overlap(out.data, footprint_of(out)) ||
                          (&out != &arrays.dx && may_overlap(arrays.dx, out));
    if (!overlaps) return out;
    aside.emplace(element_count(out.shape) * size_of(out.dtype), context);
    return View(aside->data(), out.dtype, out.shape);
  };
  const View held_dx = place_for(dx, memory[0]);
  const int64_t count = slice_length(x.shape, reduced);
  const SlabMap::Job job{kOperation, reduced, working_dtype(x.dtype, count),
                         derivative_options(row, count, options)};
  const cpu::ExactComparisons exact(row.needs_elements);
  std::optional<View> held_dweights;
  if (options.dweights) {  // dx has room for its terms
    held_dweights = place_for(*options.dweights, memory[1]);
    map_all(row, row.weighting.of_weights, job, {x, y, dy, held_dx}, *selection, context);
    sum_to(held_dx, *held_dweights, context);
  }
  map_all(row, rule, job, {x, y, dy, held_dx}, *selection, context);
  if (memory[0]) copy(held_dx, dx, context);
  if (memory[1] && held_dweights && options.dweights)
    copy(*held_dweights, *options.dweights, context);
}

}  // namespace axfold
