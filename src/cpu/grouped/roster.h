// Who belongs to which group.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "axfold/view.h"

namespace axfold::cpu::grouped {

// Labels, lengths or indices: an array of rank 1, in any layout and integer dtype.
class Integers {
 public:
  explicit Integers(const ConstView& view) : view_(view) {}

  const ConstView& view() const { return view_; }
  int64_t size() const { return view_.shape[0]; }
  int64_t operator[](int64_t i) const;

  // Where they lie if that will do, and else in `spare`. Beyond the end, the last repeats.
  const int64_t* read(int64_t first, int64_t count, int64_t* spare) const;

  // Calls visit(a position, its integer) for each, in order.
  void for_each(const auto& visit) const {
    constexpr int64_t kBlock = 512;
    int64_t spare[kBlock];
    for (int64_t first = 0; first < size(); first += kBlock) {
      const int64_t count = std::min(kBlock, size() - first);
      const int64_t* const block = read(first, count, spare);
      for (int64_t i = 0; i < count; ++i) visit(first + i, block[i]);
    }
  }

 private:
  ConstView view_;
};

// The members are numbered group after group.
class Roster {
 public:
  // With no `places`, a member's number is its place along the axis.
  Roster(std::vector<int64_t> starts, const std::optional<Integers>& places)
      : starts_(std::move(starts)), places_(places) {}
  // Sorts the places by their labels, stably. None is `groups` or more.
  Roster(const Integers& labels, int64_t groups);
  Roster(const Roster&) = delete;
  Roster& operator=(const Roster&) = delete;

  // Each group's first member, and then the number of members.
  const std::vector<int64_t>& starts() const { return starts_; }
  const std::optional<Integers>& places() const { return places_; }

 private:
  std::vector<int64_t> starts_;
  std::vector<int64_t> sorted_;
  std::optional<Integers> places_;
};

}  // namespace axfold::cpu::grouped
