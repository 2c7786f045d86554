// A reduction's axes in their simplest form. Every back end plans from this.
#pragma once

#include <bitset>
#include <cstdint>

#include "plan/axis.h"

namespace axfold {

using AxisSet = std::bitset<kMaxRank>;

// A slice is the elements that give one output. Both lists run from the largest input stride to
// the smallest, with no negative input stride, no extent of 1 and no two axes that could be one.
struct Slices {
  AxisList kept;     // from: input bytes; to: output bytes
  AxisList reduced;  // from: input bytes; to: the C-order index within a slice, if it is wanted
  Offsets kept_origin;
  Offsets reduced_origin;
  int64_t outputs = 1;
  int64_t count = 1;  // elements in a slice
};

// `out_strides` has an entry for each kept axis.
Slices find_slices(const Dims& shape, const Dims& in_strides, AxisSet reduced,
                   const Dims& out_strides, bool indexed);

// Orders axes by their place in the input. A broadcast axis goes outermost: it has no place.
constexpr uint64_t depth_in_source(const Axis& axis) {
  return static_cast<uint64_t>(axis.from) - 1;
}

// Sorts them so, and reverses those that run backward there.
void put_in_source_order(AxisList& axes, Offsets& origin);

}  // namespace axfold
