// Folds the groups of an array, to their results or to their states.
#pragma once

#include "api/grouping.h"

namespace axfold {

struct GroupedInput {
  const ConstView& x;
  const Grouping& grouping;
  const Selection& selection;
  bool weighs_members = false;
};

// Groups differ in their counts, so whichever reducer folds them, one that takes masks must finish
// them. Its state is the other's, with at most a count at the end.
struct GroupedRecipe {
  Recipe folds;
  Recipe finishes;
  double correction = 0;
  std::optional<Number> fill_value = {};
  bool needs_members = false;  // then a group with none is refused
};

// `out` is not empty, and overlaps no input. A second result is laid out like the first. Returns
// false if some index is void, which the selection does not allow.
bool fold_groups(const GroupedInput& input, const GroupedRecipe& recipe, const View& out,
                 std::byte* second_out = nullptr);

// The states are those of `kept`, in C order and not none, of x times 2^exponent.
void fold_groups_to_states(const GroupedInput& input, const Recipe& folds, const Recipe& kept,
                           int exponent, const cpu::States& states);

}  // namespace axfold
