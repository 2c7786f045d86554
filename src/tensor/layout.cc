#include "tensor/layout.h"

#include <algorithm>
#include <cstdlib>
#include <span>

#include "tensor/text.h"

namespace axfold {
namespace {

struct Moves {
  int64_t stride;
  int64_t most;   // steps, either way
  int64_t reach;  // the widest gap at which two elements can still meet, by the smaller strides
};

// Whether steps along `axes`, whose strides rise, can close a gap between two different elements.
bool can_meet(std::span<const Moves> axes, int64_t gap, bool has_moved) {
  if (axes.empty()) return has_moved;
  const auto [stride, most, reach] = axes.back();
  gap = std::abs(gap);
  const int64_t least = has_moved ? std::max((gap - reach) / stride, -most) : 0;
  for (int64_t steps = std::min((gap + reach) / stride, most); steps >= least; --steps) {
    const int64_t left = gap - steps * stride;
    if (std::abs(left) <= reach &&
        can_meet(axes.first(axes.size() - 1), left, has_moved || steps != 0)) {
      return true;
    }
  }
  return false;
}

}  // namespace

bool overlaps_itself(const View& view) {
  detail::InlineVector<Moves, kMaxRank> axes;
  for (int i = 0; i < view.rank(); ++i) {
    if (view.shape[i] == 0) return false;
    if (view.shape[i] > 1) axes.push_back({std::abs(view.byte_strides[i]), view.shape[i] - 1, 0});
  }
  std::ranges::sort(axes, {}, &Moves::stride);
  bool nests = true;
  int64_t reach = size_of(view.dtype) - 1;
  for (Moves& axis : axes) {
    nests &= axis.stride > reach;
    axis.reach = reach;
    reach += axis.stride * axis.most;
  }
  return !nests && (axes[0].stride == 0 || can_meet(axes, 0, false));
}

Dims dense_strides(const Dims& shape, DType dtype) {
  Dims strides = shape;
  int64_t stride = size_of(dtype);
  for (int i = shape.size() - 1; i >= 0; --i) {
    strides[i] = stride;
    if (shape[i] < 0 || __builtin_mul_overflow(stride, std::max<int64_t>(shape[i], 1), &stride)) {
      fail("dense_strides: shape ", shape, " of ", dtype,
           " is not valid; expected extents of 0 or more, and under 2^63 bytes in all");
    }
  }
  return strides;
}

}  // namespace axfold
