// Labels, or lengths and indices, with the checks of their values.
#pragma once

#include "api/grouped_spec.h"
#include "cpu/grouped/job.h"

namespace axfold {

// The least and the greatest of some keys, which are not none. Refuses one beyond int64.
std::pair<int64_t, int64_t> range_of_keys(std::string_view operation, std::string_view name,
                                          const ConstView& keys, const Context& context);

class Grouping {
 public:
  // Labels are checked only as they are used. The context must outlive it.
  Grouping(const GroupedArguments& given, const GroupedShape& shape, const Context& context);

  std::string_view operation() const { return operation_; }
  int axis() const { return shape_.axis; }
  int64_t groups() const { return shape_.result[shape_.axis]; }
  const Dims& result_shape() const { return shape_.result; }
  int64_t longest() const { return shape_.taken; }  // no group has more members
  const Context& context() const { return context_; }
  const std::optional<cpu::grouped::Integers>& labels() const { return labels_; }

  void check_labels() const;
  const cpu::grouped::Roster& roster() const;
  bool may_overlap(const View& out) const;

  // Whether x must be read by a wide_recipe_for().
  bool widens(const ConstView& x) const;
  cpu::Escapes fold(const cpu::grouped::Job& job, const cpu::grouped::Receiver& receiver) const;

 private:
  bool takes_tables(const ConstView& x) const;

  std::string_view operation_;
  GroupedShape shape_;
  const Context& context_;
  std::optional<cpu::grouped::Integers> labels_;
  std::optional<ConstView> indices_;
  mutable std::optional<cpu::grouped::Roster> roster_;
};

}  // namespace axfold
