// Which elements a reduction takes, and how much each counts.
#pragma once

#include <memory>
#include <optional>

#include "api/recipe.h"
#include "plan/companions.h"
#include "plan/partition.h"
#include "tensor/layout.h"

namespace axfold {

// The arrays have been broadcast to the shape of x.
struct Selection {
  std::optional<ConstView> where = {};
  std::optional<ConstView> hidden = {};
  std::optional<ConstView> weights = {};
  std::optional<Number> initial = {};  // it has been rounded to the result's dtype
  bool allows_void = false;

  bool is_masked() const { return where || hidden; }
  Selection part(const Box& box) const;
  void check_data(std::string_view operation, const Context& context) const;
  bool may_overlap(const void* out, Footprint footprint) const;
};

// The view has passed check_broadcasts().
ConstView broadcast_to(const ConstView& view, const Dims& shape);

// With an extent of 1 along each axis that repeats an element, but for `whole_axis`.
ConstView without_repeats(ConstView view, int whole_axis = -1);

// From options that have passed their checks. Null for a plain reduction.
std::unique_ptr<const Selection> selection_for(const Dims& shape, DType result,
                                               const ReduceOptions& options,
                                               const Unwrapped& unwrapped);

Companions companions_of(const Selection& selection, const Recipe& recipe, const ConstView& x,
                         AxisSet reduced);

// Whether the mask leaves something of every slice. On a GPU, it waits for the answer.
bool each_slice_selects(std::string_view operation, const ConstView& where, AxisSet reduced,
                        const Context& context);
[[noreturn]] void refuse_empty_selection(const Row& row);

}  // namespace axfold
