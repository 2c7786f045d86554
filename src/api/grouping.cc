#include "api/grouping.h"

#include "api/devices.h"
#include "plan/order.h"

namespace axfold {
namespace {

using cpu::grouped::Integers;

// For the first key that is not valid, if there is one.
void refuse_key(std::string_view operation, std::string_view name, const Integers& keys,
                int64_t least, int64_t greatest, const std::string& expected) {
  const bool is_unsigned = !is_signed_integer(keys.view().dtype);
  keys.for_each([&](int64_t place, int64_t key) {
    if (key >= (is_unsigned ? 0 : least) && key <= greatest) return;
    fail(operation, ": ", name, "[", place, "] is ",
         is_unsigned ? text(static_cast<uint64_t>(key)) : text(key), "; expected ", expected);
  });
}

std::vector<int64_t> starts_of(const GroupedArguments& given, const GroupedShape& shape) {
  const Integers lengths(given.keys);
  std::vector<int64_t> starts(lengths.size() + 1);
  int64_t total = 0;
  bool is_valid = true;
  lengths.for_each([&](int64_t segment, int64_t length) {
    is_valid &= length >= 0 && !__builtin_add_overflow(total, length, &total);
    starts[segment + 1] = total;
  });
  if (is_valid && total == shape.taken) return starts;
  const std::string whole =
      given.indices ? "the number of indices" : text("the extent of axis ", shape.axis, " of x");
  refuse_key(given.operation, "lengths", lengths, 0, shape.taken,
             text("0 to ", shape.taken, ", ", whole));
  fail(given.operation, ": the lengths sum to ", total, "; expected ", shape.taken, ", ", whole);
}

}  // namespace

std::pair<int64_t, int64_t> range_of_keys(std::string_view operation, std::string_view name,
                                          const ConstView& keys, const Context& context) {
  int64_t held[2];
  minmax(keys, Axes::all(), {held, keys.dtype, {}}, {held + 1, keys.dtype, {}}, context);
  const Integers ends({held, keys.dtype, {2}, {sizeof held[0]}});
  if (keys.dtype == DType::kUint64 && ends[1] < 0) {
    refuse_key(operation, name, Integers(keys), 0, INT64_MAX, "less than 2^63");
  }
  return {ends[0], ends[1]};
}

Grouping::Grouping(const GroupedArguments& given, const GroupedShape& shape, const Context& context)
    : operation_(given.operation), shape_(shape), context_(context), indices_(given.indices) {
  check_data(operation_, given.groups ? "labels" : "lengths", given.keys.data, given.keys.shape);
  if (given.groups) {
    labels_.emplace(given.keys);
    if (given.keys.dtype == DType::kUint64)
      check_labels();  // or a large one would pass as negative
    return;
  }
  std::optional<Integers> places;
  if (indices_ && shape.taken > 0) {
    check_data(operation_, "indices", indices_->data, indices_->shape);
    places.emplace(*indices_);
    const int64_t extent = given.x.shape[shape.axis];
    const auto [least, greatest] = range_of_keys(operation_, "indices", *indices_, context);
    if (least < 0 || greatest >= extent) {
      refuse_key(
          operation_, "indices", *places, 0, extent - 1,
          text("at least 0 and less than ", extent, ", the extent of axis ", shape.axis, " of x"));
    }
  }
  roster_.emplace(starts_of(given, shape), places);
}

void Grouping::check_labels() const {
  if (!labels_ || labels_->size() == 0) return;
  if (range_of_keys(operation_, "labels", labels_->view(), context_).second < groups()) return;
  refuse_key(operation_, "labels", *labels_, INT64_MIN, groups() - 1,
             text("less than ", groups(), ", the number of groups"));
}

const cpu::grouped::Roster& Grouping::roster() const {
  if (!roster_ && labels_) {
    check_labels();
    roster_.emplace(*labels_, groups());
  }
  return *roster_;  // NOLINT(bugprone-unchecked-optional-access): segments have one from the start
}

bool Grouping::may_overlap(const View& out) const {
  return (labels_ && axfold::may_overlap(labels_->view(), out)) ||
         (indices_ && axfold::may_overlap(*indices_, out));
}

bool Grouping::takes_tables(const ConstView& x) const {
  return labels_ && !order::sorts_labels(x.shape[axis()], std::abs(x.byte_strides[axis()]),
                                         groups(), size_of(x.dtype));
}

bool Grouping::widens(const ConstView& x) const {
  return takes_tables(x) || order::widens_members(std::abs(x.byte_strides[axis()]));
}

cpu::Escapes Grouping::fold(const cpu::grouped::Job& job,
                            const cpu::grouped::Receiver& receiver) const {
  if (!labels_ || !takes_tables(*job.arrays[cpu::grouped::kX])) {
    return cpu::grouped::fold_lists(job, roster(), receiver, context_);
  }
  if (const auto escapes = cpu::grouped::fold_tables(job, *labels_, receiver, context_)) {
    return *escapes;
  }
  check_labels();
  fail(operation_, ": the labels changed during the call; expected them to stay as they were");
}

}  // namespace axfold
