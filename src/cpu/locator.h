// Finds the part of a mask or of the weights that goes with a block of the input.
#pragma once

#include "plan/companions.h"

namespace axfold::cpu {

class Locator {
 public:
  // The slices' places are numbered.
  Locator(const Companion& companion, const Slices& slices);

  // Returns where the element at `place` is, and turns `from` of the axes from places into bytes.
  // Where no strides can do that, the elements are first written out in `scratch`, which has room
  // for the block: along each of the slices' axes, a block must be one stretch.
  const std::byte* locate(int64_t place, AxisList& axes, std::byte* scratch) const;

 private:
  // An axis of the slices, which may be several *factors* in the companion.
  struct Root {
    int64_t extent;
    int64_t place_stride;
    int first_factor, factors;
  };
  struct Stretch {
    int64_t first, start, last;  // a block starts at `start`, and may go either way
    int64_t bytes;               // between neighbours
  };
  using Stretches = PerAxis<Stretch>;

  int root_of(int64_t place_stride) const;
  std::span<const Axis> factors_of(const Root& root) const;
  void write_out(const Stretches& stretches, int root, const std::byte* from, std::byte* to,
                 AxisList& box) const;

  const std::byte* data_;
  Encoding encoding_;
  PerAxis<Root> roots_;  // by falling stride
  AxisList factors_;     // from: bytes; to: positions along the root
};

}  // namespace axfold::cpu
