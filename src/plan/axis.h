// The vocabulary of every plan: axes that lead from one array to another, and boxes cut from them.
#pragma once

#include <cstdint>
#include <cstdlib>

#include "axfold/dims.h"

namespace axfold {

template <class T>
using PerAxis = detail::InlineVector<T, kMaxRank>;

// Skips the division in the common case: it takes up to 90 cycles, and tiny calls plan too.
constexpr int64_t ceil_div(int64_t a, int64_t b) {
  return a <= b ? static_cast<int64_t>(a > 0) : (a - 1) / b + 1;
}
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

struct Axis {
  int64_t extent;
  int64_t from;  // stride in the source
  int64_t to;    // stride in the destination
};
using AxisList = PerAxis<Axis>;  // outermost first

inline constexpr Axis kUnitAxis{1, 0, 0};

struct Offsets {
  int64_t from = 0;
  int64_t to = 0;
};

// Whether the two walk both arrays as one longer axis would.
constexpr bool continues(const Axis& outer, const Axis& inner) {
  return outer.from == inner.extent * inner.from && outer.to == inner.extent * inner.to;
}

// Adds an axis inside the others, as part of the last if it continues it.
inline void append_merged(AxisList& axes, const Axis& inner) {
  if (inner.extent == 1) return;
  if (!axes.empty() && continues(axes.back(), inner)) {
    axes.back() = {axes.back().extent * inner.extent, inner.from, inner.to};
  } else {
    axes.push_back(inner);
  }
}

inline void merge_neighbours(AxisList& axes) {
  const int count = axes.size();
  const Axis* const given = axes.data();
  axes.clear();
  for (int i = 0; i < count; ++i) append_merged(axes, Axis(given[i]));
}

inline int64_t volume_of(const AxisList& axes) {
  int64_t volume = 1;
  for (const Axis& axis : axes) volume *= axis.extent;
  return volume;
}

// Gives one side the strides of a C-order array, and returns its size.
inline int64_t make_dense(AxisList& axes, int64_t Axis::*side, int64_t stride) {
  for (int i = axes.size() - 1; i >= 0; --i) {
    axes[i].*side = stride;
    stride *= axes[i].extent;
  }
  return stride;
}

inline bool is_dense(const AxisList& axes, int64_t Axis::*side, int64_t stride) {
  for (int i = axes.size() - 1; i >= 0; --i) {
    if (axes[i].extent > 1 && axes[i].*side != stride) return false;
    stride *= axes[i].extent;
  }
  return true;
}

// Walks an axis from its other end, moving `origin` there.
constexpr void reverse(Axis& axis, Offsets& origin) {
  origin.from += (axis.extent - 1) * axis.from;
  origin.to += (axis.extent - 1) * axis.to;
  axis.from = -axis.from;
  axis.to = -axis.to;
}

inline Axis take(AxisList& axes, int index) {
  const Axis taken = axes[index];
  for (int i = index + 1; i < axes.size(); ++i) axes[i - 1] = axes[i];
  axes.pop_back();
  return taken;
}
inline Axis take_innermost(AxisList& axes) {
  return axes.empty() ? kUnitAxis : take(axes, axes.size() - 1);
}

// Stable, allocates nothing, and is quickest on the few, mostly ordered axes of real arrays.
template <class T>
void sort_descending(PerAxis<T>& items, auto key) {
  for (int i = 1; i < items.size(); ++i) {
    for (int j = i; j > 0 && key(items[j - 1]) < key(items[j]); --j) {
      std::swap(items[j - 1], items[j]);
    }
  }
}

// Calls visit(Offsets) for each position, in C order.
void for_each_position(const AxisList& axes, auto&& visit) {
  int64_t position[kMaxRank];
  for (int i = 0; i < axes.size(); ++i) position[i] = 0;
  Offsets at;
  for (;;) {
    visit(at);
    int i = axes.size() - 1;
    for (; i >= 0 && ++position[i] == axes[i].extent; --i) {
      position[i] = 0;
      at.from -= (axes[i].extent - 1) * axes[i].from;
      at.to -= (axes[i].extent - 1) * axes[i].to;
    }
    if (i < 0) return;
    at.from += axes[i].from;
    at.to += axes[i].to;
  }
}

}  // namespace axfold
