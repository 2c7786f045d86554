// Where a view's elements lie.
#pragma once

#include <cstddef>
#include <cstdint>

#include "axfold/view.h"
#include "tensor/dtypes.h"

namespace axfold {

inline int64_t element_count(const Dims& shape) {
  uint64_t count = 1;  // unsigned, since the extents before a zero may overflow
  for (const int64_t extent : shape) count *= static_cast<uint64_t>(extent);
  return static_cast<int64_t>(count);
}

inline const std::byte* bytes_of(const void* data) { return static_cast<const std::byte*>(data); }
inline std::byte* bytes_of(void* data) { return static_cast<std::byte*>(data); }

// The bytes that a view spans, as offsets from its data pointer.
struct Footprint {
  int64_t begin = 0;
  int64_t end = 0;
};

template <class Void>
Footprint footprint_of(const BasicView<Void>& view) {
  Footprint footprint{0, size_of(view.dtype)};
  for (int i = 0; i < view.rank(); ++i) {
    if (view.shape[i] == 0) return {};
    const int64_t reach = (view.shape[i] - 1) * view.byte_strides[i];
    (reach < 0 ? footprint.begin : footprint.end) += reach;
  }
  return footprint;
}

// Compares spans, so views that interleave without touching count as overlapping.
inline bool may_overlap(const void* a, Footprint of_a, const void* b, Footprint of_b) {
  const auto distance =
      static_cast<int64_t>(reinterpret_cast<uintptr_t>(b) - reinterpret_cast<uintptr_t>(a));
  return of_a.begin < of_a.end && of_b.begin < of_b.end && distance + of_b.begin < of_a.end &&
         of_a.begin < distance + of_b.end;
}

// Whether two of its elements share a byte. Exact, and immediate if the axes nest.
bool overlaps_itself(const View& view);

template <class A, class B>
bool may_overlap(const BasicView<A>& a, const BasicView<B>& b) {
  return may_overlap(a.data, footprint_of(a), b.data, footprint_of(b));
}

}  // namespace axfold
