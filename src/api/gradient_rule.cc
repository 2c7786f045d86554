#include "api/gradient_rule.h"

#include <utility>

namespace axfold {

Gradient gradient_for(std::string_view operation, const Row& row, const BackwardOptions& options,
                      bool counts_vary) {
  if (row.parts) {
    fail(operation, ": ", row.name, " has two results; expected ", name_of((*row.parts)[0]), " or ",
         name_of((*row.parts)[1]), ", whose gradients add up to its own");
  }
  if (row.gradient.derivative.empty()) {
    fail(operation, ": ", row.name, " has no gradient; expected a reduction that gives floats");
  }
  if (options.weights) {
    if (!row.weighting.reducer.empty()) return row.weighting.gradient;
    fail<DTypeError>(operation, ": weights is given; expected none for ", row.name);
  }
  const bool has_own = (options.where || (counts_vary && !row.needs_elements)) &&
                       !row.masking.gradient.derivative.empty();
  const Gradient& rule = has_own ? row.masking.gradient : row.gradient;
  if (options.ties == Ties::kShare || rule.for_each_tie.empty()) return rule;
  return {.derivative = rule.for_each_tie, .reads_y = true};
}

void apply_rule(const Row& row, const Gradient& rule, const SlabMap::Job& job, Operands operands,
                const Selection& selection, const View& dx, const Context& context) {
  const auto apply = [&](std::string_view derivative, const Operands& given) {
    apply_derivative(derivative, job.working, job.options, given, dx, context);
  };
  const ConstView* const x = operands[kX];
  const ConstView so_far = dx;
  if (!rule.reads_x) operands[kX] = nullptr;
  if (!rule.divisor.empty()) operands[kY] = std::exchange(operands[kThird], nullptr);
  apply(rule.derivative, operands);
  if (selection.weights && row.without_nan) {
    apply(row_of(Reduction::kNanSum).gradient.derivative, {x, nullptr, &so_far});
  }
  if (selection.where) apply("leave_out", {&so_far, nullptr, &*selection.where});
}

void sum_to(const ConstView& terms, const View& out, const Context& context) {
  Dims repeated;
  View kept = out;
  kept.shape.clear();
  kept.byte_strides.clear();
  for (int i = 0, own = out.rank() - terms.rank(); i < terms.rank(); ++i, ++own) {
    if (own < 0 || out.shape[own] == 1) {
      repeated.push_back(i);
    } else {
      kept.shape.push_back(out.shape[own]);
      kept.byte_strides.push_back(out.byte_strides[own]);
    }
  }
  reduce(Reduction::kSum, terms, Axes(repeated), kept, {}, context);
}

}  // namespace axfold
