#include "plan/companions.h"

#include "tensor/layout.h"

namespace axfold {

void number_places(Slices& slices, bool indexed) {
  if (!indexed) make_dense(slices.reduced, &Axis::to, 1);
}

Companion companion_of(const ConstView& array, const ConstView& x, AxisSet reduced, bool indexed) {
  Companion companion{bytes_of(array.data), encoding_of(array), {}};
  for (const bool is_reduced : {false, true}) {
    AxisList axes;
    for (int i = 0; i < x.rank(); ++i) {
      if (reduced[i] != is_reduced || x.shape[i] == 1) continue;
      axes.push_back({x.shape[i], x.byte_strides[i], array.byte_strides[i]});
    }
    Offsets origin;
    if (!is_reduced || !indexed) put_in_source_order(axes, origin);
    companion.data += origin.to;
    for (const Axis& axis : axes) companion.axes.push_back({axis.extent, axis.to, 0});
  }
  return companion;
}

}  // namespace axfold
