// The axes of several arrays of one shape, for work that goes element by element.
#pragma once

#include <algorithm>
#include <array>

#include "axfold/view.h"
#include "plan/slices.h"

namespace axfold {

template <size_t kArrays>
struct SharedAxis {
  int64_t extent;
  std::array<int64_t, kArrays> strides;
};

// In the memory order of the last array, with neighbours merged where every array allows it. There
// is at least one. Any other array may be null, and then has strides of 0.
template <size_t kArrays>
PerAxis<SharedAxis<kArrays>> shared_axes(const std::array<const ConstView*, kArrays>& arrays) {
  using Shared = SharedAxis<kArrays>;
  const Dims& shape = arrays.back()->shape;
  PerAxis<Shared> given;
  for (int i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    given.push_back({shape[i], {}});
    for (size_t a = 0; a < kArrays; ++a) {
      if (arrays[a] != nullptr) given.back().strides[a] = arrays[a]->byte_strides[i];
    }
  }
  if (given.empty()) return {{1, {}}};
  sort_descending(given, [](const Shared& axis) { return std::abs(axis.strides.back()); });

  PerAxis<Shared> merged;
  for (const Shared& axis : given) {
    const auto steps_over = [&](int64_t outer, int64_t inner) {
      return outer == inner * axis.extent;
    };
    if (!merged.empty() && std::ranges::equal(merged.back().strides, axis.strides, steps_over)) {
      merged.back() = {merged.back().extent * axis.extent, axis.strides};
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

// The same, of the axes in `chosen` alone.
template <size_t kArrays>
PerAxis<SharedAxis<kArrays>> shared_axes(const std::array<const ConstView*, kArrays>& arrays,
                                         AxisSet chosen) {
  ConstView part = *arrays.back();
  for (int i = 0; i < part.rank(); ++i) part.shape[i] = chosen[i] ? part.shape[i] : 1;
  std::array<const ConstView*, kArrays> parts = arrays;
  parts.back() = &part;
  return shared_axes(parts);
}

// As they lie in one of the arrays.
template <size_t kArrays>
AxisList axes_in(const PerAxis<SharedAxis<kArrays>>& shared, size_t array) {
  AxisList axes;
  for (const SharedAxis<kArrays>& axis : shared)
    axes.push_back({axis.extent, axis.strides[array], 0});
  return axes;
}

}  // namespace axfold
