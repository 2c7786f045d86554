// Cuts a shape into boxes: tasks for threads, and blocks for caches.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "plan/axis.h"

namespace axfold {

struct Span {
  int64_t start;
  int64_t extent;
};
using Box = PerAxis<Span>;

// One axis, and the extent of a box along it. The last box may be shorter.
struct Cut {
  int64_t extent;
  int64_t piece;
};

class Partition {
 public:
  void add_axis(int64_t extent, int64_t piece = 1) {
    cuts_.push_back({extent, std::min(piece, extent)});
  }
  void clear() { cuts_.clear(); }

  int rank() const { return cuts_.size(); }
  const Cut& operator[](int axis) const { return cuts_[axis]; }
  bool is_whole(int axis) const { return cuts_[axis].piece == cuts_[axis].extent; }

  int64_t volume() const {
    int64_t volume = 1;
    for (const Cut& cut : cuts_) volume *= cut.piece;
    return volume;
  }

  int64_t count() const {
    int64_t count = 1;
    for (const Cut& cut : cuts_) count *= ceil_div(cut.extent, cut.piece);
    return count;
  }

  // Lengthens the boxes along one axis until they hold about `budget` elements. Pieces come out
  // as even as multiples of `granule` allow. Returns whether they now span the axis.
  bool grow(int axis, int64_t budget, int64_t granule = 1) {
    int64_t section = 1;
    for (int i = 0; i < rank(); ++i) section *= i == axis ? 1 : cuts_[i].piece;
    const int64_t extent = cuts_[axis].extent;
    return lengthen(axis, section * extent <= budget ? extent : budget / section, granule);
  }

  // The same, for a length along the axis.
  bool lengthen(int axis, int64_t length, int64_t granule = 1) {
    Cut& cut = cuts_[axis];
    if (length >= cut.extent) {
      cut.piece = cut.extent;
    } else if (const int64_t longest = length / granule * granule; longest > cut.piece) {
      cut.piece = round_up(ceil_div(cut.extent, ceil_div(cut.extent, longest)), granule);
    }
    return is_whole(axis);
  }

  // Grows from the innermost axis outward, so that a box is compact in memory.
  void grow_outward(int64_t budget, int64_t granule = 1) {
    for (int axis = rank() - 1; axis >= 0 && grow(axis, budget, granule); --axis) granule = 1;
  }

  // Boxes are numbered in C order.
  Box box(int64_t index) const {
    Box box;
    for (const Cut& cut : cuts_) box.push_back({0, cut.piece});
    for (int axis = rank() - 1; index > 0; --axis) {
      if (is_whole(axis)) continue;
      const auto [extent, piece] = cuts_[axis];
      const int64_t pieces = ceil_div(extent, piece);
      const int64_t start = index % pieces * piece;
      box[axis] = {start, std::min(piece, extent - start)};
      index /= pieces;
    }
    return box;
  }

  // Moves to the next box; false after the last.
  bool advance(Box& box) const {
    for (int axis = rank() - 1; axis >= 0; --axis) {
      const auto [extent, piece] = cuts_[axis];
      const int64_t start = box[axis].start + piece;
      if (start < extent) {
        box[axis] = {start, std::min(piece, extent - start)};
        return true;
      }
      box[axis] = {0, piece};
    }
    return false;
  }

 private:
  PerAxis<Cut> cuts_;
};

// Shortens the axes to a box, and returns where it starts.
inline Offsets crop(AxisList& axes, const Box& box) {
  Offsets corner;
  for (int i = 0; i < axes.size(); ++i) {
    axes[i].extent = box[i].extent;
    corner.from += box[i].start * axes[i].from;
    corner.to += box[i].start * axes[i].to;
  }
  return corner;
}

// Covers the positions from `begin` to before `end`, counted in C order over at least one axis,
// with a few boxes. Calls visit(where one starts) while its axes stand at the end of `box`.
void for_each_box(std::span<const Axis> axes, int64_t begin, int64_t end, Offsets origin,
                  AxisList& box, const auto& visit) {
  const std::span<const Axis> inner = axes.subspan(1);
  int64_t section = 1;
  for (const Axis& axis : inner) section *= axis.extent;
  const auto at = [&](int64_t i) {
    return Offsets{origin.from + i * axes[0].from, origin.to + i * axes[0].to};
  };
  const auto within = [&](int64_t i, int64_t first, int64_t last) {
    if (first < last)
      for_each_box(inner, first - i * section, last - i * section, at(i), box, visit);
  };
  const int64_t first_whole = ceil_div(begin, section);
  const int64_t end_whole = end / section;
  if (first_whole > end_whole) return within(end_whole, begin, end);
  within(first_whole - 1, begin, first_whole * section);
  if (first_whole < end_whole) {
    box.push_back({end_whole - first_whole, axes[0].from, axes[0].to});
    for (const Axis& axis : inner) box.push_back(axis);
    visit(at(first_whole));
    for (size_t i = 0; i < axes.size(); ++i) box.pop_back();
  }
  within(end_whole, end_whole * section, end);
}

}  // namespace axfold
