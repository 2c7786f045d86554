#include "arrays.h"

#include <algorithm>

#include "plan/axis.h"

namespace axfold::python {

Dims dense_strides(const Dims& shape, const Dims& order, int64_t element_stride) {
  PerAxis<int> axes;
  for (int i = 0; i < shape.size(); ++i) axes.push_back(i);
  if (order.size() > 1) {
    sort_descending(axes, [&](int i) { return static_cast<uint64_t>(std::abs(order[i])) - 1; });
  }
  Dims strides = shape;
  auto stride = static_cast<uint64_t>(element_stride);  // what overflows cannot be allocated
  for (int i = axes.size() - 1; i >= 0; --i) {
    strides[axes[i]] = static_cast<int64_t>(stride);
    stride *= std::max<int64_t>(shape[axes[i]], 1);
  }
  return strides;
}

}  // namespace axfold::python
