// Seeded masks and weights, and what the reference needs to know of them.
#pragma once

#include <optional>

#include "checks.h"
#include "tensor/layout.h"

namespace axfold::test {

// A shape that broadcasts to `shape`.
inline Dims shape_beside(Random& random, const Dims& shape) {
  Dims own;
  const bool is_whole = random.one_in(3);
  for (int i = is_whole ? 0 : random.below(2) * random.below(shape.size() + 1); i < shape.size();
       ++i) {
    own.push_back(is_whole || !random.one_in(3) ? shape[i] : 1);
  }
  return own;
}

// Of any integer dtype and layout. Some leave nearly nothing, and some nearly all.
inline Array random_mask(Random& random, const Dims& shape) {
  const Dims own = shape_beside(random, shape);
  const DType dtype = random.pick({kBool, kBool, kBool, kInt8, kUint16, kInt64});
  Array mask(dtype, own, random.one_in(2) ? Layout() : random.input_layout(own.size()));
  const double share = random.pick({0.05, 0.5, 0.7, 0.99});
  Values flags(mask.size());
  for (Real& flag : flags) flag = random.unit() < share ? (dtype == kUint16 ? 256 : 1) : 0;
  mask.set_values(flags);
  return mask;
}

inline Array broadcast(Array array, const Dims& shape) {
  Dims strides;
  for (int i = array.rank() - shape.size(); i < array.rank(); ++i) {
    strides.push_back(i < 0 || array.shape[i] == 1 ? 0 : array.byte_strides[i]);
  }
  array.shape = shape;
  array.byte_strides = strides;
  return array;
}

// The elements of each slice of an array, or of a companion of it.
inline std::vector<Values> slices_of(const Array& array, const Dims& shape, const Dims& axes) {
  const Values all = by_slice(broadcast(array, shape), axes).values();
  std::vector<Values> slices(element_count(reduced_shape(shape, Axes(axes))));
  const size_t length = slices.empty() ? 0 : all.size() / slices.size();
  for (size_t i = 0; i < slices.size(); ++i) {
    slices[i].assign(all.begin() + i * length, all.begin() + (i + 1) * length);
  }
  return slices;
}

inline Values selected(const Values& slice, const Values& flags) {
  Values kept;
  for (size_t i = 0; i < slice.size(); ++i) {
    if (flags[i] != 0) kept.push_back(slice[i]);
  }
  return kept;
}

// Small or, with the thresholds lowered, on the paths of large arrays.
class AnyPaths {
 public:
  explicit AnyPaths(Random& random) : threads_(random.pick({1, 2, 3})) {
    if (random.one_in(2)) low_.emplace();
  }

 private:
  WithThreads threads_;
  std::optional<WithLowThresholds> low_;
};

}  // namespace axfold::test
