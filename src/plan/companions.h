// The masks and weights that a reduction reads beside its input.
//
// A plan follows from the input alone, so it may join axes that a broadcast mask does not. Hence a
// companion is not reached by strides, but by an element's *place*: its number, counting slice
// after slice in the order of Slices::kept.
#pragma once

#include <cstddef>
#include <optional>

#include "axfold/view.h"
#include "plan/slices.h"
#include "tensor/encoding.h"

namespace axfold {

struct Companion {
  const std::byte* data;  // at place 0
  Encoding encoding;
  AxisList axes;  // places count through them in C order; from: bytes
};

// One more element of every slice. The bits are of the dtype that the reducer reads.
struct Initial {
  DType dtype;
  uint64_t value;
  uint64_t weight;
};

struct Companions {
  std::optional<Companion> where;   // keeps an element where it is not 0
  std::optional<Companion> hidden;  // keeps one where it is 0
  std::optional<Companion> weights;
  uint64_t stand_in = 0;  // for an element that is left out
  uint64_t one = 0;       // the weight of one that is kept, if there are no weights
  std::optional<Initial> initial;
};

// Makes `to` of the reduced axes count the places within a slice, as an index already does.
void number_places(Slices& slices, bool indexed);

// `array` has the shape of `x`. The last two are as they were for find_slices().
Companion companion_of(const ConstView& array, const ConstView& x, AxisSet reduced, bool indexed);

}  // namespace axfold
